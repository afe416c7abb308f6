#include "core/layouts/settings.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/auto_round.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace quantloupe {

const Config& quantizationSettings(const Config& config)
{
    for (const Config* holder : {&config, &configMember(config, "text_config")}) {
        if (const Config& settings = configMember(*holder, "quantization_config"); !settings.is_null())
            return settings;
    }
    return configMember(config, "quantization");
}

std::string quantizationMethod(const Config& config)
{
    return lowercase(configString(quantizationSettings(config), "quant_method"));
}

int declaredGptqVersion(const Config& settings)
{
    if (contains(lowercase(configString(settings, "quant_method")), "round"))
        return autoRoundGptqVersion(settings);
    const std::string format = configString(settings, "checkpoint_format");
    return lowercase(format.empty() ? configString(settings, "format") : format) == "gptq_v2" ? 2 : 1;
}

std::optional<std::int64_t> declaredSize(const Config& settings, std::initializer_list<std::string_view> keys)
{
    for (const std::string_view key : keys) {
        const Config& size = configMember(settings, key);
        if (size.is_null())
            continue;
        const double value = size.is_number() ? size.get<double>() : 0;
        if (value != -1 && (value < 1 || value > INT32_MAX || value != std::floor(value))) {
            throw inputError("The {} in the quantization config is {}, and not a size.", key,
                             excerpt(configText(size, -1)));
        }
        return static_cast<std::int64_t>(value);
    }
    return std::nullopt;
}

void requireKnownVariant(const Config& settings, std::string_view method, std::string_view key,
                         std::initializer_list<std::string_view> known)
{
    const Config& value = configMember(settings, key);
    const std::string text = value.is_string() ? value.get<std::string>() : configText(value, -1);
    if (!value.is_null() && !isAmong(lowercase(text), known)) {
        throw inputError("The quantization config declares {} with {} {}, which quantloupe does not read.",
                         method, key, excerpt(text));
    }
}

} // namespace quantloupe
