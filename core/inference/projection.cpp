#include "core/inference/projection.h"

#include "core/compute/layer_kernels.h"
#include "core/inference/runtime_rounding.h"
#include "core/writing/simulated_weights.h"

namespace quantloupe::inference {
namespace {

/// Cuts `length` into pieces of about equal size, which are at most `most` and a multiple of a vector.
std::int64_t evenPiece(std::int64_t length, std::int64_t most)
{
    return roundUp(ceilDiv(length, ceilDiv(length, most)), 16);
}

void showInput(const Run& run, const Activations& input, const Weight& weight,
               std::span<const std::int64_t> rows)
{
    std::vector<std::int64_t> tokens(input.rows());
    for (std::int64_t row = 0; row < input.rows(); ++row)
        tokens[row] = run.options().firstToken + (rows.empty() ? row : rows[row]);
    run.options().observer->onInput(weight, input.values(), tokens);
}

/// Calls use(slab, its first row) for each slab.
void forEachSlab(const Run& run, const Weight& weight,
                 const std::function<void(MatrixView, std::int64_t)>& use)
{
    const std::int64_t rows = weight.extent().rows;
    const std::int64_t step = slabRowsOf(weight);
    for (std::int64_t first = 0; first < rows; first += step)
        use(readSlab(run.workspace(), run.model(), weight, first, std::min(step, rows - first)).view, first);
}

void applyWeight(const Run& run, MatrixView input, const Weight& weight, MatrixView out)
{
    forEachSlab(run, weight, [&](MatrixView slab, std::int64_t first) {
        multiplyInTiles(run.workspace(), input, transposed(slab), out.colRange(first, slab.rows));
    });
    if (const std::vector<float> bias = readWhole(weight.bias); !bias.empty()) {
        run.workspace().forEachRow(
            out, [&](std::int64_t row) { layerKernels().blend(out.row(row), 1, bias.data(), 1, out.cols); });
    }
}

} // namespace

std::int64_t slabRowsOf(const Weight& weight)
{
    constexpr std::int64_t slabElements = std::int64_t{1} << 23;
    // A multiple of the usual height of a block, so that no block is decoded twice.
    return std::min<std::int64_t>(roundUp(ceilDiv(slabElements, weight.extent().cols), 128), 2048);
}

Workspace::Buffer readSlab(Workspace& workspace, const RunnableModel& model, const Weight& weight,
                           std::int64_t firstRow, std::int64_t rows)
{
    const std::int64_t cols = weight.extent().cols;
    Workspace::Buffer slab = workspace.allocate(rows, cols);
    const Rect rect{weight.matrix, firstRow, 0, rows, cols};
    if (model.simulated != nullptr && model.simulated->rounds(*weight.tensor)) {
        model.simulated->read(*weight.tensor, rect, slab.view.data, workspace.execution());
        return slab;
    }
    const std::int64_t step = roundUp(ceilDiv(1 << 16, cols), 32);
    workspace.forEachTask(ceilDiv(rows, step), [&](std::int64_t task, int thread) {
        readView(*weight.tensor, rect.piece({step, cols}, task), slab.view.row(task * step),
                 workspace.decoding(thread));
    });
    return slab;
}

void multiplyInTiles(const Workspace& workspace, MatrixView left, Operand right, MatrixView out,
                     ProductMode mode)
{
    const Extent tile{evenPiece(out.rows, 512), evenPiece(out.cols, out.rows > 512 ? 576 : 192)};
    const Rect whole = Rect::whole({out.rows, out.cols});
    workspace.forEachTask(whole.extent().inTiles(tile).area(), [&](std::int64_t task, int) {
        const Rect part = whole.piece(tile, task);
        const MatrixView columns = right.isTransposed ? right.view.rowRange(part.col, part.cols)
                                                      : right.view.colRange(part.col, part.cols);
        multiplyMatrices(left.rowRange(part.row, part.rows), {columns, right.isTransposed},
                         out.rowRange(part.row, part.rows).colRange(part.col, part.cols), mode);
    });
}

Activations inputAsRounded(Run& run, const Activations& input, const Weight& weight, std::int64_t context)
{
    RuntimeRounding* rounding = run.model().rounding;
    if (rounding == nullptr || !rounding->roundsInputOf(*weight.tensor))
        return input;
    Activations rounded = run.allocate(input.rows(), input.cols());
    const MatrixView in = input.values();
    const MatrixView out = rounded.values();
    run.workspace().forEachRow(in,
                               [&](std::int64_t row) { std::copy_n(in.row(row), in.cols, out.row(row)); });
    rounding->roundInput(*weight.tensor, weight.matrix, out, context, run.workspace().execution());
    return rounded;
}

Activations project(Run& run, const Activations& input, const Weight& weight,
                    const ProjectionOptions& options)
{
    if (run.options().observer != nullptr)
        showInput(run, input, weight, options.tokens);
    Workspace& workspace = run.workspace();
    const std::int64_t outputs = weight.extent().rows;
    Activations output(workspace, options.skipsOutput ? workspace.allocateZeros(input.rows(), outputs)
                                                      : workspace.allocate(input.rows(), outputs));
    if (!options.skipsOutput) {
        const std::int64_t context = options.tokens.empty() ? run.options().context : input.rows();
        applyWeight(run, inputAsRounded(run, input, weight, context).values(), weight, output.values());
    }
    run.onBackward([&run, &weight, input, output] {
        if (run.options().observer != nullptr)
            run.options().observer->onOutputGradient(weight, output.gradient());
        forEachSlab(run, weight, [&](MatrixView slab, std::int64_t first) {
            multiplyInTiles(run.workspace(), output.gradient().colRange(first, slab.rows), slab,
                            input.gradient(), ProductMode::Add);
        });
    });
    return output;
}

} // namespace quantloupe::inference
