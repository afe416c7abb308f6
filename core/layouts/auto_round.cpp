#include "core/layouts/auto_round.h"

#include "core/base/text.h"
#include "core/layouts/layout.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Early releases named the packing in `backend`.
std::string autoRoundFormat(const Config& settings)
{
    const std::string format = configString(settings, "packing_format");
    return lowercase(format.empty() ? configString(settings, "backend") : format);
}

bool isAtMostEightBits(const Config& scheme, std::string_view key)
{
    const Config& bits = configMember(scheme, key);
    return bits.is_number() && bits <= 8;
}

/// `extra_config` also lists the layers that are left in 16 bits.
bool isLeftByAutoRound(const Config& layer)
{
    return layer.contains("bits") && !isAtMostEightBits(layer, "bits");
}

/// For the model's settings, or those of one layer.
std::string unreadAutoRoundScheme(const Config& scheme, Convention packing)
{
    const std::string type = configString(scheme, "data_type");
    if (!isAmong(lowercase(type), {"", "int", "int_sym", "int_asym"}))
        return "auto-round's data type " + excerpt(type);
    if (isAtMostEightBits(scheme, "act_bits"))
        return "auto-round with quantized activations";
    if (!configMember(scheme, "rotation_config").empty() || !configMember(scheme, "spinquant_config").empty())
        return "auto-round with rotations";
    if (packing == Convention::Awq && scheme.contains("bits") && configMember(scheme, "bits") != 4)
        return "auto-round in AWQ's packing of other than 4 bits";
    return {};
}

} // namespace

Convention declaredPacking(const Config& config)
{
    const Convention declared = declaredConvention(config);
    if (declared != Convention::AutoRound)
        return declared;
    const std::string format = autoRoundFormat(quantizationSettings(config));
    if (isAmong(format, {"auto_round:auto_awq", "auto_round:awq"}))
        return Convention::Awq;
    return isAmong(format, {"", "auto", "auto_round", "auto_round:auto_gptq", "auto_round:gptq",
                            "auto_round:gptq:exllamav2", "auto_round:gptqmodel"})
               ? Convention::Gptq
               : Convention::Unread;
}

int autoRoundGptqVersion(const Config& settings)
{
    return isAmong(autoRoundFormat(settings), {"auto_round", "auto_round:gptqmodel"}) ? 2 : 1;
}

std::optional<std::int64_t> sizeOfAllAutoRoundLayers(const Config& settings, std::string_view key)
{
    for (const Config& layer : configMember(settings, "extra_config")) {
        const Config& size = configMember(layer, key);
        if (!isLeftByAutoRound(layer) && !size.is_null() && size != configMember(settings, key))
            return std::nullopt;
    }
    return declaredSize(settings, {key});
}

std::string unreadAutoRoundVariant(const Assembly& assembly)
{
    if (assembly.declared() != Convention::AutoRound)
        return {};
    const Config& settings = assembly.quantization();
    const Convention packing = declaredPacking(assembly.config());
    std::string variant = unreadAutoRoundScheme(settings, packing);
    for (const Config& layer : configMember(settings, "extra_config")) {
        if (variant.empty() && !isLeftByAutoRound(layer))
            variant = unreadAutoRoundScheme(layer, packing);
    }
    if (variant.empty() && packing == Convention::Unread)
        return "auto-round in the packing " + excerpt(autoRoundFormat(settings));
    return variant;
}

} // namespace quantloupe
