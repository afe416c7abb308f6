#pragma once

#include <quantloupe/error.h>

#include <fmt/core.h>

namespace quantloupe {

template <typename... Args>
Error usageError(fmt::format_string<Args...> text, Args&&... args)
{
    return {Error::Kind::Usage, fmt::format(text, std::forward<Args>(args)...)};
}

template <typename... Args>
Error inputError(fmt::format_string<Args...> text, Args&&... args)
{
    return {Error::Kind::Input, fmt::format(text, std::forward<Args>(args)...)};
}

template <typename... Args>
Error outputError(fmt::format_string<Args...> text, Args&&... args)
{
    return {Error::Kind::Output, fmt::format(text, std::forward<Args>(args)...)};
}

template <typename... Args>
Error deviceError(fmt::format_string<Args...> text, Args&&... args)
{
    return {Error::Kind::Device, fmt::format(text, std::forward<Args>(args)...)};
}

} // namespace quantloupe
