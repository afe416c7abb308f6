#include "core/report/printable.h"

#include "core/base/json.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace quantloupe {
namespace {

/// The bytes of the control character that valid UTF-8 starts with, or 0.
std::size_t leadingControlBytes(std::string_view text)
{
    const auto startsWithin = [text](std::string_view first, std::string_view last) {
        const std::string_view start = text.substr(0, first.size());
        return start >= first && start <= last;
    };
    if (text.front() == '\t' || text.front() == '\n')
        return 0;
    if (static_cast<unsigned char>(text.front()) < ' ' || text.front() == '\x7F')
        return 1;
    if (startsWithin("\xC2\x80", "\xC2\x9F"))
        return 2;
    // U+2028 to U+202E, and U+2066 to U+2069.
    // NOLINTNEXTLINE(misc-misleading-bidirectional)
    return startsWithin("\xE2\x80\xA8", "\xE2\x80\xAE") || startsWithin("\xE2\x81\xA6", "\xE2\x81\xA9") ? 3
                                                                                                        : 0;
}

} // namespace

std::string printableText(std::string_view text)
{
    if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
        return std::string(text);
    const auto valid =
        Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
    std::string printable;
    for (std::string_view rest = valid; !rest.empty();) {
        const std::size_t control = leadingControlBytes(rest);
        for (const char byte : rest.substr(0, control))
            printable += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
        if (control == 0)
            printable += rest.front();
        rest.remove_prefix(std::max<std::size_t>(control, 1));
    }
    return printable;
}

} // namespace quantloupe
