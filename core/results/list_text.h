#pragma once

// How findings name a few of many.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// "a, b and c", or "a, b, c and 7 more". `first` is not empty.
std::string firstFewText(std::vector<std::string> first, std::int64_t total);
/// "layer 3", "layers 0, 1, 2, 3 and 12 more"
std::string numberedText(std::string_view noun, std::span<const std::int64_t> first, std::int64_t total);
/// The same for the matrices of a stack, of which it names the first eight.
std::string expertsText(std::span<const std::int64_t> matrices);

} // namespace quantloupe
