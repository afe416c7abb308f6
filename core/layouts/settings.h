#pragma once

// What a model's config states of its quantization.

#include "core/base/json.h"
#include "core/layouts/encoding.h"

#include <cstdint>
#include <optional>

namespace quantloupe {

/// The quantization settings, which multimodal models nest and MLX names otherwise; null if there are none.
const Config& quantizationSettings(const Config& config);
/// Their `quant_method` in lower case, or "".
std::string quantizationMethod(const Config& config);
/// The convention of that name: None without a name, and Unread for one that we do not know.
Convention declaredConvention(const Config& config);
/// 1 or 2, from GPTQ's settings.
int declaredGptqVersion(const Config& settings);

/// A count of bits or a group size under the first of `keys` that the settings have: -1, or positive.
std::optional<std::int64_t> declaredSize(const Config& settings,
                                         std::initializer_list<std::string_view> keys);
/// Throws Error if the settings give `key` a value, in any letter case, that is not one of `known`.
void requireKnownVariant(const Config& settings, std::string_view method, std::string_view key,
                         std::initializer_list<std::string_view> known);

} // namespace quantloupe
