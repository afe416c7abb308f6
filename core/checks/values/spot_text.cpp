#include "core/checks/values/spot_text.h"

#include "core/base/text.h"

#include <cmath>

namespace quantloupe {
namespace {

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

std::string faultyScalesText(const TensorInfo& tensor, const Spots& scales, std::string_view kind,
                             std::string_view fault)
{
    const Spot& first = scales.first.front();
    const std::string opening =
        scales.count == 1 ? "In " + tensor.name + ","
                          : fmt::format("{} has {} {}:", tensor.name, countText(scales.count, "scale"), kind);
    return fmt::format("{} the {} of {} is {}.{}", opening, first.part, tileText(tensor, first), fault,
                       otherTilesText(tensor, scales));
}

} // namespace quantloupe
