#include "core/scheduling/host_encoding.h"

#include "core/base/assertion.h"
#include "core/compute/pair_kernels.h"
#include "core/formats/block_codec.h"
#include "core/formats/dtype_traits.h"
#include "core/layouts/gguf_blocks.h"

#include <algorithm>
#include <functional>

namespace quantloupe {
namespace {

/// A strip's values, decoded values and blocks stay in the second-level cache.
constexpr std::int64_t blockStripElements = std::int64_t{1} << 15;

/// Block codecs always are. Integers with a search of scales in each row are, if there is feedback for them.
bool isEncodedOnHost(const Panel& panel, const Tiling& tiling)
{
    const bool takesFeedback = tiling.recipe.coding == Coding::Integer && tiling.recipe.searches &&
                               tiling.tile.rows == 1 && !tiling.tileIsOuter;
    return tiling.blocks != nullptr || (takesFeedback && panel.feedback.values != nullptr);
}

double weightedNoiseOfRow(const float* values, const float* decoded, const float* weights, std::int64_t count)
{
    double sum = 0;
    for (std::int64_t at = 0; at < count; ++at) {
        const double error = static_cast<double>(decoded[at]) - values[at];
        sum += isFinite(values[at]) && isFinite(decoded[at]) ? error * error * weights[at] : 0;
    }
    return sum;
}

/// Does one QuantizeTask on the host, a few rows at a time. For integers, the task holds their scales
/// already.
class PanelEncoder {
public:
    explicit PanelEncoder(const Backend& backend) : m_meter(backend) {}

    void run(const QuantizeTask& task)
    {
        const Extent extent = task.panel.extent;
        QUANTLOUPE_ASSERT(extent.area() > 0 &&
                          (task.tiling.blocks == nullptr || extent.cols % task.tiling.blocks->elements == 0));
        const Extent step{std::max<std::int64_t>(blockStripElements / extent.cols, 1), extent.cols};
        ValueStats values;
        ErrorStats errors;
        for (std::int64_t index = 0; index < extent.inTiles(step).area(); ++index) {
            const Rect strip = Rect::whole(extent).piece(step, index);
            encode(task, strip);
            if (task.tiling.blocks != nullptr)
                giveBlocks(task, strip);
            giveTileErrors(task, strip);
            if (task.values != nullptr || task.errors != nullptr)
                addSums(task.panel, strip, values, errors);
        }
        if (task.values != nullptr)
            *task.values = values;
        if (task.errors != nullptr)
            *task.errors = errors;
    }

private:
    void encode(const QuantizeTask& task, const Rect& strip)
    {
        const Panel& panel = task.panel;
        const BlockCodec* codec = task.tiling.blocks;
        const std::int64_t rowBytes = codec != nullptr ? strip.cols / codec->elements * codec->bytes : 0;
        m_costs.clear();
        m_values.resize(strip.area() + panelAlignment);
        m_decoded.resize(strip.area());
        m_finite.resize(strip.cols);
        m_blocks.resize(strip.rows * rowBytes);
        m_meter.cpuKernels().codec.widen(panel.dtype,
                                         panel.data + byteCount(panel.dtype, strip.row * strip.cols),
                                         strip.area(), m_values.data());
        for (std::int64_t row = 0; row < strip.rows; ++row) {
            std::ranges::transform(std::span(m_values).subspan(row * strip.cols, strip.cols),
                                   m_finite.begin(),
                                   [](float value) { return isFinite(value) ? value : 0.0F; });
            BlockRow blocks{m_finite.data(), panel.colWeights, strip.cols, m_blocks.data() + (row * rowBytes),
                            &m_decoded[row * strip.cols]};
            // F16, the last fallback, has no codes to choose.
            if (codec != nullptr && (panel.feedback.values == nullptr || codec->elements == 1)) {
                codec->encode(blocks);
                continue;
            }
            FeedbackRow feedback(panel.feedback, m_finite);
            blocks.values = feedback.targets();
            blocks.onRounded = [&feedback](std::int64_t col, float decoded) {
                feedback.settle(col, decoded);
            };
            if (codec != nullptr)
                codec->encode(blocks);
            else
                roundIntegers(task, strip.row + row, blocks);
            m_costs.push_back(feedback.cost());
        }
    }

    static void roundIntegers(const QuantizeTask& task, std::int64_t row, const BlockRow& values)
    {
        const std::int64_t run = task.tiling.tile.cols;
        const TileScale* scales = &task.scales[row * ceilDiv(values.count, run)];
        for (std::int64_t col = 0; col < values.count; ++col) {
            const TileScale& scale = scales[col / run];
            const std::uint8_t code = encodeValue(task.tiling.recipe, scale, values.values[col]);
            if (!task.codes.empty())
                task.codes[(row * values.count) + col] = code;
            values.decoded[col] = decodeValue(task.tiling.recipe, scale, code);
            values.onRounded(col, values.decoded[col]);
        }
    }

    /// The blocks, and what they hold.
    void giveBlocks(const QuantizeTask& task, const Rect& strip)
    {
        const BlockCodec& codec = *task.tiling.blocks;
        const std::int64_t first = strip.row * strip.cols;
        if (!task.blocks.empty())
            std::ranges::copy(m_blocks, &task.blocks[first / codec.elements * codec.bytes]);
        if (!task.decoded.empty())
            std::ranges::copy(m_decoded, &task.decoded[first]);

        const GgufCodec* reader = findGgufCodec(codec.type); // Null for F16, which has no codes or scales.
        const std::int64_t blocks = strip.area() / codec.elements;
        if (!task.codes.empty() && reader != nullptr)
            reader->codes(m_blocks.data(), blocks, &task.codes[first]);
        if (task.scales.empty())
            return;
        const Rect tiles = strip.inTiles(task.tiling.tile);
        m_scales.assign(tiles.area(), 1);
        if (reader != nullptr)
            reader->scales(m_blocks.data(), blocks, m_scales.data());
        std::ranges::transform(m_scales, &task.scales[tiles.row * tiles.cols],
                               [](float scale) { return TileScale{.scale = scale}; });
    }

    void giveTileErrors(const QuantizeTask& task, const Rect& strip) const
    {
        if (task.tileErrors.empty())
            return;
        const std::int64_t run = task.tiling.tile.cols;
        TileError* tile = &task.tileErrors[strip.row * ceilDiv(strip.cols, run)];
        for (std::int64_t row = 0, at = 0; row < strip.rows; ++row) {
            for (std::int64_t col = 0; col < strip.cols; col += run, ++tile) {
                *tile = {};
                for (const std::int64_t end = at + std::min(run, strip.cols - col); at < end; ++at) {
                    if (!isFinite(m_values[at]) || !isFinite(m_decoded[at]))
                        continue;
                    const double value = m_values[at];
                    tile->signal += value * value;
                    tile->noise += (m_decoded[at] - value) * (m_decoded[at] - value);
                }
            }
        }
    }

    void addSums(const Panel& panel, const Rect& strip, ValueStats& values, ErrorStats& errors) const
    {
        const Panel widened{std::as_bytes(std::span(m_values)).data(), DType::F32, strip.extent()};
        auto [ownValues, ownErrors] = m_meter.measure(widened, m_decoded.data());
        if (panel.colWeights != nullptr) {
            double noise = 0;
            for (std::int64_t row = 0; row < strip.rows; ++row) {
                // With feedback, errors cancel in the output, which their squares alone would not show.
                const double cost = m_costs.empty() ? weightedNoiseOfRow(&m_values[row * strip.cols],
                                                                         &m_decoded[row * strip.cols],
                                                                         panel.colWeights, strip.cols)
                                                    : m_costs[row];
                noise += panel.rowWeights[strip.row + row] * cost;
            }
            ownErrors.weightedNoise = noise;
        }
        values.merge(ownValues);
        errors.merge(ownErrors);
    }

    PairMeter m_meter;
    std::vector<float> m_values;
    std::vector<float> m_finite; ///< One row, with 0 for NaN and infinity.
    std::vector<float> m_decoded;
    std::vector<double> m_costs; ///< Of each row of the strip, if it was rounded with feedback.
    std::vector<float> m_scales;
    std::vector<std::byte> m_blocks;
};

class HostEncodingWorker final : public Worker {
public:
    explicit HostEncodingWorker(const Backend& backend) : m_backend(backend), m_device(backend.createWorker())
    {
    }

    std::span<std::byte> stage(std::size_t bytes) override { return m_device->stage(bytes); }
    void dequantize(std::span<const DequantizeTask> tasks) override { m_device->dequantize(tasks); }
    std::optional<double> deviceSeconds() const override { return m_device->deviceSeconds(); }

    void measure(std::span<const MeasureTask> tasks) override
    {
        const auto needsHost = [](const MeasureTask& task) {
            return std::ranges::any_of(task.tilings, std::bind_front(isEncodedOnHost, task.panel));
        };
        if (std::ranges::none_of(tasks, needsHost)) {
            m_device->measure(tasks);
            return;
        }
        for (const MeasureTask& task : tasks)
            measureMixed(task);
    }

    void quantize(std::span<const QuantizeTask> tasks) override
    {
        std::vector<QuantizeTask> others;
        for (const QuantizeTask& task : tasks) {
            if (isEncodedOnHost(task.panel, task.tiling))
                encode(task);
            else
                others.push_back(task);
        }
        if (!others.empty())
            m_device->quantize(others);
    }

private:
    void measureMixed(const MeasureTask& task)
    {
        std::vector<Tiling> others;
        std::ranges::remove_copy_if(task.tilings, std::back_inserter(others),
                                    std::bind_front(isEncodedOnHost, task.panel));
        std::vector<ErrorStats> otherErrors(others.size());
        const MeasureTask rest{task.panel, others, task.values, otherErrors};
        m_device->measure({&rest, 1});
        auto next = otherErrors.begin();
        for (std::size_t index = 0; index < task.tilings.size(); ++index) {
            if (isEncodedOnHost(task.panel, task.tilings[index]))
                encode({.panel = task.panel, .tiling = task.tilings[index], .errors = &task.errors[index]});
            else
                task.errors[index] = *next++;
        }
    }

    void encode(QuantizeTask task)
    {
        std::vector<TileScale> ownScales;
        if (task.tiling.blocks == nullptr) {
            ownScales.resize(task.scales.empty() ? task.panel.extent.inTiles(task.tiling.tile).area() : 0);
            task.scales = task.scales.empty() ? std::span(ownScales) : task.scales;
            const QuantizeTask search{task.panel, task.tiling, task.scales};
            m_device->quantize({&search, 1});
        }
        if (!m_encoder)
            m_encoder.emplace(m_backend);
        m_encoder->run(task);
    }

    const Backend& m_backend;
    std::unique_ptr<Worker> m_device;
    std::optional<PanelEncoder> m_encoder;
};

} // namespace

std::unique_ptr<Worker> workerWithHostEncoding(const Backend& backend)
{
    return std::make_unique<HostEncodingWorker>(backend);
}

} // namespace quantloupe
