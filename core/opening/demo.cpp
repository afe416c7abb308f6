#include "core/opening/demo.h"

#include "core/base/text.h"
#include "core/formats/codec.h"
#include "core/opening/demo_faults.h"
#include "core/opening/demo_tokenizer.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cstring>

namespace quantloupe {
namespace {

// The sizes are small, so that the model runs in seconds. Rows are whole blocks of every scheme.
constexpr int demoLayers = 8;
constexpr std::int64_t demoHidden = 256;
constexpr std::int64_t demoKeyValue = 128;
constexpr std::int64_t demoIntermediate = 1024;
constexpr float demoDeviation = 0.02F;

/// Input channels that are `gain` times larger than the rest, in a band of rows.
struct PlantedOutlier {
    std::string_view tensor;
    Rect where;
    float gain;
};

constexpr std::array<PlantedOutlier, 10> plantedOutliers{{
    {"model.layers.1.mlp.down_proj.weight", {0, 0, 301, demoHidden, 1}, 22},
    {"model.layers.1.mlp.down_proj.weight", {0, 0, 707, demoHidden, 2}, 35},
    {"model.layers.1.mlp.down_proj.weight", {0, 156, 877, 1, 1}, 400},
    {"model.layers.0.self_attn.q_proj.weight", {0, 0, 138, demoHidden, 1}, 14},
    {"model.layers.0.self_attn.k_proj.weight", {0, 0, 138, demoKeyValue, 1}, 18},
    {"model.layers.6.self_attn.o_proj.weight", {0, 128, 18, 128, 3}, 16},
    {"model.layers.7.mlp.down_proj.weight", {0, 0, 865, demoHidden, 1}, 28},
    // These make outliers in the activations. No matrix shows them.
    {"model.layers.4.post_attention_layernorm.weight", {0, 0, 57, 1, 1}, 30},
    {"model.layers.4.post_attention_layernorm.weight", {0, 0, 190, 1, 1}, 20},
    // This layer's MLP counts for more than the others, so its outlier channels do the most harm.
    {"model.layers.1.post_attention_layernorm.weight", {0, 0, 0, 1, demoHidden}, 1.5F},
}};

/// How a tensor's values are made.
struct DemoValues {
    /// The mean of a norm's gains, or a multiple of `demoDeviation` for a matrix.
    float size = 1;
    /// For each row, the multiple of (1, -1, 1, -1, ...) that is added to it. Null for none.
    float (*lean)(std::int64_t row) = nullptr;
};

/// Every embedding leans the same way, so every hidden state does.
float leanOfEmbedding(std::int64_t /*token*/)
{
    return 0.02F;
}

/// The head leans with the hidden states for a frequent token, and against them for a rare one. So the
/// model prefers frequent tokens, though it was never trained.
float leanOfHead(std::int64_t token)
{
    return 0.004F * (8 - demoTokenRarities()[token]);
}

/// Nearly N(0, 1), from a hash (SplitMix64) of the position: the sum of its eight bytes.
float noiseAt(std::uint64_t position)
{
    std::uint64_t bits = (position + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    bits ^= bits >> 31;
    const std::uint64_t pairs = (bits & 0x00FF00FF00FF00FFU) + ((bits >> 8) & 0x00FF00FF00FF00FFU);
    const auto sum = static_cast<int>((pairs * 0x0001000100010001U) >> 48);
    const float dither = static_cast<float>(static_cast<int>(bits >> 48)) / 65536;
    return (static_cast<float>(sum - 1020) + dither - 0.5F) / 209;
}

class DemoWeights final : public ByteSource {
public:
    DemoWeights(const std::string& tensor, Extent extent, DemoValues values, std::uint64_t seed)
        : ByteSource("the demo", 2 * extent.area()), m_extent(extent), m_values(values), m_seed(seed << 32)
    {
        for (const PlantedOutlier& outlier : plantedOutliers) {
            if (outlier.tensor == tensor)
                m_outliers.push_back(outlier);
        }
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const auto rowBytes = static_cast<std::uint64_t>(2 * m_extent.cols);
        std::vector<std::uint16_t> codes(m_extent.cols);
        while (!out.empty()) {
            fillRow(static_cast<std::int64_t>(offset / rowBytes), codes);
            const auto rest = std::as_bytes(std::span(codes)).subspan(offset % rowBytes);
            const std::size_t count = std::min(rest.size(), out.size());
            std::memcpy(out.data(), rest.data(), count);
            offset += count;
            out = out.subspan(count);
        }
    }

    void fillRow(std::int64_t row, std::span<std::uint16_t> codes) const
    {
        const bool isNorm = m_extent.rows == 1;
        // Trained rows differ in size, and so do attention heads.
        const float size =
            1 + (0.1F * noiseAt(~(m_seed + row))) + (0.1F * noiseAt(~m_seed - 99999 - (row / 64)));
        const float lean = m_values.lean != nullptr ? m_values.lean(row) : 0;
        for (std::int64_t col = 0; col < m_extent.cols; ++col) {
            const float noise = noiseAt(m_seed + (row * m_extent.cols) + col);
            const float value = m_values.size * (isNorm ? 1 + (0.1F * noise) : demoDeviation * size * noise);
            codes[col] = encodeBf16(value + (col % 2 == 0 ? lean : -lean));
        }
        for (const auto& [tensor, where, gain] : m_outliers) {
            const bool isLoneWeight = !isNorm && where.area() == 1;
            for (std::int64_t col = where.col;
                 row >= where.row && row < where.endRow() && col < where.endCol(); ++col)
                codes[col] = encodeBf16(gain * (isLoneWeight ? demoDeviation : decodeBf16(codes[col])));
        }
    }

    Extent m_extent;
    DemoValues m_values;
    std::uint64_t m_seed;
    std::vector<PlantedOutlier> m_outliers;
};

ContainerContents demoContents()
{
    ContainerContents demo{.metadata = {{"synthetic", "generated by quantloupe; not a trained model"}}};
    const auto add = [&](const std::string& module, const Shape& shape, DemoValues values = {}) {
        const std::string name = module + ".weight";
        const Extent extent{shape.size() == 2 ? shape.front() : 1, shape.back()};
        demo.tensors.push_back({name, DType::BF16, shape,
                                std::make_shared<DemoWeights>(name, extent, values, demo.tensors.size())});
    };
    // With these sizes attention is not flat, and each layer changes the hidden state only a little.
    add("model.embed_tokens", {demoVocabularySize, demoHidden}, {2, &leanOfEmbedding});
    for (int index = 0; index < demoLayers; ++index) {
        const std::string layer = fmt::format("model.layers.{}.", index);
        add(layer + "input_layernorm", {demoHidden});
        add(layer + "self_attn.q_proj", {demoHidden, demoHidden}, {3});
        add(layer + "self_attn.k_proj", {demoKeyValue, demoHidden}, {3});
        add(layer + "self_attn.v_proj", {demoKeyValue, demoHidden}, {0.5F});
        add(layer + "self_attn.o_proj", {demoHidden, demoHidden}, {0.5F});
        add(layer + "post_attention_layernorm", {demoHidden}, {0.5F});
        add(layer + "mlp.gate_proj", {demoIntermediate, demoHidden});
        add(layer + "mlp.up_proj", {demoIntermediate, demoHidden});
        add(layer + "mlp.down_proj", {demoHidden, demoIntermediate});
    }
    add("model.norm", {demoHidden}, {3});
    add("lm_head", {demoVocabularySize, demoHidden}, {1, &leanOfHead});
    return demo;
}

Config demoConfig()
{
    constexpr std::int64_t headSize = 64;
    return {{"architectures", {"LlamaForCausalLM"}},
            {"model_type", "llama"},
            {"torch_dtype", "bfloat16"},
            {"hidden_size", demoHidden},
            {"intermediate_size", demoIntermediate},
            {"num_hidden_layers", demoLayers},
            {"num_attention_heads", demoHidden / headSize},
            {"num_key_value_heads", demoKeyValue / headSize},
            {"head_dim", headSize},
            {"hidden_act", "silu"},
            {"rms_norm_eps", 1e-6},
            {"rope_theta", 10000.0},
            {"max_position_embeddings", 2048},
            {"vocab_size", demoVocabularySize},
            {"bos_token_id", demoEndOfText},
            {"eos_token_id", demoEndOfText},
            {"tie_word_embeddings", false}};
}

Config faultyDemoConfig()
{
    Config config = demoConfig();
    // The last layer was meant, but layers count from 0.
    const std::string pastTheEnd = fmt::format("model.layers.{}.mlp.down_proj", demoLayers);
    const auto side = static_cast<std::uint64_t>(demoFp8Block.rows);
    config["quantization_config"] = {{"quant_method", "fp8"},
                                     {"fmt", "e4m3"},
                                     {"activation_scheme", "dynamic"},
                                     {"weight_block_size", {side, side}},
                                     {"modules_to_not_convert", Config::array({"lm_head", pastTheEnd})}};
    return config;
}

} // namespace

std::optional<Demo> findDemo(const std::string& name)
{
    const std::string lower = lowercase(name);
    std::error_code ignored;
    if (!isAmong(lower, {"demo", "demo-faulty"}) || fs::exists(name, ignored))
        return std::nullopt;
    const bool isSound = lower == "demo";
    return Demo{lower + " (synthetic)", isSound ? demoContents() : faultyCopyOf(demoContents()),
                std::make_shared<Config>(isSound ? demoConfig() : faultyDemoConfig())};
}

} // namespace quantloupe
