#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/formats/number_format.h"

#include <quantloupe/fp8_format.h>

#include <nlohmann/json.hpp>

#include <ostream>

namespace quantloupe {

std::uint8_t Fp8Format::encode(float value) const
{
    return static_cast<std::uint8_t>(encodeFloat(fp8Spec(dtype()).value_or(FloatSpec{}), value));
}

float Fp8Format::decode(std::uint8_t code) const
{
    return decodeFloat(fp8Spec(dtype()).value_or(FloatSpec{}), code);
}

std::string Fp8Format::toJson() const
{
    return Json(name()).dump();
}

Fp8Format Fp8Format::fromJson(std::string_view json)
{
    const Config value = parseConfig(json, "An FP8 format");
    if (!value.is_string())
        throw inputError("An FP8 format is a JSON string, not {}.", excerpt(json));
    return fromName(value.get<std::string>());
}

Fp8Format Fp8Format::fromName(std::string_view name)
{
    for (const Fp8Format format : {E4M3, E5M2}) {
        if (lowercase(name) == format.name())
            return format;
    }
    throw usageError("\"{}\" is not an FP8 format; they are e4m3 and e5m2.", excerpt(name));
}

std::ostream& operator<<(std::ostream& stream, Fp8Format format)
{
    return stream << format.name();
}

} // namespace quantloupe
