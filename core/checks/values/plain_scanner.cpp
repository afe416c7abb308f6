// Unquantized arrays. The largest magnitude of a strip tells whether it needs a closer look.

#include "core/checks/values/scanner.h"
#include "core/formats/dtype_traits.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace quantloupe {
namespace {

/// Four significant bits, and a multiple of the least subnormal. The range is not looked at.
bool isOnE4m3Grid(float value)
{
    const float steps = std::min(std::abs(value), 1.0F) * 512;
    return (std::bit_cast<std::uint32_t>(value) & 0xF'FFFF) == 0 &&
           steps == static_cast<float>(static_cast<int>(steps));
}

/// Norms, biases and convolutions with a folded batch norm may rightly have runs of large values.
bool hasEvenValues(const TensorInfo& info)
{
    const TensorKind kind = info.role.kind;
    return (kind == TensorKind::Linear || kind == TensorKind::Experts || kind == TensorKind::Embedding ||
            kind == TensorKind::Head) &&
           (info.role.isLearned || info.role.isBareProjection);
}

/// No smaller weight counts as absurd, so most strips need no second look.
constexpr float leastAbsurdWeight = 16;

/// Adds each run in which several values are far above the usual ones. Trained weights have such outliers
/// only one at a time.
void findAbsurdRuns(const Rect& strip, std::span<const float> values, float limit, TensorScan& found)
{
    constexpr std::int64_t widestGap = 16;
    constexpr std::int64_t fewestInRun = 3;
    for (std::int64_t first = 0; first < std::ssize(values); ++first) {
        if (std::abs(values[first]) <= limit)
            continue;
        const std::int64_t rowEnd = ((first / strip.cols) + 1) * strip.cols;
        std::int64_t last = first;
        std::int64_t count = 0;
        float peak = 0;
        for (std::int64_t at = first; at < std::min(last + widestGap + 1, rowEnd); ++at) {
            if (std::abs(values[at]) > limit) {
                last = at;
                ++count;
                peak = std::max(peak, std::abs(values[at]));
            }
        }
        if (count >= fewestInRun) {
            Rect place = strip.piece({1, 1}, first);
            place.cols = last - first + 1;
            found.absurdRuns.add({.place = place, .value = peak});
        }
        first = last;
    }
}

class PlainScanner final : public Scanner {
public:
    explicit PlainScanner(const Tensor& tensor)
        : m_stored(*tensor.plain()), m_matrix(tensor.info().storedExtent()),
          m_hasEvenValues(hasEvenValues(tensor.info()))
    {
    }

    Extent tile() const override { return {1, 1}; }

    void scan(const Rect& piece, const ScanTools& tools, TensorScan& found) const override
    {
        const DType dtype = m_stored.dtype;
        forEachStrip(piece, dtypeBits(dtype) / 8, [&](const Rect& strip) {
            std::byte* bytes = tools.worker.stage(byteCount(dtype, strip.area())).data();
            m_stored.readRect(m_matrix, strip, bytes);
            if (isComputeType(dtype))
                scanComputeType(strip, bytes, tools, found);
            else if (dtype == DType::F64)
                scanDoubles(strip, bytes, found);
            else if (isFloat(dtype))
                scanWidened(strip, bytes, tools, found);
            else
                found.hasValue = true; // Integers are indices and counts, which may well be 0.
        });
    }

private:
    void scanComputeType(const Rect& strip, const std::byte* bytes, const ScanTools& tools,
                         TensorScan& found) const
    {
        const std::uint32_t bits = tools.kernels.peakBits(dtypeBits(m_stored.dtype), bytes, strip.area());
        float peak = 0;
        widenScalar(m_stored.dtype, reinterpret_cast<const std::byte*>(&bits), 1, &peak);
        if (!std::isfinite(peak)) {
            scanWidened(strip, bytes, tools, found);
        } else if (bits != 0) {
            found.hasValue = true;
            found.largest = std::max(found.largest, peak);
            found.leavesE4m3Grid =
                found.leavesE4m3Grid || leavesGrid(bytes, strip.area(), *tools.decoding.codec);
            if (m_hasEvenValues && peak > leastAbsurdWeight)
                scanForRuns(strip, bytes, peak, tools, found);
        }
    }

    void scanForRuns(const Rect& strip, const std::byte* bytes, float peak, const ScanTools& tools,
                     TensorScan& found) const
    {
        // An odd step keeps the sample out of a single column.
        const std::int64_t step = (strip.area() / 128) | 1;
        std::vector<float> sample;
        for (std::int64_t at = 0; at < strip.area(); at += step) {
            widenScalar(m_stored.dtype, bytes + byteCount(m_stored.dtype, at), 1, &sample.emplace_back());
            sample.back() = std::abs(sample.back());
        }
        const auto usual = sample.begin() + (3 * std::ssize(sample) / 4);
        std::ranges::nth_element(sample, usual);
        const float limit = std::max(leastAbsurdWeight, 1000 * *usual);
        // Among zeros, as in a sparse matrix, nothing tells what is usual.
        if (*usual == 0 || peak <= limit)
            return;
        std::vector<float>& values = tools.decoding.floats;
        values.resize(strip.area());
        tools.decoding.codec->widen(m_stored.dtype, bytes, values.size(), values.data());
        findAbsurdRuns(strip, values, limit, found);
    }

    bool leavesGrid(const std::byte* bytes, std::int64_t count, const HostCodec& codec) const
    {
        std::array<float, 256> values{};
        for (std::int64_t first = 0; first < count; first += std::ssize(values)) {
            const std::int64_t length = std::min(std::ssize(values), count - first);
            codec.widen(m_stored.dtype, bytes + byteCount(m_stored.dtype, first), length, values.data());
            if (!std::all_of(values.begin(), values.begin() + length, isOnE4m3Grid))
                return true;
        }
        return false;
    }

    void scanWidened(const Rect& strip, const std::byte* bytes, const ScanTools& tools,
                     TensorScan& found) const
    {
        std::vector<float>& values = tools.decoding.floats;
        values.resize(strip.area());
        tools.decoding.codec->widen(m_stored.dtype, bytes, values.size(), values.data());
        for (std::int64_t offset = 0; offset < strip.area(); ++offset) {
            if (!std::isfinite(values[offset]))
                addNonfiniteElement(strip, offset, values[offset], found);
        }
        found.hasValue = found.leavesE4m3Grid = true;
    }

    /// As floats, large ones would pass for infinite and small ones for 0.
    static void scanDoubles(const Rect& strip, const std::byte* bytes, TensorScan& found)
    {
        for (std::int64_t offset = 0; offset < strip.area(); ++offset) {
            double value = 0;
            std::memcpy(&value, bytes + (offset * sizeof value), sizeof value);
            found.hasValue = found.hasValue || value != 0;
            if (!std::isfinite(value))
                addNonfiniteElement(strip, offset, static_cast<float>(value), found);
        }
    }

    const StoredTensor& m_stored;
    Extent m_matrix;
    bool m_hasEvenValues;
};

} // namespace

std::unique_ptr<const Scanner> plainScanner(const Tensor& tensor)
{
    return std::make_unique<PlainScanner>(tensor);
}

} // namespace quantloupe
