#include "core/analysis/tensor_key.h"
#include "core/base/text.h"
#include "core/checks/values/spot_text.h"

namespace quantloupe {
namespace {

/// What is added to attention scores holds -infinity by design. SAM's `mask_decoder` and BERT-like
/// `mask_token`s are learned.
bool isAttentionMask(const TensorInfo& tensor)
{
    const std::string name = lowercase(tensor.name);
    const std::string_view leaf = std::string_view(name).substr(name.find_last_of("./") + 1);
    if (contains(leaf, "mask"))
        return !contains(leaf, "token") && !contains(leaf, "emb") && !contains(leaf, "weight");
    return (leaf == "bias" && tensor.shape.size() > 1 &&
            (contains(name, "attn") || contains(name, "attention"))) ||
           isAmong(leaf, {"attn_bias", "attention_bias", "causal_bias"});
}

/// An observer's `min_val`, a clipped layer's `input_max` and a trainer's `best_loss` start at infinity.
bool isBound(const TensorInfo& tensor)
{
    const std::string_view leaf = std::string_view(tensor.name).substr(tensor.name.find_last_of("./") + 1);
    return tensor.shape.size() < 2 &&
           std::ranges::any_of(
               wordsOfTensorName(leaf),
               [](const std::string& word) { return isAmong(word, {"min", "max", "best"}); });
}

} // namespace

void findNonfiniteWeights(const Checkpoint&, std::span<const TensorScan> scans,
                          std::vector<Finding>& findings)
{
    for (const TensorScan& scan : scans) {
        const Spots& values = scan.nonfiniteElements;
        const TensorInfo& info = scan.tensor->info();
        if (values.count == 0 || info.quantized || isAttentionMask(info) ||
            (scan.infiniteElements == values.count && isBound(info))) {
            continue;
        }
        const Rect& place = values.first.front().place;
        const std::string found = countText(values.count, fmt::format("{} value", nonfiniteKind(scan)));
        findings.push_back({"nonfinite-weight", Severity::Error, info.name,
                            fmt::format("{} has {}, {}at {}{}.", info.name, found,
                                        values.count > 1 ? "the first " : "", elementIndexText(info, place),
                                        info.matrices() > 1 ? ", in " + expertsText(values.matrices) : ""),
                            "finite values", found, placeInView(info, place)});
    }
}

} // namespace quantloupe
