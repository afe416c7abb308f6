#include "core/model/model_sizes.h"

#include "core/base/parse_integer.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Far above any model's, and small enough that sums of products cannot overflow.
constexpr std::int64_t largestModelSize = std::int64_t{1} << 24;

std::int64_t usableSize(std::int64_t size)
{
    return size > 0 && size <= largestModelSize ? size : 0;
}

} // namespace

ModelSizes ModelSizes::ofConfig(const Config& config)
{
    const auto size = [&](std::initializer_list<std::string_view> keys) -> std::int64_t {
        for (const std::string_view key : keys) {
            if (const Config& value = configMember(config, key); value.is_number_integer())
                return usableSize(value.get<std::int64_t>());
        }
        return 0;
    };
    const std::int64_t sharedExperts = size({"n_shared_experts"});
    return {
        .layers = size({"num_hidden_layers", "n_layer"}),
        .hidden = size({"hidden_size", "n_embd"}),
        .vocabulary = size({"vocab_size"}),
        .feedForward = size({"intermediate_size", "n_inner"}),
        .heads = size({"num_attention_heads"}),
        .keyValueHeads = size({"num_key_value_heads"}),
        .headSize = size({"head_dim"}),
        .experts = size({"n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts"}),
        .expertFeedForward = size({"moe_intermediate_size"}),
        .sharedFeedForward = sharedExperts > 0 ? sharedExperts * size({"moe_intermediate_size"})
                                               : size({"shared_expert_intermediate_size"}),
        .queryRank = size({"q_lora_rank"}),
        .keyValueRank = size({"kv_lora_rank"}),
        .rotarySize = size({"qk_rope_head_dim"}),
        .plainKeySize = size({"qk_nope_head_dim"}),
        .valueSize = size({"v_head_dim"}),
    };
}

ModelSizes ModelSizes::ofGguf(const Metadata& metadata, const std::string& architecture)
{
    // A key may hold a list with a size for each layer, which counts as not stated.
    const auto size = [&](const char* key, std::int64_t ifAbsent = 0) {
        const auto entry = metadata.find(architecture + '.' + key);
        return entry == metadata.end() ? ifAbsent
                                       : usableSize(parseInteger<std::int32_t>(entry->second).value_or(0));
    };
    const std::int64_t width = size("embedding_length");
    const std::int64_t headCount = size("attention.head_count");
    // These defaults are llama.cpp's. It takes the size of the vocabulary from the tokenizer.
    const std::int64_t keySize = size("attention.key_length", headCount > 0 ? width / headCount : 0);
    return {
        .layers = usableSize(size("block_count") - size("nextn_predict_layers")),
        .hidden = width,
        .feedForward = size("feed_forward_length"),
        .heads = headCount,
        .keyValueHeads = size("attention.head_count_kv", headCount),
        .headSize = keySize,
        .experts = size("expert_count"),
        .expertFeedForward = size("expert_feed_forward_length"),
        .sharedFeedForward = size("expert_shared_feed_forward_length"),
    };
}

} // namespace quantloupe
