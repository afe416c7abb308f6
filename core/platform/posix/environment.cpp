#include "core/platform/environment.h"

#include <cstdlib>

namespace quantloupe {

std::optional<std::string> environmentVariable(const char* name)
{
    const char* value = std::getenv(name);
    if (value == nullptr)
        return std::nullopt;
    return value;
}

std::optional<std::string> homeFolder()
{
    return environmentVariable("HOME");
}

} // namespace quantloupe
