#include "core/containers/json_string.h"

#include "core/base/json.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

void appendJsonString(std::string& text, std::string_view value)
{
    const auto standsForItself = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(value, standsForItself))
        text.append(1, '"').append(value).append(1, '"');
    else
        text += Config(value).dump(-1, ' ', false, Config::error_handler_t::replace);
}

} // namespace quantloupe
