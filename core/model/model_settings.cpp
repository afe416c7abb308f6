#include "core/model/model_settings.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace quantloupe {
namespace {

/// Far above any model's size or context, and small enough that products of two cannot overflow.
constexpr std::int64_t largestSetting = std::int64_t{1} << 28;

bool isUsableNumber(const Config& value)
{
    return value.is_number() && value.get<double>() >= 0 && value.get<double>() < 1e30;
}

} // namespace

std::int64_t ModelSettings::size(std::string_view key, std::optional<std::int64_t> fallback) const
{
    const std::int64_t value = has(key) ? count(key) : fallback.value_or(0);
    if (value < 1)
        throw wrong(key, "a whole number above 0");
    return value;
}

std::int64_t ModelSettings::count(std::string_view key) const
{
    if (!has(key))
        return 0;
    const double value = isUsableNumber((*this)[key]) ? (*this)[key].get<double>() : -1;
    if (value < 0 || value > largestSetting || value != std::floor(value))
        throw wrong(key, fmt::format("a whole number up to {}", countText(largestSetting)));
    return static_cast<std::int64_t>(value);
}

double ModelSettings::number(std::string_view key, std::optional<double> fallback) const
{
    if (!has(key) && fallback)
        return *fallback;
    if (!isUsableNumber((*this)[key]))
        throw wrong(key, "a number that is not negative");
    return (*this)[key].get<double>();
}

std::vector<float> ModelSettings::numbers(std::string_view key, std::size_t length) const
{
    const Config& list = (*this)[key];
    if (!list.is_array() || list.size() != length || !std::ranges::all_of(list, isUsableNumber))
        throw wrong(key, "a list of " + countText(length, "number"));
    return list.get<std::vector<float>>();
}

bool ModelSettings::flag(std::string_view key, bool fallback) const
{
    if (has(key) && !(*this)[key].is_boolean())
        throw wrong(key, "true or false");
    return has(key) ? (*this)[key].get<bool>() : fallback;
}

Error ModelSettings::refusal(std::string_view cause) const
{
    return inputError("Cannot run {}: {}.", m_title, cause);
}

Error ModelSettings::unimplemented(std::string_view key) const
{
    return refusal(fmt::format("its config sets {} to {}, which quantloupe does not implement", key,
                               excerpt(configText((*this)[key], -1))));
}

Error ModelSettings::wrong(std::string_view key, std::string_view expected) const
{
    if (!has(key))
        return refusal(fmt::format("its config does not give {}", key));
    return refusal(fmt::format("its config sets {} to {}, which must be {}", key,
                               excerpt(configText((*this)[key], -1)), expected));
}

} // namespace quantloupe
