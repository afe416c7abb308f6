#include "core/writing/gguf_conversion.h"

#include "core/base/error.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/compare/tensor_view.h"
#include "core/formats/dtype_traits.h"
#include "core/importance/adapted_importance.h"
#include "core/layouts/declared_rounding.h"
#include "core/layouts/plain.h"
#include "core/layouts/static_scales.h"
#include "core/model/gguf_design.h"
#include "core/model/gguf_names.h"
#include "core/model/tensor_key.h"
#include "core/opening/companion_files.h"
#include "core/tokens/tokenizer_for_gguf.h"
#include "core/writing/plain_form.h"

#include <unordered_map>

namespace quantloupe {
namespace {

/// For what llama.cpp's own converter may know.
Error leftToConverter(const Checkpoint& checkpoint, std::string_view cause)
{
    const fs::path folder = sideFolderOf(checkpoint);
    return usageError(
        "Cannot write {} as a GGUF: {}. Convert it with llama.cpp's `python convert_hf_to_gguf.py {} "
        "--outtype bf16 --outfile model-bf16.gguf`, and then run `quantloupe quantize "
        "model-bf16.gguf --scheme q4_k -o model-q4_k.gguf`.",
        checkpoint.title, cause, folder.empty() ? "FOLDER" : shellWord(pathOperand(folder.string())));
}

void requireConvertible(const Checkpoint& checkpoint)
{
    const ModelDescription& model = checkpoint.model;
    if (!model.isForTransformers())
        throw leftToConverter(checkpoint, "it has no config.json with a model_type");
    if (!convertsToGguf(model)) {
        throw leftToConverter(checkpoint, fmt::format("its family is {}, and quantloupe converts only {}",
                                                      excerpt(model.modelType), familiesThatConvertToGguf()));
    }
    std::string change = declaredOnlineTransform(*checkpoint.config);
    for (const Component& component : checkpoint.components) {
        if (std::ranges::any_of(component.arrays, rescalesInputs))
            change = "its activations to be rescaled";
    }
    if (!change.empty())
        throw usageError("Cannot write {} as a GGUF: it needs {}, which llama.cpp does not do.",
                         checkpoint.title, change);
}

/// llama.cpp rotates neighbouring rows, where transformers pairs the two halves of a head.
std::vector<RowCopy> interleavingOfHeads(std::int64_t rows, std::int64_t heads)
{
    const std::int64_t half = rows / heads / 2;
    std::vector<RowCopy> copies;
    for (std::int64_t first = 0; first < rows; first += 2 * half) {
        copies.push_back({0, {0, first, half}, {0, first, half, 2}});
        copies.push_back({0, {0, first + half, half}, {0, first + 1, half, 2}});
    }
    return copies;
}

/// Quantizers often store one for a layer that has no bias.
bool isBiasOfZeros(const Tensor& tensor)
{
    const TensorInfo& info = tensor.info();
    constexpr std::int64_t longestBias = 1 << 20;
    if (info.role.kind != TensorKind::Bias || info.shape.size() != 1 || info.elements() > longestBias)
        return false;
    std::vector<float> values(info.elements());
    DecodeContext context;
    tensor.decode(Rect::whole(info.storedExtent()), values.data(), context);
    return std::ranges::count(values, 0.0F) == info.elements();
}

class GgufConverter {
public:
    explicit GgufConverter(const Checkpoint& checkpoint) : m_checkpoint(checkpoint), m_plainForms(checkpoint)
    {
        for (const auto& tensor : checkpoint.tensors) {
            const auto [entry, isNew] = m_untaken.try_emplace(tensorKey(tensor->info().name), tensor);
            if (!isNew) {
                throw refusal(fmt::format("{} and {} stand for the same tensor",
                                          excerpt(entry->second->info().name), excerpt(tensor->info().name)));
            }
        }
    }

    GgufContents convert()
    {
        const auto embedding = m_untaken.find(keyOfSlot(std::string(ggufTokenEmbeddingName)));
        if (embedding == m_untaken.end())
            throw refusal("it has no token embedding");
        const std::int64_t vocabulary = embedding->second->info().viewExtent().rows;
        GgufDesign design =
            GgufDesign::of(m_checkpoint.model, *m_checkpoint.config, vocabulary, m_checkpoint.title);
        m_contents.keys = std::move(design.keys);
        m_contents.alignment = ggufAlignmentOf({});
        addRopeFactors(design.ropeFactors);
        for (const GgufSlot& slot : design.slots)
            fill(slot);
        requireAllTaken();
        addTokenizer(vocabulary);
        if (design.ignoredWindow > 0) {
            m_contents.findings.push_back(
                {FindingCode::LoaderLimit, Severity::Warning, std::nullopt,
                 fmt::format(
                     "llama.cpp does not apply this model's sliding window, so it computes otherwise than "
                     "transformers beyond {0}. Its own converter's files do the same. Run it with -c {1}.",
                     countText(design.ignoredWindow, "token"), design.ignoredWindow)});
        }
        return std::move(m_contents);
    }

private:
    Error refusal(std::string_view cause) const
    {
        return inputError("Cannot write {} as a GGUF: {}.", m_checkpoint.title, cause);
    }

    std::string keyOfSlot(const std::string& name) const
    {
        return tensorKey(nameBeforeGguf(name, *m_checkpoint.model.family).value_or(name));
    }

    const Tensor* keep(std::shared_ptr<const Tensor> tensor)
    {
        return m_contents.madeTensors.emplace_back(std::move(tensor)).get();
    }

    void addRopeFactors(std::span<const float> factors)
    {
        if (factors.empty())
            return;
        const std::string name(ggufRopeFactorsName);
        const std::span bytes = std::as_bytes(factors);
        const StoredTensor array{
            name, DType::F32, {std::ssize(factors)}, memorySource(name, {bytes.begin(), bytes.end()})};
        const Tensor* tensor = keep(std::make_shared<PlainTensor>(TensorInfo{name, array.shape}, array));
        m_contents.entries.push_back({.array = array, .kept = {tensor, DType::F32}});
    }

    void fill(const GgufSlot& slot)
    {
        const std::string key = keyOfSlot(slot.name);
        const auto taken = m_untaken.extract(key);
        if (taken.empty() && slot.isOptional)
            return;
        if (taken.empty())
            throw refusal(
                fmt::format("it has no tensor for {}. `quantloupe check` lists all that it lacks", key));
        const std::shared_ptr<const Tensor>& input = taken.mapped();
        const TensorInfo& info = input->info();
        Shape shape = info.shape;
        if (info.inputsFirst)
            std::ranges::reverse(shape);
        if (shape != slot.shape) {
            throw refusal(fmt::format("{} has the shape {}, but its config calls for {}, with outputs first",
                                      info.name, shapeText(info.shape), shapeText(slot.shape)));
        }
        if (!info.unreadable.empty())
            throw refusal(fmt::format("{} cannot be read: {}", info.name, info.unreadable));
        const DType own = m_plainForms.of(*input).dtype;
        if (!isFloat(own))
            throw refusal(fmt::format("{} holds {} values, and no floats", info.name, dtypeName(own)));
        const DType dtype = slot.isF32 || !isComputeType(own) ? DType::F32 : own;
        const Tensor* values = slot.permutedHeads > 0 ? keep(interleaved(input, slot)) : input.get();
        m_contents.entries.push_back({{slot.name, dtype, slot.shape},
                                      input.get(),
                                      values,
                                      {values, dtype, info.inputsFirst},
                                      slot.permutedHeads});
    }

    static std::shared_ptr<const Tensor> interleaved(const std::shared_ptr<const Tensor>& input,
                                                     const GgufSlot& slot)
    {
        const TensorInfo& info = input->info();
        const std::int64_t rows = slot.shape.front();
        const bool isVector = slot.shape.size() == 1;
        const MatrixStack stack{.stored = isVector ? Extent{rows, 1} : info.storedExtent(),
                                .isTurned = info.inputsFirst,
                                .isFolded = isVector};
        return makeView(info, {stack, {{input, stack}}, interleavingOfHeads(rows, slot.permutedHeads)});
    }

    /// Buffers such as masks are left out, but no weight is.
    void requireAllTaken() const
    {
        for (const auto& tensor : m_checkpoint.tensors) {
            const TensorRole& role = tensor->info().role;
            const bool isWeight =
                role.isLearned || role.kind == TensorKind::Adapter || role.kind == TensorKind::Bias;
            if (!isWeight || role.isComputed)
                continue;
            const std::string key = tensorKey(tensor->info().name);
            if (m_untaken.contains(key) && !servesOnlyTraining(key) && !isBiasOfZeros(*tensor)) {
                throw refusal(
                    fmt::format("llama.cpp has no place for {} under this config, and without it the model "
                                "would be another",
                                excerpt(tensor->info().name)));
            }
        }
    }

    void addTokenizer(std::int64_t vocabulary)
    {
        try {
            const auto tokenizer = TokenizerForGguf::of(m_checkpoint, vocabulary);
            m_contents.keys.append(tokenizer->keys);
            m_contents.findings = tokenizer->findings;
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::Usage)
                throw;
            throw leftToConverter(m_checkpoint, error.what());
        }
    }

    const Checkpoint& m_checkpoint;
    PlainForms m_plainForms;
    std::unordered_map<std::string, std::shared_ptr<const Tensor>> m_untaken; ///< By key.
    GgufContents m_contents;
};

/// A view has the name of its tensor, so only the order of the outputs is to be changed.
class InterleavedImportance final : public AdaptedImportance {
public:
    InterleavedImportance(const Importance& original, const GgufContents& contents)
        : AdaptedImportance(original)
    {
        for (const GgufEntry& entry : contents.entries) {
            if (entry.permutedHeads > 0)
                m_heads[entry.input->info().name] = entry.permutedHeads;
        }
    }

    std::shared_ptr<const MatrixImportance> of(const TensorInfo& tensor, std::int64_t matrix) const override
    {
        auto stored = original().of(tensor, matrix);
        const auto heads = m_heads.find(tensor.name);
        if (!stored || stored->outputs.empty() || heads == m_heads.end())
            return stored;
        auto moved = std::make_shared<MatrixImportance>(*stored);
        for (const auto& [source, from, to] :
             interleavingOfHeads(std::ssize(stored->outputs), heads->second)) {
            for (std::int64_t row = 0; row < from.count; ++row)
                moved->outputs[to.first + (row * to.step)] = stored->outputs[from.first + row];
        }
        return moved;
    }

private:
    std::unordered_map<std::string, std::int64_t> m_heads;
};

} // namespace

GgufContents convertToGguf(const Checkpoint& checkpoint)
{
    requireConvertible(checkpoint);
    return GgufConverter(checkpoint).convert();
}

std::unique_ptr<const Importance> importanceInGgufOrder(const Importance& importance,
                                                        const GgufContents& contents)
{
    return std::make_unique<InterleavedImportance>(importance, contents);
}

} // namespace quantloupe
