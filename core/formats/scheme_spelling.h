#pragma once

// The names that other tools give to schemes, such as W4A16 and int4-g128.

#include <string>
#include <string_view>

namespace quantloupe {

struct SchemeSpelling {
    /// In the grammar of schemes, in lower case: "int4:group128". Text that is no scheme stays wrong.
    std::string usual;
    /// A sentence for the user if the name leaves a choice open, or implies more than we do. Else empty.
    std::string remark;
};

SchemeSpelling readSchemeSpelling(std::string_view typed);

} // namespace quantloupe
