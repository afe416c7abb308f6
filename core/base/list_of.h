#pragma once

#include <iterator>
#include <string>
#include <string_view>

namespace quantloupe {

/// One member of each row of a table, for help texts and refusals: "a, b, c", or with `last`, "a, b or c".
template <typename Rows, typename Member>
std::string listOf(const Rows& rows, Member member, std::string_view separator = ", ",
                   std::string_view last = {})
{
    std::string list;
    std::size_t left = std::size(rows);
    for (const auto& row : rows) {
        list.append(row.*member);
        if (--left > 0)
            list.append(left == 1 && !last.empty() ? last : separator);
    }
    return list;
}

} // namespace quantloupe
