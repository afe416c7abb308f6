#include "core/base/byte_size.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <charconv>
#include <cmath>

namespace quantloupe {
namespace {

constexpr std::string_view sizePrefixes = "kmgt";

/// 0 for what is not a unit.
double bytesInUnit(std::string_view unit)
{
    if (unit.empty() || unit == "b")
        return 1;
    const std::size_t prefix = sizePrefixes.find(unit.front());
    unit.remove_prefix(1);
    if (prefix == std::string_view::npos || !isAmong(unit, {"b", "ib"}))
        return 0;
    return std::pow(unit == "b" ? 1000.0 : 1024.0, static_cast<double>(prefix + 1));
}

} // namespace

std::uint64_t parseByteSize(std::string_view text, std::string_view what)
{
    const std::string typed = lowercase(trimmed(text));
    const char* end = typed.data() + typed.size();
    double number = 0;
    const std::string_view unit = trimmed({std::from_chars(typed.data(), end, number).ptr, end});
    if (number > 0 && unit.size() == 1 && contains(sizePrefixes, unit)) {
        throw usageError("{0} {1} may mean {1}B (powers of 1000) or {1}iB (powers of 1024); say which.", what,
                         trimmed(text));
    }
    const double unitBytes = bytesInUnit(unit);
    const double bytes = std::round(number * unitBytes);
    const bool isInRange = bytes >= 1 && bytes <= 0x1p53;
    if (!isInRange || (unitBytes == 1 && bytes != number))
        throw usageError("{} takes a size such as 5GB or 500MiB, not \"{}\".", what, text);
    return static_cast<std::uint64_t>(bytes);
}

} // namespace quantloupe
