#include "core/checks/values/spot_text.h"

#include "core/base/text.h"

#include <cmath>

namespace quantloupe {
namespace {

/// "a, b and c", or "a, b, c and 7 more".
std::string firstFewText(std::vector<std::string> items, std::int64_t total)
{
    if (total > std::ssize(items))
        items.push_back(countText(total - std::ssize(items)) + " more");
    std::string text = items.front();
    for (std::size_t index = 1; index < items.size(); ++index)
        text += (index + 1 == items.size() ? " and " : ", ") + items[index];
    return text;
}

bool spansMatrix(const TensorInfo& tensor, const Spot& tile)
{
    return tile.place.extent() == tensor.storedExtent();
}

std::string gridIndexText(const TensorInfo& tensor, const Spot& tile)
{
    const Rect index = placeInView(tensor, {0, tile.gridRow, tile.gridCol});
    return fmt::format("[{}, {}]", index.row, index.col);
}

} // namespace

std::string_view nonfiniteName(float value)
{
    return std::isnan(value) ? "NaN" : "infinity";
}

std::string_view nonfiniteKind(const TensorScan& scan)
{
    if (scan.infiniteElements == 0)
        return "NaN";
    return scan.infiniteElements == scan.nonfiniteElements.count ? "infinite" : "NaN or infinite";
}

std::string expertsText(std::span<const std::int64_t> matrices)
{
    constexpr std::size_t named = 8;
    std::vector<std::string> numbers;
    for (const std::int64_t matrix : matrices.first(std::min(matrices.size(), named)))
        numbers.push_back(std::to_string(matrix));
    return (matrices.size() == 1 ? "expert " : "experts ") + firstFewText(numbers, std::ssize(matrices));
}

std::string elementIndexText(const TensorInfo& tensor, const Rect& element)
{
    const Extent matrix = tensor.storedExtent();
    std::int64_t offset = (((element.matrix * matrix.rows) + element.row) * matrix.cols) + element.col;
    Shape index(tensor.shape.size());
    for (std::size_t axis = index.size(); axis-- > 0; offset /= tensor.shape[axis])
        index[axis] = offset % tensor.shape[axis];
    return shapeText(index.empty() ? Shape{0} : index);
}

std::string tileText(const TensorInfo& tensor, const Spot& tile)
{
    const bool isStack = tensor.matrices() > 1;
    const std::string expert = fmt::format("expert {}", tile.place.matrix);
    if (spansMatrix(tensor, tile))
        return isStack ? expert : "the whole tensor";
    const Rect place = placeInView(tensor, tile.place);
    return fmt::format("tile {}{} ({}, {}{})", gridIndexText(tensor, tile), isStack ? " of " + expert : "",
                       spanText("row", place.row, place.rows), spanText("column", place.col, place.cols),
                       tensor.inputsFirst ? ", with outputs as rows" : "");
}

std::string otherTilesText(const TensorInfo& tensor, const Spots& tiles)
{
    if (tiles.count == 1)
        return "";
    if (tiles.matrices.size() > 1)
        return fmt::format(" They are in {}.", expertsText(tiles.matrices));
    std::vector<std::string> others;
    for (const Spot& tile : std::span(tiles.first).subspan(1))
        others.push_back(gridIndexText(tensor, tile));
    return fmt::format(" Also {} {}.", tiles.count == 2 ? "tile" : "tiles",
                       firstFewText(others, tiles.count - 1));
}

std::vector<std::string> wordsOfTensorName(std::string_view name)
{
    std::vector<std::string> words(1);
    for (const char letter : lowercase(name)) {
        if (letter >= 'a' && letter <= 'z')
            words.back() += letter;
        else if (!words.back().empty())
            words.emplace_back();
    }
    if (words.back().empty())
        words.pop_back();
    return words;
}

} // namespace quantloupe
