#pragma once

// For headers and indexes, which are too large to hold as trees.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace quantloupe {

/// Of one string. Metadata may hold a whole config as one.
inline constexpr std::size_t maxJsonTokenBytes = std::size_t{96} << 20;

struct JsonEvent {
    /// Count is an integer that is not negative. End closes the Object or Array at the same path.
    enum class Kind : std::uint8_t { Object, Array, End, String, Count, Null, True, Other };

    Kind kind = Kind::Other;
    std::span<const std::string> path; ///< The keys from the root, with "" for an item of an array.
    std::string_view text;             ///< Of a String, or of a number with a fraction.
    std::uint64_t count = 0;
};

/// Visits each value in order. `source` names the text in the Error for bad syntax or deep nesting.
void walkJson(std::string_view text, const std::string& source,
              const std::function<void(const JsonEvent&)>& visit);

} // namespace quantloupe
