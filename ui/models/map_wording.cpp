#include "ui/models/map_wording.h"

#include "core/base/text.h"
#include "core/results/percent_text.h"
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
    const QString noun =
        kind == MapKind::Scales
            ? unitText(scene)
            : std::array{"scale", "SQNR", "weighted error", "value", "decoded value", "error"}.at(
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
         "What each tile's codes are multiplied by. A bright tile holds an outlier, so its other values are "
         "rounded coarsely."},
        {"SQNR", "SQNR (dB)",
         "Each tile's signal to quantization noise. Lower is worse, and is drawn brighter."},
        {"Weighted error", "weighted error",
         "Each element's squared error, times how much it matters to the model's output. A bright line is a "
         "channel that hurts the model."},
        {"Original", "original", "The values before quantization."},
        {"Decoded", "decoded", "The values that the codes and scales stand for."},
        {"Error", "decoded − original", "Each decoded value minus its original."},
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
    return qt(percentText(whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole)));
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

QString elementValuesText(const MapScene& scene, const Element& element, int codeBits,
                          std::optional<float> zeroPoint)
{
    QStringList facts;
    if (scene.hasOriginal())
        facts << "original " + exactText(element.original);
    if (scene.hasCodes)
        facts << "code " + codeText(element.code, codeBits);
    if (zeroPoint)
        facts << "zero point " + exactText(*zeroPoint);
    if (scene.hasCodes)
        facts << "scale " + exactText(element.scale);
    facts << "decoded " + exactText(element.decoded);
    if (scene.hasOriginal())
        facts << "error " + magnitudeText(element.of(Quantity::Error));
    return facts.join("  ·  ");
}

QString bitFieldsText(std::uint8_t code, int bits, const std::optional<FloatSpec>& floatCode)
{
    const QString digits = QString::number(code, 2).rightJustified(8, '0').right(bits);
    if (!floatCode)
        return "bits " + digits;
    return QString("bits %1 %2 %3")
        .arg(digits.left(1), digits.mid(1, floatCode->exponentBits), digits.right(floatCode->mantissaBits));
}

QString fileBytesText(const FileBytes& bytes)
{
    const QString file = qt(fs::path(bytes.file).filename().string());
    if (bytes.count == 1)
        return file + ", byte " + QString::number(bytes.offset);
    return file + ", bytes " + QString::number(bytes.offset) + "–" +
           QString::number(bytes.offset + bytes.count - 1);
}

QString mapTitleText(const MapScene& scene, const Scheme& scheme)
{
    if (scene.mapsOnly && !scene.overview)
        return "No map of this matrix was saved";
    if (scene.kind == MapKind::Original)
        return "Original values";
    if (!scene.stored)
        return wordsOf(scene.kind).name + (" under " + qt(scheme.text));
    if (!scene.compared)
        return scene.kind == MapKind::Scales ? "Stored scales" : "Decoded from the stored codes";
    static constexpr std::array<const char*, mapKindCount> ofCopy{
        "scales", "SQNR against the original", "weighted error", "", "values", "error against the original"};
    return QString("This copy's ") + ofCopy.at(static_cast<std::size_t>(scene.kind));
}

QString mapCaptionText(const MapScene& scene, bool writesElements)
{
    if (scene.window.area() == 0 || (scene.mapsOnly && !scene.overview))
        return {};
    const QString size = dimensionsText({scene.tile.rows, scene.tile.cols});
    const QString zoom = scene.zoomed() ? "  ·  " + placeText(scene.window) : QString();
    if (scene.mapsOnly)
        return qt(countText(scene.overview->cells().area(), "cell")) + " of " + size +
               ", each the worst of its tiles" + zoom;
    if (writesElements && !isByElement(scene.kind))
        return QString(scene.writtenQuantity() == Quantity::Decoded ? "decoded" : "original") +
               " values, on the colours of their tiles";
    const Extent tiles = scene.matrix.inTiles(scene.tile);
    if (scene.tile.area() == 1 && tiles.area() > 1)
        return "each element is shown as its own tile" + zoom;
    return qt(countText(tiles.area(), "tile")) + " of " + size + zoom;
}

} // namespace quantloupe
