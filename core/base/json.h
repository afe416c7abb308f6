#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace quantloupe {

/// Keeps the order of keys, so that a config that we edit stays recognisable.
using Json = nlohmann::ordered_json;

inline constexpr std::size_t maxConfigBytes = std::size_t{16} << 20;
inline constexpr int maxJsonDepth = 64;

/// Parses a config or descriptor. `source` names it in the Error thrown for bad or oversized text.
Json parseJson(std::string_view text, const std::string& source);
Json readJsonFile(const std::filesystem::path& path);

/// Indented text that ends in a newline. Bytes that are not UTF-8 become U+FFFD.
std::string jsonText(const Json& value);

/// The member `key`, or null if `object` has none or is no object.
const Json& jsonMember(const Json& object, std::string_view key);
/// The member `key` if it is a string, else "".
std::string jsonString(const Json& object, std::string_view key);

} // namespace quantloupe
