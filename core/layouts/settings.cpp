#include "core/layouts/settings.h"

#include "core/base/text.h"

#include <nlohmann/json.hpp>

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
    const std::string format = configString(settings, "checkpoint_format");
    return lowercase(format.empty() ? configString(settings, "format") : format) == "gptq_v2" ? 2 : 1;
}

std::optional<std::int64_t> declaredCount(const Config& config, std::initializer_list<std::string_view> keys)
{
    for (const Config* holder : {&configMember(config, "text_config"), &config}) {
        for (const std::string_view key : keys) {
            const Config& count = configMember(*holder, key);
            if (count.is_number_integer() && count >= 0 && count <= INT32_MAX)
                return count.get<std::int64_t>();
        }
    }
    return std::nullopt;
}

} // namespace quantloupe
