#include "ui/models/map_wording.h"

#include "ui/style/wording.h"

#include <QStringList>

#include <charconv>

namespace quantloupe {
namespace {

QString extremeText(const MapScene& scene, const Rect& peak)
{
    const MapKind kind = scene.kind;
    const TileMap& map = *scene.overview;
    const MapCell& all = map.overall();
    const float worst = all.worst(map.rule());
    const QString value = kind == MapKind::Sqnr ? sqnrText(worst) : magnitudeText(worst);
    const QString noun = kind == MapKind::Scales
                             ? unitText(scene)
                             : std::array{"scale", "SQNR", "value", "decoded value", "error"}.at(
                                   static_cast<std::size_t>(kind));
    if (all.least == all.most && map.tiles().area() == 1)
        return "The " + noun + " is " + value + '.';
    if (all.least == all.most && kind != MapKind::Sqnr)
        return "Every " + noun + " is " + value + '.';
    return (kind == MapKind::Sqnr ? "The lowest " : "The largest ") + noun + " is " + value + ", at " +
           placeText(peak) + '.';
}

} // namespace

const MapKindWords& wordsOf(MapKind kind)
{
    static constexpr std::array<MapKindWords, mapKindCount> words{{
        {"Scales", "scale",
         "What each tile's codes are multiplied by. A bright tile holds an outlier, which coarsens every "
         "other value in it."},
        {"SQNR", "SQNR (dB)",
         "Each tile's signal to quantization noise. Lower is worse, and is drawn brighter."},
        {"Original", "original", "The values before quantization."},
        {"Decoded", "decoded", "The values that the codes and scales stand for."},
        {"Error", "decoded − original", "Each decoded value less its original."},
    }};
    return words.at(static_cast<std::size_t>(kind));
}

QString unitText(const MapScene& scene)
{
    return scene.kind == MapKind::Scales && scene.stored ? "|scale|" : wordsOf(scene.kind).unit;
}

QString codeText(std::uint8_t code, int bits)
{
    const unsigned kept = code & ((1U << std::min(bits, 8)) - 1);
    return "0x" + QString::number(kept, 16).toUpper().rightJustified(bits > 4 ? 2 : 1, '0');
}

QString exactText(float value)
{
    std::array<char, 32> text{};
    return qt({text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr});
}

QString shareText(std::uint64_t part, std::uint64_t whole)
{
    if (part == 0)
        return "0%";
    const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
    return percent < 0.1 ? "<0.1%" : QString::number(percent, 'f', 1) + '%';
}

QString summaryText(const MapScene& scene)
{
    if (!scene.overview)
        return {};
    const MapCell& all = scene.overview->overall();
    QStringList sentences;
    if (all.nonfinite)
        sentences << "Pink marks NaN or infinity.";
    if (const auto peak = scene.overview->peak())
        sentences << extremeText(scene, *peak);
    else if (!all.nonfinite && scene.kind == MapKind::Sqnr)
        sentences << (scene.compared ? "Nothing is lost." : "The scheme changes no value.");
    else if (!all.nonfinite)
        sentences << "Every value is zero.";
    return sentences.join(' ');
}

QString cellText(const MapScene& scene, const Rect& region)
{
    const TileMap* map = scene.mapOf(region);
    if (map == nullptr)
        return {};
    const MapCell cell = map->worstOf(region);
    const bool sqnr = scene.kind == MapKind::Sqnr;
    QString text = placeText(map->coveringCells(region)) + ": ";
    if (!cell.hasValue())
        return text +
               (cell.nonfinite ? "NaN or infinite" : std::array{"all zero", "nothing lost"}.at(sqnr ? 1 : 0));
    const auto number = [sqnr](float value) { return sqnr ? sqnrText(value) : magnitudeText(value); };
    text += (sqnr ? "SQNR" : unitText(scene)) + ' ' + number(cell.least);
    if (cell.least != cell.most)
        text += " to " + number(cell.most);
    return cell.nonfinite ? text + ", with NaN or infinity" : text;
}

QString elementPlaceText(const MapScene& scene, const Element& element)
{
    QString text = placeText({0, element.row, element.col, 1, 1});
    if (scene.tile.area() > 1)
        text += QString(", in tile (%1, %2)")
                    .arg(element.row / scene.tile.rows)
                    .arg(element.col / scene.tile.cols);
    return text;
}

QString elementValuesText(const MapScene& scene, const Element& element, int codeBits)
{
    QStringList facts;
    if (scene.hasOriginal())
        facts << "original " + exactText(element.original);
    if (scene.hasCodes)
        facts << "code " + codeText(element.code, codeBits) << "scale " + exactText(element.scale);
    facts << "decoded " + exactText(element.decoded);
    if (scene.hasOriginal())
        facts << "error " + magnitudeText(element.of(Quantity::Error));
    return facts.join("  ·  ");
}

} // namespace quantloupe
