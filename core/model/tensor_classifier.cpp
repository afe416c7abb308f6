#include "core/model/tensor_classifier.h"

#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/model/module_names.h"
#include "core/model/parsed_name.h"

#include <algorithm>

namespace quantloupe {
namespace {

/// All that a role may depend on, besides the name.
struct ShapeFacts {
    std::size_t rank = 0;
    bool hasRowPerToken = false;
    bool hasMatrixPerExpert = false;
};

/// A name's runs of letters, in lower case: "blocks.0.adaLN_1" has "blocks" and "adaln".
std::vector<std::string> letterRuns(std::string_view name)
{
    std::vector<std::string> runs(1);
    for (const char letter : lowercase(name)) {
        if (letter >= 'a' && letter <= 'z')
            runs.back() += letter;
        else if (!runs.back().empty())
            runs.emplace_back();
    }
    return runs;
}

template <typename Words>
bool hasAnyListed(const Words& all, std::string_view list)
{
    return std::ranges::any_of(all, [&](std::string_view word) { return isListed(word, list); });
}

/// Finds the role of one name.
class RoleReader {
public:
    RoleReader(std::string_view name, ShapeFacts shape, const Family& family)
        : m_name(name), m_lower(lowercase(name)), m_last(m_lower.substr(m_lower.find_last_of("./") + 1)),
          m_words(split(name, '.')), m_parsed(name, family), m_shape(shape), m_family(family)
    {
    }

    TensorRole read() const
    {
        TensorRole role{
            .branch = m_parsed.branch, .projection = m_parsed.projection, .expert = m_parsed.expert};
        role.layer = parseInteger<std::uint32_t>(m_parsed.layer.substr(0, m_parsed.layer.find('.')));
        role.isStack = isStack();
        role.kind = kind(role.isStack);
        if (role.isStack)
            role.branch = Branch::RoutedExpert;
        role.isTransformersStack = role.isStack && (m_name.ends_with("experts.gate_up_proj") ||
                                                    m_name.ends_with("experts.down_proj"));
        role.isModuleWeight = m_name.ends_with(".weight");
        role.isHeldInputsFirst = isHeldInputsFirst(role);
        role.outputDimensions = hasTwoOutputDimensions() ? 2 : 1;

        role.isInLayerList = role.layer && !contains(m_parsed.list, "mtp") &&
                             isListed(m_parsed.list.substr(m_parsed.list.rfind('.') + 1), words::layerLists);
        role.isCountedExpert = (role.expert || role.isStack) && !isListed(m_name, "*shared* *chunk*");
        role.isInTower = hasAnyListed(m_words, words::towers);
        role.isInHeadModule = contains(m_name, headModule);
        role.isInEmbedder = isInEmbedder();
        role.isInDiffusionModel = m_name.starts_with("model.diffusion_model.");
        role.isNamedAsPrediction = hasAnyListed(m_words, words::predictionLayers);

        role.isLearned = isListed(m_name, "*weight* *kernel* *vars/0");
        role.isBareProjection = isListed(m_name, "*proj *projection");
        role.isUsualProjection = role.layer && !m_parsed.hasUnknownModule && role.branch != Branch::Indexer &&
                                 role.projection != Projection::None &&
                                 role.projection != Projection::DecayGate;
        role.isTokenEmbedding =
            role.kind == TensorKind::Embedding && isListed(m_parsed.leaf, words::tokenEmbeddings);
        role.isLookupTable = role.isTokenEmbedding || isListed(m_parsed.leaf, words::otherLookupTables);
        role.hasRowPerToken =
            m_shape.hasRowPerToken && m_name.find_first_of("0123456789") == std::string_view::npos;
        role.isComputed =
            isListed(m_parsed.leaf, words::computedBuffers) || (m_last == "bias" && m_shape.rank == 4);
        role.isHeldInF32 = m_name.ends_with("DenseReluDense.wo.weight");
        role.mayBeZero = mayBeZero();
        return role;
    }

private:
    bool isStack() const
    {
        if (m_shape.rank != 3)
            return false;
        if (m_parsed.branch == Branch::RoutedExpert ||
            isListed(m_name, "*experts* *_exps* *_chexps* *mlp1_weight *mlp2_weight"))
            return true;
        // Granite and others name a stack as they would one matrix. A convolution may have such a name too.
        const bool isFeedForward =
            m_parsed.projection >= Projection::GateUp && m_parsed.projection <= Projection::Down;
        return isFeedForward && (m_shape.hasMatrixPerExpert || contains(m_parsed.path, "moe"));
    }

    TensorKind kind(bool isStack) const
    {
        if (isMask())
            return TensorKind::Mask;
        if (m_shape.rank < 2 && hasAnyListed(letterRuns(m_last), "min max best"))
            return TensorKind::Bound;
        if (contains(m_name, "lora_"))
            return TensorKind::Adapter;
        if (m_name.ends_with("bias"))
            return TensorKind::Bias;
        if (isStack)
            return TensorKind::Experts;
        if (m_shape.rank == 2)
            return m_parsed.kind;
        if (!isListed(m_last, "weight gamma kernel*"))
            return TensorKind::Other;
        return m_shape.rank > 2 ? TensorKind::Convolution : TensorKind::Norm;
    }

    bool isMask() const
    {
        // BERT-like `mask_token`s are learned.
        if (contains(m_last, "mask"))
            return !isListed(m_last, "*token* *emb* *weight*");
        return (m_last == "bias" && m_shape.rank > 1 && isListed(m_lower, "*attn* *attention*")) ||
               isListed(m_last, "attn_bias attention_bias causal_bias");
    }

    bool isHeldInputsFirst(const TensorRole& role) const
    {
        if (role.kind == TensorKind::Experts) {
            // GGUF, MLX and OpenAI's own files have turned them round already.
            const bool isAsInTransformers = role.isTransformersStack || isListed(m_parsed.leaf, "fc1 fc2");
            return isAsInTransformers && m_family.expertOrder != ExpertOrder::OutputsFirst;
        }
        return m_shape.rank == 2 && role.isModuleWeight &&
               isListed(m_parsed.leaf, m_family.inputsFirstModules);
    }

    /// In Keras, depthwise kernels end in [channels, multiplier], and those of queries, keys and values in
    /// [heads, size].
    bool hasTwoOutputDimensions() const
    {
        const bool hasHeads =
            m_shape.rank == 3 && isListed(m_name, "*query_dense/* *key_dense/* *value_dense/* "
                                                  "*/query/* */key/* */value/*");
        const bool isDepthwise =
            contains(m_name, "depthwise") || (contains(m_name, "separable_conv") && m_name.ends_with("/0"));
        return hasHeads || (isDepthwise && !contains(m_name, "pointwise") && m_shape.rank > 2);
    }

    /// By the last two modules of its name.
    bool isInEmbedder() const
    {
        std::vector<std::string_view> modules = m_words;
        std::erase_if(modules, [](std::string_view word) {
            return word == "weight" || parseInteger<std::uint32_t>(word);
        });
        return hasAnyListed(std::span(modules).last(std::min<std::size_t>(modules.size(), 2)),
                            "*embed* *codebook*");
    }

    bool mayBeZero() const
    {
        const std::vector<std::string> runs = letterRuns(m_name);
        const auto has = [&](std::string_view list) { return hasAnyListed(runs, list); };
        const bool isAdapter = has("*lora* adapter adapters lokr hada oft boft ip diff");
        const bool isModulation = has("adaln ada modulation mod norm");
        const bool isZeroConvolution = has("zero controlnet hint") || contains(m_name, "middle_block_out");
        // A feed-forward block's gate is a projection like any other.
        const bool isGate = has("gate gating router") && (has("inp") || !has("proj ffn"));
        const bool isBias = has("bias") || isListed(m_words.back(), "b b_*");
        const bool isNoWeight = has("mask pos position type types optimizer avg momentum");
        return isAdapter || isModulation || isZeroConvolution || isGate || isBias || isNoWeight;
    }

    std::string_view m_name;
    std::string m_lower;
    std::string m_last; ///< The last word, in lower case.
    std::vector<std::string_view> m_words;
    ParsedName m_parsed;
    ShapeFacts m_shape;
    const Family& m_family;
};

/// The numbers that a pattern leaves out.
struct PatternNumbers {
    std::optional<std::uint32_t> layer;
    std::optional<std::uint32_t> expert;
    std::optional<std::uint32_t> large; ///< Any other number, for which the pattern has `largeNumberMark`.
};

constexpr std::uint32_t largeNumberMark = 4'000'000'000;

/// Appends a word that starts with digits. No spelling has a number of three digits, so names that differ
/// only in such a number have the same role.
void appendNumberedWord(std::string_view word, std::string& pattern, PatternNumbers& numbers)
{
    const std::string_view digits = word.substr(0, word.find_first_not_of("0123456789"));
    if (digits.size() >= 3 && !numbers.large) {
        numbers.large = parseInteger<std::uint32_t>(digits);
        if (numbers.large) {
            pattern += std::to_string(largeNumberMark);
            word.remove_prefix(digits.size());
        }
    }
    pattern.append(word);
}

/// Writes `name` with 0 for the number of its layer and of its expert, where they have the usual form.
PatternNumbers writePattern(std::string_view name, std::string& pattern)
{
    PatternNumbers numbers;
    pattern.clear();
    bool hasOtherNumber = false;
    for (std::size_t at = 0; at < name.size();) {
        const std::size_t digit = std::find_if(name.begin() + at, name.end(),
                                               [](char letter) { return letter >= '0' && letter <= '9'; }) -
                                  name.begin();
        pattern.append(name.substr(at, digit - at));
        at = std::min(name.find('.', digit), name.size());
        const std::string_view digits = name.substr(digit, at - digit);
        const auto number =
            pattern.ends_with('.') && at < name.size() ? parseInteger<std::uint32_t>(digits) : std::nullopt;
        const bool isExpert = pattern.ends_with("experts.");
        std::optional<std::uint32_t>& slot = isExpert ? numbers.expert : numbers.layer;
        if (number && !slot && !hasOtherNumber &&
            (isExpert || isListed(pattern, "*layers. *blocks. *layer. *blk. *h."))) {
            slot = number;
            pattern += '0';
        } else {
            hasOtherNumber = true;
            appendNumberedWord(digits, pattern, numbers);
        }
    }
    return numbers;
}

} // namespace

TensorRole TensorClassifier::roleOf(std::string_view name, const Shape& shape)
{
    const std::int64_t rows = shape.empty() ? 0 : shape.front();
    const ShapeFacts facts{.rank = std::min<std::size_t>(shape.size(), 5),
                           .hasRowPerToken = rows > 0 && rows == m_model.vocabulary,
                           .hasMatrixPerExpert = rows > 0 && rows == m_model.experts};
    const PatternNumbers numbers = writePattern(name, m_pattern);
    const std::size_t length = m_pattern.size();
    m_pattern += static_cast<char>((facts.rank * 4) + (facts.hasRowPerToken ? 2 : 0) +
                                   (facts.hasMatrixPerExpert ? 1 : 0));
    const auto [entry, isNew] = m_roleOfPattern.try_emplace(m_pattern);
    if (isNew)
        entry->second =
            RoleReader(std::string_view(m_pattern).substr(0, length), facts, *m_model.family).read();

    TensorRole role = entry->second;
    if (numbers.large && role.layer == largeNumberMark)
        role.layer = numbers.large;
    if (numbers.large && role.expert == largeNumberMark)
        role.expert = numbers.large;
    role.layer = numbers.layer ? numbers.layer : role.layer;
    role.expert = numbers.expert ? numbers.expert : role.expert;
    if (role.isHeldInputsFirst && role.isStack && m_model.family->expertOrder == ExpertOrder::ByShape) {
        // The hidden size counts the outputs of a down projection, and the inputs of the others.
        const bool isDown = role.projection == Projection::Down;
        role.isHeldInputsFirst = shape[isDown ? 1 : 2] != m_model.hiddenSize || shape[1] == shape[2];
    }
    return role;
}

} // namespace quantloupe
