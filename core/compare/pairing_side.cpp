#include "core/compare/pairing_side.h"

#include "core/base/text.h"
#include "core/layouts/gguf_names.h"
#include "core/results/tensor_key.h"

namespace quantloupe {
namespace {

constexpr std::string_view fusedExpertsKey = "experts.gate_up_proj";

bool isGptOss(const Checkpoint& checkpoint)
{
    return configString(*checkpoint.config, "model_type") == "gpt_oss" ||
           ggufArchitecture(checkpoint.metadata) == "gpt-oss";
}

/// Tensors taken out of a GGUF keep its names, permutation and norms, but not the metadata that tells of
/// them.
Metadata ggufMetadataOf(const Checkpoint& own, const Checkpoint& opposite)
{
    const auto hasGgufName = [](const auto& tensor) { return isGgufName(tensor->info().name); };
    if (!ggufArchitecture(own.metadata).empty() || std::ranges::none_of(own.tensors, hasGgufName))
        return own.metadata;
    if (!ggufArchitecture(opposite.metadata).empty())
        return opposite.metadata;
    return std::ranges::any_of(opposite.tensors, hasGgufName) ? Metadata()
                                                              : ggufMetadataFor(*opposite.config);
}

MatrixStack stackOf(const TensorInfo& info, std::string_view key)
{
    const Shape& shape = info.shape;
    if (shape.size() == 1)
        return {.stored = {shape[0], 1}, .isFolded = true};
    if (shape.size() == 2 && key.ends_with(".bias"))
        return {.count = shape[0], .stored = {shape[1], 1}, .isFolded = true};
    // DeepSeek's kv_b_proj, as llama.cpp splits it: a matrix for each head, with those of the keys
    // transposed.
    const bool isKeys = key.ends_with(".k_b_proj");
    if (shape.size() == 3 && info.matrices() != shape[0] &&
        (isKeys || key.ends_with(".v_b_proj") || contains(key, "experts.")))
        return {.count = shape[0], .stored = {shape[1], shape[2]}, .isTurned = isKeys, .isFolded = true};
    MatrixStack stack = MatrixStack::of(info);
    stack.isTurned = shape.size() == 3 ? isKeys || (info.inputsFirst && contains(key, "experts."))
                                       : shape.size() == 2 && info.inputsFirst;
    return stack;
}

} // namespace

void UniqueNames::add(std::string_view name, std::size_t position)
{
    if (const auto [entry, isNew] = m_positions.try_emplace(name, position); !isNew)
        entry->second.reset();
}

std::optional<std::size_t> UniqueNames::find(std::string_view name) const
{
    const auto entry = m_positions.find(name);
    return entry == m_positions.end() ? std::nullopt : entry->second;
}

PairingSide::PairingSide(const Checkpoint& own, std::vector<std::string> names, const Checkpoint& opposite)
    : checkpoint(&own), candidates(names.size())
{
    const Metadata metadata = ggufMetadataOf(own, opposite);
    architecture = ggufArchitecture(metadata);
    const bool isGguf = !architecture.empty();
    const bool interleaves = !isGguf && (isGptOss(own) || isGptOss(opposite));
    for (std::size_t index = 0; index < names.size(); ++index) {
        Candidate& candidate = candidates[index];
        candidate.tensor = own.tensors[index];
        candidate.name = std::move(names[index]);
        const TensorInfo& info = candidate.info();
        const auto before = isGguf ? nameBeforeGguf(candidate.name, architecture) : std::nullopt;
        candidate.key = tensorKey(before ? *before : candidate.name);
        candidate.stack = stackOf(info, candidate.key);
        candidate.isOrientationKnown =
            isGguf || info.quantized || info.inputsFirst || candidate.name != info.name;
        candidate.isInterleaved = interleaves && contains(candidate.key, "gate_up_proj");
        if (isGguf) {
            candidate.permutedHeads = ggufPermutedHeads(info.name, metadata);
            candidate.offset = ggufAddsOne(info.name, architecture) ? 1 : 0;
        }
        m_keys.add(candidate.key, index);
    }
    orientExperts();
}

const Candidate* PairingSide::find(std::string_view key) const
{
    const auto index = m_keys.find(key);
    return index ? &candidates[*index] : nullptr;
}

/// Versions of transformers store one model's fused experts either way round, and only the shapes tell:
/// [E, 2I, H] goes with [E, H, I], and [E, H, 2I] with [E, I, H].
void PairingSide::orientExperts()
{
    for (Candidate& gateUp : candidates) {
        if (!gateUp.key.ends_with(fusedExpertsKey) || gateUp.info().shape.size() != 3)
            continue;
        const auto index = m_keys.find(gateUp.key.substr(0, gateUp.key.size() - fusedExpertsKey.size()) +
                                       "experts.down_proj");
        if (!index)
            continue;
        Candidate& down = candidates[*index];
        const Extent inner = down.stack.stored;
        const bool isTurned = gateUp.stack.stored == Extent{inner.cols, 2 * inner.rows};
        if (isTurned || gateUp.stack.stored == Extent{2 * inner.cols, inner.rows}) {
            gateUp.stack.isTurned = down.stack.isTurned = isTurned;
            gateUp.isOrientationKnown = down.isOrientationKnown = true;
        }
    }
}

} // namespace quantloupe
