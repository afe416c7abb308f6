#include "core/platform/windows/path.h"

#include <algorithm>

namespace quantloupe::fs {
namespace {

/// No real drive has this name.
constexpr std::string_view driveOfShare = "*:";

} // namespace

path::iterator::iterator(std::vector<path> steps)
    : m_steps(std::make_shared<std::vector<path>>(std::move(steps)))
{
}

path::path(std::string text) : m_text(std::move(text))
{
    std::ranges::replace(m_text, '\\', '/');
    constexpr std::string_view longShare = "//?/UNC/";
    constexpr std::string_view longPath = "//?/";
    if (m_text.starts_with(longShare))
        m_text.replace(0, longShare.size(), "//");
    else if (m_text.starts_with(longPath) && m_text.find(':') == longPath.size() + 1)
        m_text.erase(0, longPath.size());
}

std::string_view path::share() const
{
    const std::size_t afterServer = m_text.starts_with("//") ? m_text.find('/', 2) : std::string::npos;
    if (afterServer == std::string::npos || afterServer == 2)
        return {};
    return std::string_view(m_text).substr(0, m_text.find('/', afterServer + 1));
}

std::filesystem::path path::disguised() const
{
    std::string text = m_text;
    if (const std::size_t length = share().size(); length > 0)
        text.replace(0, length, std::string(driveOfShare) + (length == text.size() ? "/" : ""));
    std::wstring wide(text.size(), 0);
    std::ranges::transform(text, wide.begin(), [](unsigned char byte) { return static_cast<wchar_t>(byte); });
    return wide;
}

path path::undisguised(const std::filesystem::path& result) const
{
    std::string text(result.native().size(), 0);
    std::ranges::transform(result.native(), text.begin(),
                           [](wchar_t byte) { return static_cast<char>(byte); });
    if (!share().empty() && text.starts_with(driveOfShare))
        text.replace(0, driveOfShare.size(), share());
    return text;
}

path& path::operator/=(const path& other)
{
    return *this = other.is_absolute() ? other : undisguised(disguised() / other.disguised());
}

path& path::concat(const path& other)
{
    m_text += other.m_text;
    return *this;
}

path& path::replace_extension(const path& extension)
{
    return *this = undisguised(disguised().replace_extension(extension.disguised()));
}

path path::relative_path() const
{
    return undisguised(disguised().relative_path());
}

path path::parent_path() const
{
    return undisguised(disguised().parent_path());
}

path path::filename() const
{
    return undisguised(disguised().filename());
}

path path::stem() const
{
    return undisguised(disguised().stem());
}

path path::extension() const
{
    return undisguised(disguised().extension());
}

path path::lexically_normal() const
{
    return undisguised(disguised().lexically_normal());
}

path path::lexically_relative(const path& base) const
{
    return share() == base.share() ? undisguised(disguised().lexically_relative(base.disguised())) : path();
}

bool path::has_root_path() const
{
    return disguised().has_root_path();
}

bool path::is_absolute() const
{
    return disguised().is_absolute();
}

path::iterator path::begin() const
{
    std::vector<path> steps;
    for (const std::filesystem::path& step : disguised())
        steps.push_back(undisguised(step));
    return iterator(std::move(steps));
}

int path::compare(const path& other) const
{
    const int ofShares = share().compare(other.share());
    return ofShares != 0 ? ofShares : disguised().compare(other.disguised());
}

} // namespace quantloupe::fs
