#include "core/maps/quantize_window.h"

#include "core/scheduling/sweep.h"

namespace quantloupe {
namespace {

class WindowJob final : public Sweep::Job {
public:
    WindowJob(const WindowRequest& request, const std::function<void(const QuantizedPiece&)>& onPiece)
        : m_request(request), m_onPiece(onPiece)
    {
    }

    void work(std::span<const Sweep::Item> wave, std::size_t first, std::span<const Panel> panels,
              ThreadState& thread) override
    {
        const Pass& pass = *wave[first].pass;
        const Tiling& tiling = pass.tilings.front();
        std::vector<Outputs> outputs(panels.size());
        std::vector<QuantizeTask> tasks;
        for (const Panel& panel : panels) {
            auto& [scales, codes, errors, decoded] = outputs[tasks.size()];
            scales.resize(panel.extent.inTiles(tiling.tile).area());
            codes.resize(m_request.wantElements || pass.flat ? panel.extent.area() : 0);
            errors.resize(m_request.wantTileErrors && !pass.flat ? scales.size() : 0);
            decoded.resize(tiling.blocks != nullptr ? codes.size() : 0);
            tasks.push_back({panel, tiling, scales, codes, errors});
            tasks.back().decoded = decoded;
        }
        thread.worker->quantize(tasks);
        for (const QuantizeTask& task : tasks)
            give(wave[first++].source, task, thread.decoding);
    }

private:
    struct Outputs {
        std::vector<TileScale> scales;
        std::vector<std::uint8_t> codes;
        std::vector<TileError> errors;
        std::vector<float> decoded;
    };

    void give(const PanelSource& source, const QuantizeTask& task, DecodeContext& context) const
    {
        std::vector<float>& original = context.floats;
        original.resize(task.codes.size());
        context.codec->widen(task.panel.dtype, task.panel.data, original.size(), original.data());
        const QuantizedPiece piece{source.rect, task.tiling.tile, task.scales, task.tileErrors,
                                   original,    task.codes,       task.decoded};
        if (source.flat)
            giveAsRows(piece, task.tiling.recipe, source.tensor->info().viewExtent());
        else
            m_onPiece(piece);
    }

    void giveAsRows(const QuantizedPiece& stretch, const Recipe& recipe, Extent view) const
    {
        std::size_t done = 0;
        for (const Rect& rect : unflatten(stretch.rect, view)) {
            const auto original = stretch.original.subspan(done, rect.area());
            const auto codes = stretch.codes.subspan(done, rect.area());
            std::vector<TileScale> scales;
            std::vector<TileError> errors;
            for (std::size_t i = 0; i < codes.size(); ++i) {
                scales.push_back(stretch.scales[(done + i) / stretch.tile.cols]);
                if (m_request.wantTileErrors) {
                    ErrorStats element;
                    element.add(original[i], decodeValue(recipe, scales.back(), codes[i]));
                    errors.push_back({element.signal, element.noise});
                }
            }
            m_onPiece({rect, {1, 1}, scales, errors, original, codes});
            done += codes.size();
        }
    }

    const WindowRequest& m_request;
    const std::function<void(const QuantizedPiece&)>& m_onPiece;
};

/// The window in the pass's matrix, grown to whole tiles where their scales come from the panel itself.
Rect coveredPart(const Pass& pass, const Rect& window, Extent view)
{
    Rect part = window;
    if (pass.flat) {
        const std::int64_t begin = (window.row * view.cols) + window.col;
        part = {window.matrix, 0, begin, 1, ((window.rows - 1) * view.cols) + window.cols};
    }
    const Extent tile = leastPanelOf(pass.tilings.front());
    return part.inTiles(tile).inElements(tile).intersected(Rect::whole(pass.matrix));
}

} // namespace

Extent scaleTile(const Scheme& scheme, Extent matrix)
{
    return scheme.flattened && matrix.cols % scheme.tile.cols != 0
               ? Extent{1, 1}
               : fittedToRows(scheme, matrix.cols).tile.clippedTo(matrix);
}

void quantizeWindow(const Tensor& tensor, const Scheme& scheme, const WindowRequest& request,
                    const Execution& execution, const std::function<void(const QuantizedPiece&)>& onPiece)
{
    const Extent view = tensor.info().viewExtent();
    const Rect window = request.window.intersected(Rect::whole(view));
    if (window.area() == 0)
        return;
    Pass pass = planPasses(tensor.info(), {&scheme, 1}).front();
    if (request.isRangeFinal)
        scaleByGivenRange(pass);
    const Rect part = coveredPart(pass, window, view);
    const std::optional<Range> outer = pass.region == pass.matrix ? request.matrixRange : std::nullopt;

    std::vector<Rect> regions;
    std::uint64_t cost = 0;
    for (std::int64_t index = 0; index < pass.regionCount(); ++index) {
        const Rect region = pass.regionAt(window.matrix, index);
        if (region.intersected(part).area() > 0) {
            regions.push_back(region);
            cost += Sweep::cost(pass, region, region.intersected(part), outer.has_value());
        }
    }
    Scheduler scheduler(execution, cost);
    WindowJob job(request, onPiece);
    Sweep sweep(scheduler, job);
    for (const Rect& region : regions)
        sweep.add(tensor, pass, region, region.intersected(part), 0, outer, request.importance);
    sweep.flush();
}

} // namespace quantloupe
