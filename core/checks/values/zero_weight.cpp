#include "core/base/text.h"
#include "core/checks/values/spot_text.h"
#include "core/layouts/assembly.h"
#include "core/results/tensor_key.h"

namespace quantloupe {
namespace {

bool isNamedAsWeight(std::string_view name)
{
    return contains(name, "weight") || contains(name, "kernel") || name.ends_with("vars/0");
}

/// Where `namesWeights`, a matrix of another name may be a buffer, such as a cache, that is saved empty.
bool isWeightMatrix(const TensorInfo& tensor, bool namesWeights)
{
    const Extent matrix = tensor.storedExtent();
    const bool isProjection = tensor.name.ends_with("proj") || tensor.name.ends_with("projection");
    return matrix.rows > 1 && matrix.cols > 1 &&
           (!namesWeights || isNamedAsWeight(tensor.name) || isProjection || tensor.quantized ||
            tensor.matrices() > 1);
}

/// What training starts at 0 and may leave there, or what is no layer's weight.
bool mayStayZero(const TensorInfo& tensor)
{
    const std::vector<std::string> words = wordsOfTensorName(tensor.name);
    const auto has = [&](std::initializer_list<std::string_view> wanted) {
        return std::ranges::any_of(words, [&](const std::string& word) { return isAmong(word, wanted); });
    };
    const bool isAdapter = contains(lowercase(tensor.name), "lora") ||
                           has({"adapter", "adapters", "lokr", "hada", "oft", "boft", "ip", "diff"});
    const bool isModulation = has({"adaln", "ada", "modulation", "mod", "norm"});
    const bool isZeroConvolution =
        has({"zero", "controlnet", "hint"}) || contains(tensor.name, "middle_block_out");
    // A feed-forward block's gate is a projection like any other.
    const bool isGate = has({"gate", "gating", "router"}) && (has({"inp"}) || !has({"proj", "ffn"}));
    const bool isBias =
        has({"bias"}) || leafName(tensor.name) == "b" || leafName(tensor.name).starts_with("b_");
    const bool isOther = has({"mask", "pos", "position", "type", "types", "optimizer", "avg", "momentum"});
    return isAdapter || isModulation || isZeroConvolution || isGate || isBias || isOther;
}

} // namespace

void findZeroWeights(const Checkpoint& checkpoint, std::span<const TensorScan> scans,
                     std::vector<Finding>& findings)
{
    const bool namesWeights = std::ranges::any_of(
        checkpoint.tensors, [](const auto& tensor) { return isNamedAsWeight(tensor->info().name); });
    for (const TensorScan& scan : scans) {
        const TensorInfo& info = scan.tensor->info();
        if (scan.zeroMatrices.empty() || !isWeightMatrix(info, namesWeights) || mayStayZero(info))
            continue;
        const bool isWhole = std::ssize(scan.zeroMatrices) == info.matrices();
        findings.push_back(
            {"zero-weight", Severity::Warning, info.name,
             isWhole ? fmt::format("All {} of {} are 0.", countText(info.elements(), "value"), info.name)
                     : fmt::format("{} is 0 throughout {}.", info.name, expertsText(scan.zeroMatrices)),
             "trained weights", "only zeros", Rect::whole(info.viewExtent(), scan.zeroMatrices.front())});
    }
}

} // namespace quantloupe
