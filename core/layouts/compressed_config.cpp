#include "core/layouts/compressed_config.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/layouts/layout.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

constexpr std::size_t maxCompressedSchemes = 64;

/// Early releases wrote `compression_config`.
const Config& compressedSettings(const Assembly& assembly)
{
    return assembly.declared() == Convention::CompressedTensors
               ? assembly.quantization()
               : configMember(assembly.config(), "compression_config");
}

std::int64_t schemeSize(const Config& size, std::string_view key, std::int64_t most = INT32_MAX)
{
    if (!size.is_number_unsigned() || size < 1 || size > most) {
        throw inputError("The {} of a config group in config.json is {}, and not a number from 1 to {}.", key,
                         excerpt(configText(size, -1)), most);
    }
    return size;
}

ScaleTiling schemeTiling(const Config& weights)
{
    const std::string strategy = lowercase(configString(weights, "strategy"));
    const Config& group = configMember(weights, "group_size");
    if (strategy == "tensor" || (strategy.empty() && group.is_null()))
        return tensorTiling;
    if (strategy == "channel" || (strategy.empty() && group.is_number() && group < 0))
        return channelTiling;
    if (strategy == "group" || strategy == "tensor_group" || strategy.empty())
        return {ScaleSpan::Group, {1, schemeSize(group, "group_size")}};
    if (strategy != "block") {
        throw inputError("config.json scales weights by \"{}\", a strategy that quantloupe does not read.",
                         excerpt(strategy));
    }
    // Early releases wrote "128x128".
    Config block = configMember(weights, "block_structure");
    if (block.is_string()) {
        std::string sides = block;
        std::ranges::replace(sides, 'x', ',');
        block = parseConfig('[' + sides + ']', "The block_structure in config.json");
    }
    if (!block.is_array() || block.size() != 2) {
        throw inputError("The block_structure in config.json is {}, and not two sizes.",
                         excerpt(configText(block, -1)));
    }
    return {ScaleSpan::Block,
            {schemeSize(block[0], "block_structure"), schemeSize(block[1], "block_structure")}};
}

CompressedScheme schemeOfWeights(const Config& weights)
{
    const Config& bits = configMember(weights, "num_bits");
    const std::string order = lowercase(configString(weights, "actorder"));
    return {lowercase(configString(weights, "type")) != "float",
            bits.is_null() ? 8 : static_cast<int>(schemeSize(bits, "num_bits", 64)),
            configMember(weights, "symmetric") != false, schemeTiling(weights),
            order == "group" || order == "dynamic" || configMember(weights, "actorder") == true};
}

bool isReadFormat(const std::string& format)
{
    return isAmong(lowercase(format), {"", "dense", "fakequant", "mixed-precision", "naive-quantized",
                                       "float-quantized", "int-quantized", "pack-quantized",
                                       "nvfp4-pack-quantized", "mxfp4-pack-quantized", "mxfp8-quantized"});
}

} // namespace

CompressedConfig readCompressedConfig(const Assembly& assembly)
{
    const Config& settings = compressedSettings(assembly);
    const std::string format = lowercase(configString(settings, "format"));
    const std::string status = lowercase(configString(settings, "quantization_status"));
    CompressedConfig config{.isDeclared = settings.is_object(),
                            .keepsValues = format == "dense" || format == "fakequant" ||
                                           (!status.empty() && status != "compressed"),
                            .packsAcrossWords = !naturalLess(configString(settings, "version"), "0.21"),
                            .mayLackArrays = assembly.isLoneShard()};
    for (const Config& group : configMember(settings, "config_groups")) {
        const Config& weights = configMember(group, "weights");
        if (!weights.is_object())
            continue;
        const CompressedScheme scheme = schemeOfWeights(weights);
        if (std::ranges::find(config.schemes, scheme) == config.schemes.end())
            config.schemes.push_back(scheme);
        if (config.schemes.size() > maxCompressedSchemes)
            throw readObstacle("config.json is past the limit of {} different schemes.",
                               maxCompressedSchemes);
    }
    return config;
}

std::string unreadCompressedVariant(const Assembly& assembly)
{
    const Config& settings = compressedSettings(assembly);
    std::vector formats{configString(settings, "format"),
                        configString(configMember(settings, "sparsity_config"), "format")};
    for (const Config& group : configMember(settings, "config_groups"))
        formats.push_back(configString(group, "format"));
    if (const auto unread = std::ranges::find_if_not(formats, isReadFormat); unread != formats.end())
        return "compressed-tensors in the format " + excerpt(*unread);
    if (!configMember(configMember(settings, "transform_config"), "config_groups").empty())
        return "compressed-tensors with transforms (SpinQuant, QuIP)";
    return {};
}

} // namespace quantloupe
