#include "core/containers/strided_source.h"

#include "core/base/assertion.h"
#include "core/base/read_obstacle.h"
#include "core/base/shared_band.h"
#include "core/base/text.h"
#include "core/base/transpose_bytes.h"
#include "core/platform/this_process.h"

#include <array>
#include <atomic>
#include <cstring>
#include <utility>

namespace quantloupe {
namespace {

/// Enough to give each row of a band several cache lines at a time.
constexpr std::int64_t stridedStripBytes = 1 << 20;
/// Reading this much costs about the same as one more read.
constexpr std::int64_t cheapGapBytes = 4096;

/// One dimension of a copy, with its steps in bytes.
struct CopyAxis {
    std::int64_t size = 1;
    std::int64_t from = 0;
    std::int64_t to = 0;
};

std::int64_t boxElements(std::span<const CopyAxis> box)
{
    std::int64_t count = 1;
    for (const CopyAxis& axis : box)
        count *= axis.size;
    return count;
}

/// Calls `visit(from, to)` with the offsets of each half, while `axis` has that half's size.
void forEachHalf(CopyAxis& axis, const auto& visit)
{
    const std::int64_t size = axis.size;
    const std::int64_t half = size / 2;
    axis.size = half;
    visit(0, 0);
    axis.size = size - half;
    visit(half * axis.from, half * axis.to);
    axis.size = size;
}

template <int Width>
void copyElements(std::span<const CopyAxis> box, const std::byte* in, std::byte* out)
{
    const CopyAxis axis = box.front();
    if (box.size() == 1) {
        for (std::int64_t i = 0; i < axis.size; ++i)
            std::memcpy(out + (i * axis.to), in + (i * axis.from), Width);
        return;
    }
    for (std::int64_t i = 0; i < axis.size; ++i)
        copyElements<Width>(box.subspan(1), in + (i * axis.from), out + (i * axis.to));
}

/// Halves the box until both sides of the copy fit the cache.
void copyBox(std::span<CopyAxis> box, std::int64_t width, const std::byte* in, std::byte* out)
{
    if (box.size() == 2 && box[0].from == width && box[1].to == width) {
        transposeBytes(width, {box[1].size, box[0].size}, in, box[1].from, out, box[0].to);
        return;
    }
    if (boxElements(box) > 1024) {
        forEachHalf(*std::ranges::max_element(box, {}, &CopyAxis::size),
                    [&](std::int64_t from, std::int64_t to) { copyBox(box, width, in + from, out + to); });
        return;
    }
    constexpr std::array copiers{copyElements<1>, copyElements<2>, copyElements<4>, copyElements<8>};
    copiers[std::countr_zero(static_cast<std::uint64_t>(width))](box, in, out);
}

class StridedSource final : public ByteSource {
public:
    StridedSource(const StoredTensor& view, std::vector<CopyAxis> axes, std::int64_t swapBytes)
        : ByteSource(view.source->name(), view.bytes()), m_source(view.source), m_start(view.offset),
          m_axes(std::move(axes)), m_width(dtypeBits(view.dtype) / 8), m_swapBytes(swapBytes)
    {
        while (m_axes[m_bandAxis].to > SharedBand::mostBytes)
            ++m_bandAxis;
    }

    ~StridedSource() override { SharedBand::forget(this); }

    std::vector<StoredRows> locate(std::uint64_t offset, std::uint64_t bytes,
                                   std::uint64_t rowBytes) const override
    {
        std::vector<CopyAxis> axes = m_axes;
        std::ranges::sort(axes, {}, &CopyAxis::from);
        std::int64_t dense = m_width;
        for (const CopyAxis& axis : axes) {
            if (axis.from != dense)
                return {}; // The view has gaps or repeats, so other bytes lie among its own.
            dense *= axis.size;
        }
        // One axis is left if only the order of bytes differs.
        return m_source->locate(m_start + offset, bytes,
                                axes.size() == 1 ? rowBytes : static_cast<std::uint64_t>(axes[1].from));
    }

    bool isStoredByColumns() const override
    {
        return m_axes.size() >= 2 && m_axes[m_axes.size() - 2].from == m_width;
    }

private:
    struct Band {
        std::uint64_t owner = 0;
        std::uint64_t start = 0;
        std::uint64_t size = 0;
        std::shared_ptr<const SharedBand> bytes;
    };

    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        while (!out.empty()) {
            const Band& band = bandAt(offset);
            const std::size_t count = std::min(out.size(), band.start + band.size - offset);
            std::memcpy(out.data(), band.bytes->data() + (offset - band.start), count);
            offset += count;
            out = out.subspan(count);
        }
    }

    /// A rectangle that is as tall as a band is read by itself, and is still in the cache when it is used.
    void readRowsWithin(const SpacedRows& rows, std::byte* out) const override
    {
        std::optional<std::vector<CopyAxis>> box = tallRectangle(rows);
        if (!box) {
            ByteSource::readRowsWithin(rows, out);
            return;
        }
        std::uint64_t from = m_start;
        for (const CopyAxis& axis : m_axes)
            from += static_cast<std::int64_t>(rows.offset) / axis.to % axis.size * axis.from;
        rearrange(std::move(*box), from, out);
    }

    /// The axes of such a rectangle in the file's order, if the rows are one.
    std::optional<std::vector<CopyAxis>> tallRectangle(const SpacedRows& rows) const
    {
        if (!isStoredByColumns())
            return std::nullopt;
        const CopyAxis& down = m_axes[m_axes.size() - 2];
        const CopyAxis& across = m_axes.back();
        const auto offset = static_cast<std::int64_t>(rows.offset);
        const auto rowBytes = static_cast<std::int64_t>(rows.rowBytes);
        const auto height = static_cast<std::int64_t>(rows.count);
        const bool isRectangle =
            std::cmp_equal(rows.stride, down.to) && rowBytes > 0 && (offset | rowBytes) % m_width == 0 &&
            (offset % down.to) + rowBytes <= down.to && (offset / down.to % down.size) + height <= down.size;
        const bool isTall = height >= std::min(down.size, SharedBand::mostBytes / down.to);
        if (!isRectangle || !isTall || across.from < down.from)
            return std::nullopt;
        return std::vector<CopyAxis>{{rowBytes / m_width, across.from, m_width}, {height, m_width, rowBytes}};
    }

    /// Readers go row by row, in up to two arrays by turns, so each thread keeps its last two bands.
    const Band& bandAt(std::uint64_t offset) const
    {
        std::shared_ptr<void>& kept = keptByThisThread();
        if (!kept)
            kept = std::make_shared<std::array<Band, 2>>();
        auto& recent = *static_cast<std::array<Band, 2>*>(kept.get());
        const auto holds = [&](const Band& band) {
            return band.owner == m_identity && offset - band.start < band.size;
        };
        if (!holds(recent[0]))
            std::swap(recent[0], recent[1]);
        if (!holds(recent[0])) {
            recent[0] = {}; // Its memory may serve the next band.
            recent[0] = gather(static_cast<std::int64_t>(offset));
        }
        return recent[0];
    }

    Band gather(std::int64_t offset) const
    {
        std::vector<CopyAxis> box(m_axes.begin() + m_bandAxis, m_axes.end());
        std::int64_t from = 0;
        std::int64_t start = 0;
        for (std::size_t i = 0; i <= m_bandAxis; ++i) {
            const CopyAxis& axis = m_axes[i];
            const std::int64_t step = std::max<std::int64_t>(1, SharedBand::mostBytes / axis.to);
            const std::int64_t index = offset / axis.to % axis.size / step * step;
            from += index * axis.from;
            start += index * axis.to;
            box.front().size = std::min(step, axis.size - index);
        }
        const std::int64_t bytes = boxElements(box) * m_width;
        // Strips divide the axis whose steps in the file are longest.
        std::ranges::stable_sort(box, std::greater(), &CopyAxis::from);
        const CopyAxis outer = box.front();
        const std::int64_t stripSize = std::max<std::int64_t>(1, stridedStripBytes / (bytes / outer.size));
        const auto loadStrip = [&](std::int64_t strip, std::byte* band) {
            const std::int64_t first = strip * stripSize;
            std::vector<CopyAxis> part = box;
            part.front().size = std::min(stripSize, outer.size - first);
            rearrange(std::move(part), m_start + from + (first * outer.from), band + (first * outer.to));
        };
        return {m_identity, static_cast<std::uint64_t>(start), static_cast<std::uint64_t>(bytes),
                SharedBand::get(this, {start}, bytes, ceilDiv(outer.size, stripSize), loadStrip)};
    }

    /// First into a dense array in the file's order, and from there into rows. The axes are in that order.
    void rearrange(std::vector<CopyAxis> box, std::uint64_t offset, std::byte* out) const
    {
        std::vector<CopyAxis> fileBox = box;
        std::int64_t denseBytes = m_width;
        for (std::size_t i = box.size(); i-- > 0;) {
            fileBox[i].size = box[i].from == 0 ? 1 : box[i].size;
            fileBox[i].to = denseBytes;
            box[i].from = box[i].from == 0 ? 0 : denseBytes;
            denseBytes *= fileBox[i].size;
        }
        const auto dense = std::make_unique_for_overwrite<std::byte[]>(denseBytes);
        fetch(fileBox, offset, dense.get());
        for (std::int64_t at = 0; m_swapBytes > 1 && at < denseBytes; at += m_swapBytes)
            std::reverse(dense.get() + at, dense.get() + at + m_swapBytes);
        std::ranges::stable_sort(box, std::greater(), &CopyAxis::to);
        copyBox(box, m_width, dense.get(), out);
    }

    /// The axes are in falling order of their step in the file.
    void fetch(std::span<CopyAxis> box, std::uint64_t offset, std::byte* out) const
    {
        while (box.size() > 1 && box.front().size == 1)
            box = box.subspan(1);
        std::int64_t reach = m_width;
        bool isDense = true;
        for (const CopyAxis& axis : box) {
            reach += (axis.size - 1) * axis.from;
            isDense = isDense && (axis.size == 1 || axis.from == axis.to);
        }
        if (isDense) {
            m_source->read(offset, {out, static_cast<std::size_t>(reach)});
        } else if (reach <= 64 * cheapGapBytes && box.front().from - box.front().to <= cheapGapBytes) {
            const auto bytes = std::make_unique_for_overwrite<std::byte[]>(reach);
            m_source->read(offset, {bytes.get(), static_cast<std::size_t>(reach)});
            copyBox(box, m_width, bytes.get(), out);
        } else if (box.size() == 2 && box[1].from == m_width && box[0].from - box[0].to > cheapGapBytes) {
            m_source->readRows({offset, static_cast<std::uint64_t>(box[0].from),
                                static_cast<std::uint64_t>(box[0].to),
                                static_cast<std::uint64_t>(box[0].size)},
                               out);
        } else {
            forEachHalf(box.front(),
                        [&](std::int64_t from, std::int64_t to) { fetch(box, offset + from, out + to); });
        }
    }

    static std::uint64_t newIdentity()
    {
        static std::atomic<std::uint64_t> last = 0;
        return ++last;
    }

    std::shared_ptr<const ByteSource> m_source;
    std::uint64_t m_start;
    std::vector<CopyAxis> m_axes;
    std::int64_t m_width;
    std::int64_t m_swapBytes;
    /// A band is a range of this axis, and the whole of those after it.
    std::size_t m_bandAxis = 0;
    /// Unlike an address, it is never used again.
    std::uint64_t m_identity = newIdentity();
};

/// How many elements lie from the first to the furthest; nothing if the source does not have them all.
std::optional<std::int64_t> reachOfView(const StoredTensor& view, const Shape& strides)
{
    if (view.offset > view.source->size())
        return std::nullopt;
    const auto room =
        static_cast<std::int64_t>((view.source->size() - view.offset) / (dtypeBits(view.dtype) / 8));
    std::int64_t reach = 1;
    for (std::size_t i = 0; i < strides.size(); ++i) {
        const std::int64_t steps = view.shape[i] - 1;
        if (steps > 0 && (strides[i] < 0 || strides[i] > (room - reach) / steps))
            return std::nullopt;
        reach += steps * strides[i];
    }
    return reach <= room ? std::optional(reach) : std::nullopt;
}

} // namespace

Shape rowMajorStrides(const Shape& shape)
{
    const Shape strides = columnMajorStrides({shape.rbegin(), shape.rend()});
    return {strides.rbegin(), strides.rend()};
}

Shape columnMajorStrides(const Shape& shape)
{
    QUANTLOUPE_ASSERT(checkedElementCount(shape).has_value());
    Shape strides;
    std::int64_t stride = 1;
    for (const std::int64_t size : shape)
        strides.push_back(std::exchange(stride, stride * size));
    return strides;
}

StoredTensor asRowMajor(StoredTensor view, const Shape& strides, std::endian order)
{
    QUANTLOUPE_ASSERT(dtypeBits(view.dtype) % 8 == 0);
    const auto refusal = [&](const std::string& cause) {
        return inputError("{} is damaged: tensor \"{}\" of shape {} and strides {} {}.", view.source->name(),
                          excerpt(view.name), excerpt(shapeText(view.shape)), excerpt(shapeText(strides)),
                          cause);
    };
    const std::optional<std::int64_t> elements = checkedElementCount(view.shape);
    if (!elements || view.shape.size() > maxRank || strides.size() != view.shape.size())
        throw refusal("cannot be");
    if (*elements == 0) {
        view.offset = 0;
        return view;
    }
    const std::optional<std::int64_t> reach = reachOfView(view, strides);
    if (!reach)
        throw refusal("reaches outside its data");
    if (*elements > std::max(*reach, maxExpandedElements)) {
        throw readObstacle("Tensor \"{}\" in {} repeats its data past the limit of {}.", excerpt(view.name),
                           view.source->name(), countText(maxExpandedElements, "element"));
    }

    // Axes of size 1 say nothing, and neighbours that continue each other are one axis.
    const std::int64_t width = dtypeBits(view.dtype) / 8;
    const Shape rowStrides = rowMajorStrides(view.shape);
    std::vector<CopyAxis> axes;
    for (std::size_t i = 0; i < strides.size(); ++i) {
        if (view.shape[i] == 1)
            continue;
        CopyAxis axis{view.shape[i], strides[i] * width, rowStrides[i] * width};
        if (!axes.empty() && axes.back().from == axis.from * axis.size) {
            axis.size *= axes.back().size;
            axes.pop_back();
        }
        axes.push_back(axis);
    }
    if (axes.empty())
        axes.push_back({1, width, width});

    const std::int64_t numberBytes = view.dtype == DType::C64 ? width / 2 : width;
    const std::int64_t swapBytes = order == std::endian::big ? numberBytes : 1;
    if (axes.size() > 1 || axes.front().from != width || swapBytes > 1) {
        view.source = std::make_shared<StridedSource>(view, std::move(axes), swapBytes);
        view.offset = 0;
    }
    return view;
}

} // namespace quantloupe
