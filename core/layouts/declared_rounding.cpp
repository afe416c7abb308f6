#include "core/layouts/declared_rounding.h"

#include "core/base/text.h"
#include "core/layouts/settings.h"
#include "core/model/module_names.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// vLLM rounds the scales up, so that nothing is clipped. The preset `mxfp8` rounds them down.
constexpr const char* mxfp8Activations = "e4m3:group32:pow2";

DeclaredRounding dynamicRounding(std::string scheme)
{
    return {.scheme = std::move(scheme)};
}

DeclaredRounding staticRounding(std::string scheme)
{
    return {.scheme = std::move(scheme), .isStatic = true};
}

DeclaredRounding unsimulatedRounding(std::string what)
{
    return {.unsimulated = std::move(what)};
}

/// 0 unless it is a number that a scheme takes as the side of a tile.
std::int64_t groupSideOf(const Config& size)
{
    return size.is_number_integer() && size >= 1 && size <= INT32_MAX ? size.get<std::int64_t>() : 0;
}

/// What compressed-tensors and Quark both say of a rounding, each in its own words.
struct RoundingTerms {
    std::string format; ///< Of our own number formats. Empty if it is none of those.
    ScaleSpan span = ScaleSpan::Unknown;
    std::int64_t group = 0;
    bool isDynamic = false;
    bool isSymmetric = true;
    bool hasExponentScales = false;
};

/// Nothing if no scheme rounds that way.
std::optional<DeclaredRounding> roundingOfTerms(const RoundingTerms& terms)
{
    if (terms.format.empty() || (!terms.isSymmetric && !terms.format.starts_with("int")))
        return std::nullopt;
    const std::string_view option = terms.isSymmetric ? "" : ":asym";
    if (terms.span == ScaleSpan::Tensor) {
        std::string scheme = fmt::format("{}:tensor{}", terms.format, option);
        return terms.isDynamic ? dynamicRounding(std::move(scheme)) : staticRounding(std::move(scheme));
    }
    if (!terms.isDynamic)
        return std::nullopt;
    if (terms.span == ScaleSpan::Channel)
        return dynamicRounding(fmt::format("{}:channel{}", terms.format, option));
    if (terms.span != ScaleSpan::Group || terms.group == 0)
        return std::nullopt;
    if (!terms.hasExponentScales)
        return dynamicRounding(fmt::format("{}:group{}{}", terms.format, terms.group, option));
    if (terms.group == 32 && isAmong(terms.format, {"e4m3", "e2m1"}))
        return dynamicRounding(terms.format == "e4m3" ? mxfp8Activations : "mxfp4");
    return std::nullopt;
}

/// For the `input_activations` of a config group, or a `kv_cache_scheme`.
DeclaredRounding compressedRounding(const Config& arguments)
{
    if (arguments.is_null())
        return {};
    const Config& declaredBits = configMember(arguments, "num_bits");
    const std::int64_t bits = declaredBits.is_null() ? 8 : groupSideOf(declaredBits);
    const bool isFloat = lowercase(configString(arguments, "type")) == "float";
    const std::string strategy = lowercase(configString(arguments, "strategy"));
    RoundingTerms terms{.group = groupSideOf(configMember(arguments, "group_size")),
                        .isDynamic = configMember(arguments, "dynamic") == true,
                        .isSymmetric = configMember(arguments, "symmetric") != false};
    if (isFloat && bits == 4 && strategy == "tensor_group" && terms.group == 16)
        return terms.isDynamic ? dynamicRounding("nvfp4") : staticRounding("nvfp4");

    if (isFloat && (bits == 8 || bits == 4))
        terms.format = bits == 8 ? "e4m3" : "e2m1";
    else if (!isFloat && bits >= 2 && bits <= 8 && arguments.is_object())
        terms.format = fmt::format("int{}", bits);
    // A static scale for each head is a static scale of the tensor, with several values.
    if (strategy == "tensor" || (strategy.empty() && terms.group == 0) ||
        (strategy == "attn_head" && !terms.isDynamic))
        terms.span = ScaleSpan::Tensor;
    else if (strategy == "token")
        terms.span = ScaleSpan::Channel;
    else if (strategy == "group" || strategy.empty())
        terms.span = ScaleSpan::Group;
    terms.hasExponentScales = contains(configString(arguments, "scale_dtype"), "uint8") ||
                              (terms.format == "e2m1" && terms.group == 32);
    return roundingOfTerms(terms).value_or(unsimulatedRounding(
        fmt::format("{} {}{} by {}", terms.isDynamic ? "dynamic" : "static", isFloat ? "float" : "int", bits,
                    strategy.empty() ? "an unnamed strategy" : excerpt(strategy))));
}

/// For `input_tensors` or `output_tensors`.
DeclaredRounding quarkRounding(const Config& tensors)
{
    const std::string type = configString(tensors, "dtype");
    if (tensors.is_null() || isAmong(type, {"bfloat16", "float16"}))
        return {};
    if (tensors.is_array())
        return unsimulatedRounding("Quark's two stages");
    const std::string scheme = configString(tensors, "qscheme");
    RoundingTerms terms{.group = groupSideOf(configMember(tensors, "group_size")),
                        .isDynamic = configMember(tensors, "is_dynamic") == true,
                        .isSymmetric =
                            !type.starts_with("int") || configMember(tensors, "symmetric") != false,
                        .hasExponentScales = configString(tensors, "scale_format") == "e8m0"};
    if (isAmong(type, {"fp8_e4m3", "fp8_e5m2"}))
        terms.format = type.substr(4);
    else if (isAmong(type, {"fp4", "int8", "int4"}))
        terms.format = type == "fp4" ? "e2m1" : type;
    if (scheme == "per_tensor")
        terms.span = ScaleSpan::Tensor;
    else if (scheme == "per_channel")
        terms.span = ScaleSpan::Channel;
    else if (scheme == "per_group")
        terms.span = ScaleSpan::Group;
    return roundingOfTerms(terms).value_or(
        unsimulatedRounding(fmt::format("Quark's {} {}", excerpt(type), excerpt(scheme))));
}

/// Nothing for a name that leaves it to the weight's encoding.
std::optional<DeclaredRounding> modelOptRounding(const std::string& algorithm)
{
    const std::string name = lowercase(algorithm);
    if (name == "w4a16_nvfp4")
        return DeclaredRounding();
    if (name == "fp8" || name == "nvfp4")
        return staticRounding(name == "fp8" ? "e4m3:tensor" : "nvfp4");
    if (name == "fp8_per_channel_per_token" || name == "mxfp8")
        return dynamicRounding(name == "mxfp8" ? mxfp8Activations : "e4m3:channel");
    if (name == "fp8_pb_wo" || name == "fp8_block_scales")
        return dynamicRounding("e4m3:group128");
    return std::nullopt;
}

DeclaredRounding modelOptRounding(const Encoding& encoding)
{
    if (encoding.codes == CodeType::Nvfp4)
        return staticRounding("nvfp4");
    if (encoding.codes == CodeType::Mxfp8)
        return dynamicRounding(mxfp8Activations);
    if (encoding.span == ScaleSpan::Tensor)
        return staticRounding("e4m3:tensor");
    return dynamicRounding(encoding.span == ScaleSpan::Block ? "e4m3:group128" : "e4m3:channel");
}

DeclaredRounding fbgemmRounding(const Config& settings)
{
    DeclaredRounding rounding = dynamicRounding("e4m3:channel");
    if (const Config& bound = configMember(settings, "activation_scale_ub");
        bound.is_number() && bound > 0 && bound < 1e38)
        rounding.bound = bound.get<float>();
    return rounding;
}

} // namespace

DeclaredRoundings::DeclaredRoundings(const Config& config) : m_convention(declaredConvention(config))
{
    const Config& settings = quantizationSettings(config);
    if (m_convention == Convention::Fp8)
        readFp8(settings);
    else if (m_convention == Convention::CompressedTensors)
        readCompressed(settings);
    else if (m_convention == Convention::ModelOpt)
        readModelOpt(settings);
    else if (m_convention == Convention::Quark)
        readQuark(settings);
    else if (m_convention == Convention::Fbgemm)
        m_usual = fbgemmRounding(settings);
    else if (m_convention == Convention::Sglang)
        m_usual = dynamicRounding("int8:channel");
    else if (m_convention == Convention::Torchao && contains(configText(settings, -1), "Activation"))
        m_usual = unsimulatedRounding("torchao's quantized activations");

    std::vector<std::string> targets;
    targets.reserve(m_ofTarget.size());
    for (const auto& [target, rounding] : m_ofTarget)
        targets.push_back(target);
    if (!targets.empty())
        m_targets.emplace(m_convention == Convention::Fp8 ? Convention::ModelOpt : m_convention,
                          std::move(targets));
}

void DeclaredRoundings::readFp8(const Config& settings)
{
    // ModelOpt may have quantized some layers again.
    readModelOpt(settings);
    const Config& block = configMember(settings, "weight_block_size");
    const std::int64_t group = block.is_array() && block.size() == 2 ? groupSideOf(block[1]) : 0;
    const bool hasPowersOfTwo = lowercase(configString(settings, "scale_fmt")) == "ue8m0";
    if (lowercase(configString(settings, "activation_scheme")) == "static")
        m_usual = staticRounding("e4m3:tensor");
    else if (group > 0)
        m_usual = dynamicRounding(fmt::format("e4m3:group{}{}", group, hasPowersOfTwo ? ":pow2" : ""));
    else
        m_usual = dynamicRounding("e4m3:channel");
}

void DeclaredRoundings::readCompressed(const Config& settings)
{
    std::vector<DeclaredRounding> ofGroups;
    std::optional<DeclaredRounding> ofClass;
    for (const Config& group : configMember(settings, "config_groups")) {
        DeclaredRounding rounding = compressedRounding(configMember(group, "input_activations"));
        if (!configMember(group, "output_activations").is_null())
            m_others = "the outputs of linear layers";
        if (group.is_array()) {
            rounding = unsimulatedRounding("a preset that is only named");
        } else if (configMember(group, "weights").is_null()) {
            if (rounding != DeclaredRounding())
                m_others = "the inputs of modules with no quantized weight, such as attention's queries";
            continue;
        }
        for (const Config& target : group.is_array() ? group : configMember(group, "targets")) {
            if (target == "Linear")
                ofClass = rounding;
            else if (target.is_string())
                m_ofTarget[target] = rounding;
        }
        ofGroups.push_back(std::move(rounding));
    }
    m_usual = ofClass.value_or(unsimulatedRounding("several schemes, with targets that miss some layers"));
    // A quantized layer is in some group, so if all groups agree, their targets do not matter.
    if (std::ranges::adjacent_find(ofGroups, std::not_equal_to()) == ofGroups.end()) {
        m_usual = ofGroups.empty() ? DeclaredRounding() : ofGroups.front();
        m_ofTarget.clear();
    }
    m_cache = compressedRounding(configMember(settings, "kv_cache_scheme"));
}

void DeclaredRoundings::readModelOpt(const Config& settings)
{
    for (const auto& [module, layer] : configMember(settings, "quantized_layers").items()) {
        if (std::optional<DeclaredRounding> rounding = modelOptRounding(configString(layer, "quant_algo")))
            m_ofTarget[module] = std::move(*rounding);
    }
    const std::string algorithm = lowercase(configString(settings, "quant_algo"));
    const Config& groups = configMember(settings, "config_groups");
    const auto hasInputs = [](const Config& group) {
        return !configMember(group, "input_activations").is_null();
    };
    if (algorithm == "nvfp4" && !groups.empty() && std::ranges::none_of(groups, hasInputs))
        m_ofTarget["*"] = {};
    else if (std::optional<DeclaredRounding> rounding = modelOptRounding(algorithm))
        m_ofTarget["*"] = std::move(*rounding);

    const Config& scheme = configMember(settings, "kv_cache_scheme");
    const std::string name =
        lowercase(configString(settings, scheme.is_string() ? "kv_cache_scheme" : "kv_cache_quant_algo"));
    if (scheme.is_object() && configMember(scheme, "num_bits") == 8)
        m_cache = compressedRounding(scheme);
    else if (isAmong(name, {"fp8", "static"}))
        m_cache = staticRounding("e4m3:tensor");
    else if (scheme.is_object() || !isAmong(name, {"", "none"}))
        m_cache = unsimulatedRounding(name.empty() ? "a cache of other than 8 bits" : excerpt(name));
}

void DeclaredRoundings::readQuark(const Config& settings)
{
    const Config& ofClass = configMember(configMember(settings, "layer_type_quant_config"), "Linear");
    const Config& usual = ofClass.is_null() ? configMember(settings, "global_quant_config") : ofClass;
    m_usual = quarkRounding(configMember(usual, "input_tensors"));
    const Config& layers = configMember(settings, "layer_quant_config");
    for (const auto& [target, scheme] : layers.items())
        m_ofTarget[target] = quarkRounding(configMember(scheme, "input_tensors"));
    if (!configMember(usual, "output_tensors").is_null())
        m_others = "the outputs of linear layers";

    // The cache holds the outputs of the layers that this list names.
    if (configMember(configMember(settings, "export"), "kv_cache_group").empty())
        return;
    for (const Config* schemes : {&layers, &configMember(settings, "kv_cache_quant_config")}) {
        for (const Config& scheme : *schemes) {
            if (const Config& outputs = configMember(scheme, "output_tensors"); !outputs.is_null())
                m_cache = quarkRounding(outputs);
        }
    }
}

const DeclaredRounding* DeclaredRoundings::findTarget(std::string_view weightName)
{
    if (!m_targets)
        return nullptr;
    std::vector<std::string> names = namesInLoaders(weightName);
    names.emplace(names.begin(), moduleOfWeight(weightName));
    if (const std::optional<std::string_view> experts = expertsModuleOf(weightName))
        names.emplace_back(*experts);
    for (const std::string& name : names) {
        if (const ModulePatterns::Result found = m_targets->match(name);
            found.match == ModulePatterns::Match::AsDocumented)
            return &m_ofTarget.at(m_targets->entries()[found.entry]);
    }
    return nullptr;
}

DeclaredRounding DeclaredRoundings::ofInput(std::string_view weightName, const Encoding& encoding)
{
    if (encoding.convention == Convention::Bitsandbytes && encoding.codes == CodeType::Int8)
        return unsimulatedRounding("LLM.int8()");
    if (m_convention == Convention::Fp8 && encoding.convention != Convention::ModelOpt) {
        if (encoding.codes == CodeType::Mxfp4)
            return unsimulatedRounding("FP8 for the inputs of MXFP4 weights");
        if (encoding.codes == CodeType::Mxfp8)
            return dynamicRounding(mxfp8Activations);
        // Without blocks, vLLM scales the input of a linear layer by token, and that of experts by tensor.
        const bool isByTensor = m_usual.scheme == "e4m3:channel" && expertsModuleOf(weightName);
        return isByTensor ? dynamicRounding("e4m3:tensor") : m_usual;
    }
    if (const DeclaredRounding* named = findTarget(weightName))
        return *named;
    const bool isDeclared = m_convention == Convention::ModelOpt || m_convention == Convention::Fp8;
    return isDeclared && encoding.convention == Convention::ModelOpt ? modelOptRounding(encoding) : m_usual;
}

std::string declaredOnlineTransform(const Config& config)
{
    const Config& settings = quantizationSettings(config);
    for (const Config& group : configMember(configMember(settings, "transform_config"), "config_groups")) {
        for (const Config& application : configMember(group, "apply")) {
            if (!configString(application, "location").starts_with("weight_"))
                return "online transforms (SpinQuant, QuIP)";
        }
    }
    for (const Config& algorithm : configMember(settings, "algo_config")) {
        const auto isOn = [&](const char* key) { return configMember(algorithm, key) == true; };
        const std::string name = configString(algorithm, "name");
        if (name == "svdquant")
            return "Quark's SVDQuant";
        if (name == "rotation" && (isOn("online_r1_rotation") || isOn("r4")))
            return "Quark's online rotations";
    }
    return {};
}

} // namespace quantloupe
