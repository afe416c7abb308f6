#include "core/scheduling/passes.h"

#include "core/base/assertion.h"
#include "core/formats/dtype_traits.h"
#include "core/importance/importance.h"

#include <numeric>

namespace quantloupe {
namespace {

/// 512 KiB of BF16, which stays in a second-level cache while each scheme goes over it.
constexpr std::int64_t preferredPanelElements = std::int64_t{1} << 18;

/// The least rectangle of whole tiles of both sizes. Both fit a panel, so nothing overflows.
Extent commonUnit(Extent a, Extent b, Extent matrix)
{
    return Extent{std::lcm(a.rows, b.rows), std::lcm(a.cols, b.cols)}.clippedTo(matrix);
}

bool fitsPanel(Extent unit)
{
    return unit.area() <= maxPanelElements;
}

/// Whole rows where they fit, since those are one read.
Extent panelOf(Extent unit, Extent region, std::int64_t elements)
{
    const Extent band{unit.rows, region.cols};
    if (fitsPanel(band))
        return Extent{std::max<std::int64_t>(elements / band.area(), 1) * unit.rows, region.cols}.clippedTo(
            region);
    return {unit.rows, std::max<std::int64_t>(maxPanelElements / 4 / unit.area(), 1) * unit.cols};
}

/// A pass for one scheme, whose panel is still the least that it could be.
Pass passFor(const Scheme& scheme, std::size_t index, Extent view)
{
    if (scheme.blocks != nullptr) {
        const Tiling tiling{scheme.recipe, scheme.tile.clippedTo(view), false, scheme.blocks};
        return {.matrix = view,
                .region = view,
                .panel = leastPanelOf(tiling),
                .schemes = {index},
                .tilings = {tiling}};
    }
    Pass pass{.flat = scheme.flattened && view.cols % scheme.tile.cols != 0, .schemes = {index}};
    pass.matrix = pass.flat ? Extent{1, view.area()} : view;
    const Extent tile = scheme.tile.clippedTo(pass.matrix);
    const bool isUnscaled = scheme.recipe.rule == ScaleRule::Unscaled;
    const bool isLargeMatrix = tile == pass.matrix && tile.area() > preferredPanelElements;
    const bool tileIsOuter = isUnscaled || isLargeMatrix || !fitsPanel(tile);
    pass.region = tileIsOuter ? tile : pass.matrix;
    pass.panel = tileIsOuter ? Extent{1, 1} : tile;
    pass.needsOuter = (tileIsOuter && !isUnscaled) || scheme.recipe.rule == ScaleRule::Nvfp4;
    pass.tilings = {{scheme.recipe, tile, tileIsOuter}};
    return pass;
}

bool absorb(Pass& pass, const Pass& other)
{
    if (pass.flat != other.flat || pass.region != other.region)
        return false;
    // The range that a search chooses is of no use to another scheme.
    if (searchesOuter(pass) || searchesOuter(other))
        return false;
    const Extent unit = commonUnit(pass.panel, other.panel, pass.region);
    if (!fitsPanel(unit))
        return false;
    pass.panel = unit;
    pass.needsOuter = pass.needsOuter || other.needsOuter;
    pass.schemes.push_back(other.schemes.front());
    pass.tilings.push_back(other.tilings.front());
    return true;
}

/// The array, if a backend can take its bytes as they are.
const StoredTensor* directlyReadable(const Tensor& tensor)
{
    const StoredTensor* stored = tensor.plain();
    return stored != nullptr && isComputeType(stored->dtype) && !tensor.info().inputsFirst ? stored : nullptr;
}

DType stagedType(const Tensor& tensor)
{
    const StoredTensor* stored = directlyReadable(tensor);
    return stored != nullptr ? stored->dtype : DType::F32;
}

std::size_t stagedBytes(const PanelSource& source)
{
    return roundUp(static_cast<std::int64_t>(byteCount(stagedType(*source.tensor), source.rect.area())),
                   panelAlignment);
}

std::size_t stagedWeightBytes(const PanelSource& source)
{
    const std::int64_t weights = source.importance ? source.rect.rows + source.rect.cols : 0;
    return roundUp(weights * std::int64_t{sizeof(float)}, panelAlignment);
}

/// A flattened panel is one row, so its columns' weights are those of its elements.
void stageWeights(const PanelSource& source, float* cols, Panel& panel)
{
    const auto& [inputs, outputs, feedback] = *source.importance;
    const auto ofRow = [&](std::int64_t row) { return outputs.empty() ? 1 : outputs[row]; };
    float* rows = cols + source.rect.cols;
    panel.colWeights = cols;
    panel.rowWeights = rows;
    if (!source.flat) {
        if (!feedback.empty())
            panel.feedback = {feedback.data(), std::ssize(feedback) / std::ssize(inputs), source.rect.col};
        std::copy_n(inputs.begin() + source.rect.col, source.rect.cols, cols);
        for (std::int64_t row = 0; row < source.rect.rows; ++row)
            rows[row] = ofRow(source.rect.row + row);
        return;
    }
    *rows = 1;
    for (const Rect& rect : unflatten(source.rect, source.tensor->info().viewExtent())) {
        for (std::int64_t row = rect.row; row < rect.endRow(); ++row) {
            cols = std::transform(inputs.begin() + rect.col, inputs.begin() + rect.endCol(), cols,
                                  [weight = ofRow(row)](float input) {
                                      return std::min(weight * input, std::numeric_limits<float>::max());
                                  });
        }
    }
}

void readPanel(const PanelSource& source, std::byte* out, DecodeContext& context)
{
    const Extent view = source.tensor->info().viewExtent();
    if (const StoredTensor* stored = directlyReadable(*source.tensor)) {
        stored->readRect(source.flat ? Extent{1, view.area()} : view, source.rect, out);
        return;
    }
    auto* values = reinterpret_cast<float*>(out);
    for (const Rect& rect : source.flat ? unflatten(source.rect, view) : std::vector{source.rect}) {
        readView(*source.tensor, rect, values, context);
        values += rect.area();
    }
}

} // namespace

Extent leastPanelOf(const Tiling& tiling)
{
    if (tiling.blocks != nullptr)
        return {1, std::max(tiling.blocks->elements, tiling.tile.cols)};
    return tiling.tileIsOuter ? Extent{1, 1} : tiling.tile;
}

bool searchesOuter(const Pass& pass)
{
    return !pass.tilings.empty() && pass.tilings.front().tileIsOuter && pass.tilings.front().recipe.searches;
}

void scaleByGivenRange(Pass& pass)
{
    Tiling& tiling = pass.tilings.front();
    // NVFP4 takes only its global scale from that range.
    if (tiling.recipe.rule == ScaleRule::Nvfp4)
        return;
    tiling.tileIsOuter = pass.needsOuter = true;
    tiling.recipe.searches = false;
}

std::vector<Pass> planPasses(const TensorInfo& tensor, std::span<const Scheme> schemes)
{
    QUANTLOUPE_ASSERT(tensor.viewExtent().area() > 0);
    const Extent view = tensor.viewExtent();
    std::vector<Pass> passes;
    for (std::size_t index = 0; index < schemes.size(); ++index) {
        Pass own = passFor(fittedToRows(schemes[index], view.cols), index, view);
        if (std::ranges::none_of(passes, [&](Pass& pass) { return absorb(pass, own); }))
            passes.push_back(std::move(own));
    }
    if (passes.empty())
        passes.push_back({.matrix = view, .region = view, .panel = {1, 1}});
    // A band of a transposed view is a short stretch of every stored row, so taller ones read far faster.
    const std::int64_t elements = tensor.inputsFirst ? maxPanelElements : preferredPanelElements;
    for (Pass& pass : passes)
        pass.panel = panelOf(pass.panel, pass.region, elements);
    return passes;
}

bool suitsTallPanels(const Tensor& tensor)
{
    const StoredTensor* stored = directlyReadable(tensor);
    return stored != nullptr && stored->source->isStoredByColumns() &&
           tensor.info().viewExtent().area() > maxPanelElements;
}

void useTallPanels(Pass& pass)
{
    constexpr std::int64_t leastCols = 128;
    Extent unit{1, 1};
    for (const Tiling& tiling : pass.tilings)
        unit = commonUnit(unit, leastPanelOf(tiling), pass.region);
    const std::int64_t cols = roundUp(leastCols, unit.cols);
    if (!pass.flat && cols < pass.region.cols && cols <= 4 * leastCols)
        pass.panel = Extent{roundUp(preferredPanelElements / cols, unit.rows), cols}.clippedTo(pass.region);
}

std::vector<Rect> unflatten(const Rect& stretch, Extent matrix)
{
    QUANTLOUPE_ASSERT(stretch.col >= 0 && stretch.endCol() <= matrix.area());
    std::vector<Rect> rects;
    for (std::int64_t at = stretch.col; at < stretch.endCol(); at += rects.back().area()) {
        const std::int64_t col = at % matrix.cols;
        const std::int64_t cols = std::min(matrix.cols - col, stretch.endCol() - at);
        const std::int64_t rows = cols == matrix.cols ? (stretch.endCol() - at) / cols : 1;
        rects.push_back({stretch.matrix, at / matrix.cols, col, rows, cols});
    }
    return rects;
}

std::vector<Panel> stagePanels(std::span<const PanelSource> sources, Worker& worker, DecodeContext& context)
{
    std::size_t bytes = 0;
    for (const PanelSource& source : sources)
        bytes += stagedBytes(source) + stagedWeightBytes(source);
    std::byte* next = worker.stage(bytes).data();

    std::vector<Panel> panels;
    for (const PanelSource& source : sources) {
        readPanel(source, next, context);
        panels.push_back({next, stagedType(*source.tensor), source.rect.extent(), source.outer});
        next += stagedBytes(source);
        if (source.importance)
            stageWeights(source, reinterpret_cast<float*>(next), panels.back());
        next += stagedWeightBytes(source);
    }
    return panels;
}

} // namespace quantloupe
