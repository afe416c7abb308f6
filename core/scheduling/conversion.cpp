#include "core/scheduling/conversion.h"

#include "core/base/assertion.h"
#include "core/base/transpose.h"
#include "core/formats/dtype_traits.h"

namespace quantloupe {
namespace {

/// With its output it stays in a second-level cache. A multiple of 8, so 4- and 6-bit types end on a byte.
constexpr std::int64_t stretchElements = std::int64_t{1} << 18;

/// A transposed stretch is a band of stored columns, which costs a read for each row however narrow it is.
constexpr std::int64_t transposedStretchElements = std::int64_t{1} << 21;

/// Elements that follow one another in the output: whole rows, or part of one.
struct Stretch {
    std::size_t conversion = 0;
    Rect rect;
    std::int64_t first = 0;
};

bool isCopy(const Conversion& conversion)
{
    const StoredTensor* stored = conversion.tensor->plain();
    return stored != nullptr && stored->dtype == conversion.dtype && !conversion.transposed;
}

std::optional<DType> deviceCodeType(const Tensor& tensor)
{
    return tensor.planes() != nullptr ? tensor.planes()->scaledFp8Type() : std::nullopt;
}

std::size_t alignedBytes(DType dtype, std::int64_t elements)
{
    return roundUp(static_cast<std::int64_t>(byteCount(dtype, elements)), panelAlignment);
}

/// Converts a batch of stretches in one worker's stage.
class BatchConverter {
public:
    BatchConverter(std::span<const Conversion> conversions, ThreadState& thread)
        : m_conversions(conversions), m_thread(thread)
    {
    }

    void run(std::span<const Stretch> stretches, const ConvertedBytes& sink)
    {
        // Inputs first and outputs after them, so that a device copies each kind in one go.
        std::size_t inputBytes = 0;
        std::size_t outputBytes = 0;
        for (const Stretch& stretch : stretches) {
            inputBytes += inputBytesOf(stretch);
            outputBytes += alignedBytes(m_conversions[stretch.conversion].dtype, stretch.rect.area());
        }
        std::byte* input = m_thread.worker->stage(inputBytes + outputBytes).data();
        std::byte* output = input + inputBytes;

        std::vector<std::span<std::byte>> outputs;
        for (const Stretch& stretch : stretches) {
            const DType dtype = m_conversions[stretch.conversion].dtype;
            outputs.emplace_back(output, byteCount(dtype, stretch.rect.area()));
            convert(stretch, input, outputs.back());
            input += inputBytesOf(stretch);
            output += alignedBytes(dtype, stretch.rect.area());
        }
        m_thread.worker->dequantize(m_tasks);
        for (std::size_t i = 0; i < stretches.size(); ++i) {
            const Stretch& stretch = stretches[i];
            sink(stretch.conversion, byteCount(m_conversions[stretch.conversion].dtype, stretch.first),
                 outputs[i]);
        }
    }

private:
    std::size_t inputBytesOf(const Stretch& stretch) const
    {
        const Conversion& conversion = m_conversions[stretch.conversion];
        if (isCopy(conversion) || conversion.transposed)
            return 0;
        return alignedBytes(deviceCodeType(*conversion.tensor).value_or(DType::F32), stretch.rect.area());
    }

    void convert(const Stretch& stretch, std::byte* input, std::span<std::byte> output)
    {
        const Conversion& conversion = m_conversions[stretch.conversion];
        const Tensor& tensor = *conversion.tensor;
        const Rect& rect = stretch.rect;
        if (isCopy(conversion)) {
            tensor.plain()->read(byteCount(conversion.dtype, stretch.first), output);
        } else if (conversion.transposed) {
            convertTransposed(conversion, rect, output.data());
        } else if (const std::optional<DType> codeType = deviceCodeType(tensor)) {
            const Extent tile = tensor.planes()->tile();
            std::vector<float>& scales = m_scales.emplace_back(rect.inTiles(tile).area());
            tensor.planes()->readScales(rect.inTiles(tile), scales.data());
            tensor.planes()->readCodes(rect, reinterpret_cast<std::uint8_t*>(input));
            m_tasks.push_back({input,
                               *codeType,
                               rect.extent(),
                               tile,
                               {rect.row % tile.rows, rect.col % tile.cols},
                               scales,
                               conversion.dtype,
                               output.data()});
        } else {
            auto* values = reinterpret_cast<float*>(input);
            tensor.decode(rect, values, m_thread.decoding);
            m_thread.decoding.codec->narrow(values, rect.area(), conversion.dtype, output.data());
        }
    }

    void convertTransposed(const Conversion& conversion, const Rect& rect, std::byte* output)
    {
        // Sides that were powers of two would put a column's cache lines in one set.
        const Extent step{480, 240};
        std::vector<float> stored(step.clippedTo(rect.extent()).area());
        std::vector<float> swapped(stored.size());
        for (std::int64_t index = 0; index < rect.extent().inTiles(step).area(); ++index) {
            const Rect piece = rect.piece(step, index);
            conversion.tensor->decode(piece.transposed(), stored.data(), m_thread.decoding);
            transposeInto(stored.data(), piece.extent().transposed(), swapped.data());
            for (std::int64_t row = 0; row < piece.rows; ++row) {
                const std::int64_t first = ((piece.row - rect.row + row) * rect.cols) + piece.col - rect.col;
                m_thread.decoding.codec->narrow(&swapped[row * piece.cols], piece.cols, conversion.dtype,
                                                output + byteCount(conversion.dtype, first));
            }
        }
    }

    std::span<const Conversion> m_conversions;
    ThreadState& m_thread;
    std::vector<DequantizeTask> m_tasks;
    std::vector<std::vector<float>> m_scales;
};

/// Calls visit(stretch) for stretches that cover a conversion.
template <typename Visit>
void forEachStretch(const Conversion& conversion, std::size_t index, const Visit& visit)
{
    const TensorInfo& info = conversion.tensor->info();
    if (info.elements() == 0)
        return;
    const Extent stored = isCopy(conversion) ? Extent{1, info.elements()} : info.storedExtent();
    const Extent matrix = conversion.transposed ? stored.transposed() : stored;
    const std::int64_t elements = conversion.transposed ? transposedStretchElements : stretchElements;
    const Extent step{std::max<std::int64_t>(elements / matrix.cols, 1), elements};
    for (std::int64_t at = 0; at < info.elements() / matrix.area(); ++at) {
        for (std::int64_t piece = 0; piece < matrix.inTiles(step).area(); ++piece) {
            const Rect rect = Rect::whole(matrix, at).piece(step, piece);
            visit(Stretch{index, rect, (at * matrix.area()) + (rect.row * matrix.cols) + rect.col});
        }
    }
}

} // namespace

std::uint64_t conversionCost(std::span<const Conversion> conversions)
{
    std::uint64_t elements = 0;
    for (const Conversion& conversion : conversions)
        elements += conversion.tensor->info().elements();
    return elements;
}

void convertTensors(std::span<const Conversion> conversions, Scheduler& scheduler, const ConvertedBytes& sink)
{
    std::vector<Stretch> wave;
    std::vector<std::int64_t> sizes;
    std::int64_t elements = 0;
    const auto flush = [&] {
        scheduler.run(sizes, [&](std::size_t begin, std::size_t end, ThreadState& thread) {
            BatchConverter(conversions, thread).run(std::span(wave).subspan(begin, end - begin), sink);
        });
        wave.clear();
        sizes.clear();
        elements = 0;
    };
    for (std::size_t index = 0; index < conversions.size(); ++index) {
        QUANTLOUPE_ASSERT(isCopy(conversions[index]) || isComputeType(conversions[index].dtype));
        forEachStretch(conversions[index], index, [&](const Stretch& stretch) {
            wave.push_back(stretch);
            elements += sizes.emplace_back(stretch.rect.area());
            if (scheduler.isFullWave(wave.size(), elements))
                flush();
        });
    }
    flush();
}

std::vector<std::byte> convertedBytes(const Conversion& conversion, const Execution& execution)
{
    std::vector<std::byte> all(byteCount(conversion.dtype, conversion.tensor->info().elements()));
    Scheduler scheduler(execution, conversionCost({&conversion, 1}));
    convertTensors({&conversion, 1}, scheduler,
                   [&](std::size_t, std::uint64_t offset, std::span<const std::byte> bytes) {
                       std::ranges::copy(bytes, &all[offset]);
                   });
    return all;
}

} // namespace quantloupe
