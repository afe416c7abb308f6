#include "core/compare/tensor_view.h"

#include "core/base/transpose.h"

#include <cmath>

namespace quantloupe {
namespace {

Shape withoutOnes(Shape shape)
{
    std::erase(shape, 1);
    return shape;
}

/// The part of a folded tensor's row that holds the rows of `rect`, at their full width.
Rect foldedSpan(const MatrixStack& stack, const Rect& rect)
{
    return {0, rect.matrix, rect.row * stack.stored.cols, 1, rect.rows * stack.stored.cols};
}

/// `read` takes rectangles as Tensor::decode() does.
template <typename T, typename Read>
void readStackRows(const MatrixStack& stack, const Rect& rect, T* out, const Read& read)
{
    const Rect stored = stack.isTurned ? rect.transposed() : rect;
    std::vector<T> unturned(stack.isTurned ? rect.area() : 0);
    T* const place = stack.isTurned ? unturned.data() : out;
    if (stack.isFolded) {
        const Rect span = foldedSpan(stack, stored);
        std::vector<T> wide(span.area());
        read(span, wide.data());
        for (std::int64_t row = 0; row < stored.rows; ++row)
            std::copy_n(&wide[(row * stack.stored.cols) + stored.col], stored.cols,
                        place + (row * stored.cols));
    } else {
        read(stored, place);
    }
    if (stack.isTurned)
        transposeInto(place, stored.extent(), out);
}

template <typename T, typename Read>
void gatherRows(const ViewPlan& plan, const Rect& rect, T* out, const Read& read)
{
    std::vector<T> spaced;
    const auto matrixOf = [](const RowCopy& copy) { return copy.to.matrix; };
    for (const RowCopy& copy : std::ranges::equal_range(plan.copies, rect.matrix, {}, matrixOf)) {
        const auto& [index, from, to] = copy;
        const auto countBefore = [&](std::int64_t row) {
            return std::min(ceilDiv(std::max<std::int64_t>(row - copy.to.first, 0), copy.to.step),
                            copy.to.count);
        };
        const std::int64_t begin = countBefore(rect.row);
        const std::int64_t count = countBefore(rect.endRow()) - begin;
        if (count == 0)
            continue;
        const ViewSource& source = plan.sources[index];
        const auto readSource = [&](const Rect& part, T* place) { read(*source.tensor, part, place); };
        const Rect rows{from.matrix, from.first + (begin * from.step), rect.col,
                        ((count - 1) * from.step) + 1, rect.cols};
        T* const first = out + ((to.first + (begin * to.step) - rect.row) * rect.cols);
        if (from.step == 1 && to.step == 1) {
            readStackRows(source.stack, rows, first, readSource);
            continue;
        }
        spaced.resize(rows.area());
        readStackRows(source.stack, rows, spaced.data(), readSource);
        for (std::int64_t row = 0; row < count; ++row)
            std::copy_n(&spaced[row * from.step * rect.cols], rect.cols, first + (row * to.step * rect.cols));
    }
}

/// For a rectangle of one of the view's matrices, as it is stored.
template <typename T, typename Read>
void gatherMatrix(const ViewPlan& plan, const Rect& rect, T* out, const Read& read)
{
    if (!plan.stack.isTurned) {
        gatherRows(plan, rect, out, read);
        return;
    }
    std::vector<T> rows(rect.area());
    gatherRows(plan, rect.transposed(), rows.data(), read);
    transposeInto(rows.data(), rect.extent().transposed(), out);
}

template <typename T, typename Read>
void gatherView(const ViewPlan& plan, const Rect& rect, T* out, const Read& read)
{
    if (rect.area() == 0)
        return;
    if (!plan.stack.isFolded) {
        gatherMatrix(plan, rect, out, read);
        return;
    }
    const std::int64_t width = plan.stack.stored.cols;
    const Rect band = rect.inTiles({1, width});
    std::vector<T> wide(band.cols * width);
    for (std::int64_t row = 0; row < rect.rows; ++row) {
        gatherMatrix(plan, {rect.row + row, band.col, 0, band.cols, width}, wide.data(), read);
        std::copy_n(&wide[rect.col % width], rect.cols, out + (row * rect.cols));
    }
}

Extent tileByOutputs(const ViewSource& source)
{
    const Extent tile = source.tensor->planes()->tile();
    return source.stack.isTurned ? tile.transposed() : tile;
}

bool keepsTilesWhole(const ViewPlan& plan)
{
    const ViewSource& first = plan.sources.front();
    const auto isAlike = [&](const ViewSource& source) {
        const TensorInfo& info = source.tensor->info();
        return source.tensor->planes() != nullptr && !source.stack.isFolded &&
               info.encoding == first.tensor->info().encoding && info.dtype == first.tensor->info().dtype &&
               source.tensor->planes()->codeBits() == first.tensor->planes()->codeBits() &&
               tileByOutputs(source) == tileByOutputs(first);
    };
    if (plan.stack.isFolded || plan.offset != 0 || !std::ranges::all_of(plan.sources, isAlike))
        return false;
    const std::int64_t rows = tileByOutputs(first).rows;
    return rows == 1 || std::ranges::all_of(plan.copies, [&](const RowCopy& copy) {
               return copy.from.step == 1 && copy.to.step == 1 && copy.to.first % rows == 0 &&
                      (copy.from.first % rows == 0 || (copy.from.first % rows) + copy.from.count <= rows);
           });
}

class ArrangedTensor final : public Tensor, public Planes {
public:
    ArrangedTensor(TensorInfo info, ViewPlan plan)
        : Tensor(std::move(info)), m_plan(std::move(plan)), m_hasPlanes(keepsTilesWhole(m_plan))
    {
        if (!m_hasPlanes)
            return;
        m_tilePlan = m_plan;
        const std::int64_t rows = tileByOutputs(m_plan.sources.front()).rows;
        for (RowCopy& copy : m_tilePlan.copies) {
            for (RowRun* run : {&copy.from, &copy.to})
                *run = {run->matrix, run->first / rows, ceilDiv(run->count, rows), run->step};
        }
    }

    void decode(const Rect& rect, float* out, DecodeContext& context) const override
    {
        gatherView(m_plan, rect, out, [&](const Tensor& source, const Rect& part, float* place) {
            source.decode(part, place, context);
        });
        if (m_plan.offset != 0)
            std::for_each_n(out, rect.area(), [&](float& value) { value += m_plan.offset; });
    }

    const Planes* planes() const override { return m_hasPlanes ? this : nullptr; }
    int codeBits() const override { return firstPlanes().codeBits(); }
    std::span<const float> codeValues() const override { return firstPlanes().codeValues(); }
    std::optional<DType> scaledFp8Type() const override { return firstPlanes().scaledFp8Type(); }

    Extent tile() const override
    {
        const Extent tile = tileByOutputs(m_plan.sources.front()).clippedTo(m_plan.stack.extent());
        return m_plan.stack.isTurned ? tile.transposed() : tile;
    }

    void readScales(const Rect& tiles, float* out) const override
    {
        gatherView(m_tilePlan, tiles, out, [](const Tensor& source, const Rect& part, float* place) {
            source.planes()->readScales(part, place);
        });
    }

    bool readZeroPoints(const Rect& tiles, float* out) const override
    {
        bool areStored = true;
        gatherView(m_tilePlan, tiles, out, [&](const Tensor& source, const Rect& part, float* place) {
            areStored = areStored && source.planes()->readZeroPoints(part, place);
        });
        return areStored;
    }

    void readCodes(const Rect& rect, std::uint8_t* out) const override
    {
        gatherView(m_plan, rect, out, [](const Tensor& source, const Rect& part, std::uint8_t* place) {
            source.planes()->readCodes(part, place);
        });
    }

private:
    const Planes& firstPlanes() const { return *m_plan.sources.front().tensor->planes(); }

    ViewPlan m_plan;
    ViewPlan m_tilePlan; ///< The same, counting rows of tiles.
    bool m_hasPlanes;
};

} // namespace

bool haveSameMatrices(const TensorInfo& original, const TensorInfo& copy)
{
    return withoutOnes(original.shape) == withoutOnes(copy.shape) && original.matrices() == copy.matrices() &&
           original.storedExtent() == copy.storedExtent();
}

std::shared_ptr<const Tensor> makeView(const TensorInfo& like, ViewPlan plan)
{
    const auto bitsOf = [](const ViewSource& source) {
        return source.tensor->info().bitsPerWeight().value_or(0);
    };
    TensorInfo info = std::ranges::min_element(plan.sources, {}, bitsOf)->tensor->info();
    info.name = like.name;
    info.shape = like.shape;
    info.role = like.role;
    info.inputsFirst = like.inputsFirst;
    double bits = 0;
    for (const RowCopy& copy : plan.copies)
        bits +=
            bitsOf(plan.sources[copy.source]) * static_cast<double>(copy.to.count * plan.stack.extent().cols);
    info.storedBytes = std::llround(bits / 8);
    std::ranges::sort(plan.copies, {}, [](const RowCopy& copy) { return copy.to.matrix; });
    return std::make_shared<ArrangedTensor>(std::move(info), std::move(plan));
}

} // namespace quantloupe
