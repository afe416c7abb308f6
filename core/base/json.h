#pragma once

#include "core/platform/file_system.h"

#include <nlohmann/json_fwd.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace quantloupe {

/// For documents that we write: keys stay in the order given.
using Json = nlohmann::ordered_json;
/// For what we read: keys are sorted, so a config with many of them stays quick.
using Config = nlohmann::json;

/// A config may list every module of a model with millions of arrays.
inline constexpr std::size_t maxConfigBytes = std::size_t{256} << 20;
inline constexpr std::size_t maxConfigValues = 8'000'000;
inline constexpr int maxJsonDepth = 64;

/// Quotes Python's NaN and Infinity, which are not JSON, and enforces the limits on depth and values before
/// any tree is built. `source` names the text in an Error.
std::string withPythonNumbersQuoted(std::string_view text, const std::string& source,
                                    std::size_t maxValues = maxConfigValues);

/// Parses a config or descriptor. `source` names it in the Error thrown for bad or oversized text.
/// Python's NaN and Infinity become marked strings, which configText() turns back.
Config parseConfig(std::string_view text, const std::string& source);
Config readConfig(const fs::path& path);

/// Indented text that ends in a newline; with an indent of -1, one line and no newline. Bytes that are not
/// UTF-8 become U+FFFD.
std::string configText(const Config& value, int indent = 2);
/// Adds `value` in quotes. Quick, for the names of a header or an index, which come by the 100,000.
void appendJsonString(std::string& text, std::string_view value);

/// The member `key`, or null if `object` has none or is no object.
const Config& configMember(const Config& object, std::string_view key);
/// The member `key` if it is a string, else "".
std::string configString(const Config& object, std::string_view key);

/// The parser's own words for a syntax error, without its error number.
std::string syntaxErrorText(const std::exception& error);

} // namespace quantloupe
