#include "core/maps/tensor_grid.h"

#include "core/base/text.h"
#include "core/model/tensor_place.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace quantloupe {
namespace {

/// Past these, names have no pattern that a map could show.
constexpr std::size_t mostRoles = 64;
constexpr std::size_t mostGridCells = 250'000;
/// More tensors than this outside the layers share a row.
constexpr std::size_t mostLoneRoles = 4;
constexpr std::size_t mostListedNames = 20;

/// A row or column, in the order of `rank` and then of `key`.
struct GridLine {
    int rank = 0;
    std::string key;
    std::string label;

    bool operator<(const GridLine& other) const
    {
        return rank != other.rank ? rank < other.rank : key != other.key && naturalLess(key, other.key);
    }
};

struct GridEntry {
    std::size_t tensor = 0;
    GridLine column;
    GridLine row;
};

/// Nothing if it would be too large.
std::optional<TensorGrid> gridOf(TensorGrid::Kind kind, const std::vector<GridEntry>& entries)
{
    std::map<GridLine, std::size_t> columns;
    std::map<GridLine, std::size_t> rows;
    for (const GridEntry& entry : entries) {
        columns.try_emplace(entry.column);
        rows.try_emplace(entry.row);
    }
    if (columns.size() * rows.size() > mostGridCells)
        return std::nullopt;
    const auto numbered = [](std::map<GridLine, std::size_t>& lines) {
        std::vector<std::string> labels;
        for (auto& [line, number] : lines) {
            number = labels.size();
            labels.push_back(line.label);
        }
        return labels;
    };
    TensorGrid grid{kind, numbered(columns), numbered(rows)};
    grid.cells.resize(columns.size() * rows.size());
    for (const GridEntry& entry : entries)
        grid.cells[(rows[entry.row] * columns.size()) + columns[entry.column]].push_back(entry.tensor);
    return grid;
}

TensorGrid gridOfNames(std::span<const NumberedName> tensors)
{
    const std::size_t width = tensors.size() <= mostListedNames
                                  ? 1
                                  : static_cast<std::size_t>(std::ceil(std::sqrt(tensors.size())));
    TensorGrid grid{.columns = std::vector<std::string>(width)};
    for (const auto& [number, name] : tensors) {
        if (grid.cells.size() % width == 0)
            grid.rows.emplace_back(name);
        grid.cells.push_back({number});
    }
    grid.cells.resize(grid.rows.size() * width);
    return grid;
}

/// For each stack, the parts of its name that not all have: "encoder " for "model.encoder.layers".
std::map<std::string, std::string> stackLabelsOf(const std::vector<TensorPlace>& places)
{
    std::map<std::string, std::string> labels;
    std::map<std::string_view, std::set<std::string_view>> stacksWithPart;
    for (const TensorPlace& place : places) {
        if (!place.layer.empty() && labels.try_emplace(place.list).second) {
            for (const std::string_view part : split(place.list, '.'))
                stacksWithPart[part].insert(place.list);
        }
    }
    for (auto& [stack, label] : labels) {
        for (const std::string_view part : split(stack, '.')) {
            if (label.empty() && stacksWithPart[part].size() < labels.size())
                label = std::string(part) + ' ';
        }
    }
    return labels;
}

/// Gives roles back their paths where a short name would make one cell of different matrices.
void separateRoles(std::vector<TensorPlace>& places)
{
    std::map<std::string, std::string_view> pathOfCell;
    std::set<std::string> ambiguous;
    std::set<std::string_view> lone;
    for (const TensorPlace& place : places) {
        const auto cell =
            pathOfCell.try_emplace(place.list + '.' + place.layer + '.' + place.label, place.path);
        if (cell.first->second != place.path)
            ambiguous.insert(place.label);
        if (place.layer.empty())
            lone.insert(place.path);
    }
    for (TensorPlace& place : places) {
        if (place.layer.empty() && lone.size() > mostLoneRoles)
            place.label = "others";
        else if (ambiguous.contains(place.label))
            place.label = place.path;
    }
}

} // namespace

ModelGrids arrangeTensors(std::span<const NumberedName> tensors)
{
    std::vector<TensorPlace> places;
    places.reserve(tensors.size());
    for (const NumberedName& tensor : tensors)
        places.push_back(placeOf(tensor.name));
    separateRoles(places);
    const auto stackLabels = stackLabelsOf(places);

    constexpr int last = 1000;
    std::map<std::string, int> rankOfRole;
    std::vector<GridEntry> entries;
    std::map<std::string, std::vector<GridEntry>> expertsOfRole;
    for (std::size_t index = 0; index < places.size(); ++index) {
        const TensorPlace& place = places[index];
        GridLine column{last, {}, std::string(outsideTheLayers)};
        if (!place.layer.empty()) {
            column = {place.isInDecoder ? 1 : 0, place.list + '.' + place.layer,
                      stackLabels.at(place.list) + place.layer};
        }
        const int rank =
            rankOfRole.try_emplace(place.label, place.layer.empty() ? last : place.order).first->second;
        entries.push_back({tensors[index].number, column, {rank, place.label, place.label}});
        if (place.expert) {
            const std::string expert = std::to_string(*place.expert);
            expertsOfRole[place.label].push_back({tensors[index].number, column, {0, expert, expert}});
        }
    }

    const bool layered = !stackLabels.empty() && rankOfRole.size() <= mostRoles;
    std::optional<TensorGrid> whole = layered ? gridOf(TensorGrid::Kind::Roles, entries) : std::nullopt;
    if (!whole)
        return {gridOfNames(tensors)};
    ModelGrids grids{std::move(*whole)};
    for (std::size_t row = 0; row < grids.whole.rows.size(); ++row) {
        auto experts = gridOf(TensorGrid::Kind::Experts, expertsOfRole[grids.whole.rows[row]]);
        if (experts && !experts->cells.empty())
            grids.expertsOfRow.emplace(row, std::move(*experts));
    }
    return grids;
}

} // namespace quantloupe
