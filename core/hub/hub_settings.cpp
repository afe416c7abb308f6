#include "core/hub/hub_settings.h"

#include "core/base/file_tree.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/platform/environment.h"

#include <algorithm>

namespace quantloupe {
namespace {

std::string settingText(const char* variable)
{
    return std::string(trimmed(environmentVariable(variable).value_or("")));
}

bool isSwitchedOn(const char* variable)
{
    return isAmong(lowercase(settingText(variable)), {"1", "on", "yes", "true"});
}

int timeoutSeconds(const char* variable)
{
    constexpr int usualSeconds = 10;
    constexpr int longestSeconds = 86'400;
    const std::string text = settingText(variable);
    const std::optional<int> seconds = text.empty() ? 0 : parseInteger<int>(text);
    if (!seconds || *seconds < 0)
        throw usageError("{} must be a whole number of seconds, not \"{}\".", variable, excerpt(text));
    return *seconds == 0 ? usualSeconds : std::min(*seconds, longestSeconds);
}

std::string cleanedToken(std::string text, const std::string& source)
{
    // Windows PowerShell writes UTF-16.
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
        std::erase(text.erase(0, 2), '\0');
    const std::string_view token = trimmed(withoutByteOrderMark(text));
    if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; }))
        throw inputError("{} must hold one access token, and nothing else.", source);
    return std::string(token);
}

std::string findToken()
{
    for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
        if (std::string token = cleanedToken(settingText(variable), variable); !token.empty())
            return token;
    }
    constexpr std::uint64_t mostBytes = 16 << 10;
    fs::path file = pathFromEnvironment("HF_TOKEN_PATH");
    if (file.empty())
        file = huggingFaceHome() / "token";
    if (entryKindOf(file) == EntryKind::Absent)
        return {};
    return cleanedToken(openFile(file)->readStart(mostBytes), file.string());
}

} // namespace

HubSettings HubSettings::fromEnvironment()
{
    std::string endpoint = settingText("HF_ENDPOINT");
    endpoint.erase(endpoint.find_last_not_of('/') + 1);
    return {.endpoint = endpoint.empty() ? "https://huggingface.co" : endpoint,
            .token = isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") ? "" : findToken(),
            .listingTimeoutSeconds = timeoutSeconds("HF_HUB_ETAG_TIMEOUT"),
            .downloadTimeoutSeconds = timeoutSeconds("HF_HUB_DOWNLOAD_TIMEOUT")};
}

std::string variableThatSetsOffline()
{
    const char* variable = settingText("HF_HUB_OFFLINE").empty() ? "TRANSFORMERS_OFFLINE" : "HF_HUB_OFFLINE";
    return isSwitchedOn(variable) ? variable : "";
}

fs::path pathFromEnvironment(const char* variable)
{
    const std::string text = fs::path(environmentVariable(variable).value_or(""));
    const std::optional<std::string> home = homeFolder();
    return text.starts_with("~/") && home ? fs::path(*home) / text.substr(2) : fs::path(text);
}

fs::path huggingFaceHome()
{
    if (fs::path home = pathFromEnvironment("HF_HOME"); !home.empty())
        return home;
    const fs::path cache = pathFromEnvironment("XDG_CACHE_HOME");
    return (cache.empty() ? fs::path(homeFolder().value_or("")) / ".cache" : cache) / "huggingface";
}

} // namespace quantloupe
