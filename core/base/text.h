#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// Lowers ASCII letters only.
std::string lowercase(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string_view withoutByteOrderMark(std::string_view text);
bool contains(std::string_view text, std::string_view part);
bool isAmong(std::string_view word, std::initializer_list<std::string_view> words);
std::vector<std::string_view> split(std::string_view text, char separator);
/// The start of a text from a file, short enough for a message.
std::string excerpt(std::string_view text);

/// Shell-style `*`, `?` and `[...]` over the whole name. A name also matches itself, brackets and all.
bool matchesGlob(const std::string& name, const std::string& glob);

/// Orders runs of digits by value, so that layer 2 comes before layer 10.
bool naturalLess(std::string_view left, std::string_view right);

/// "1.50 GiB"
std::string bytesText(std::uint64_t bytes);
/// "1,234,567"
std::string countText(std::uint64_t count);
/// "1 tensor", "1,200 tensors"
std::string countText(std::uint64_t count, std::string_view noun);

} // namespace quantloupe
