#include "core/report/private_paths.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/hub/hub_name.h"
#include "core/opening/checkpoint.h"
#include "core/opening/hub_cache.h"

#include <algorithm>
#include <cctype>

namespace quantloupe {
namespace {

constexpr std::string_view slashes = "/\\";
constexpr std::string_view endsOfPath = " \t\r\n\"'`";

bool startsAPath(std::string_view text, std::size_t at)
{
    if (at == 0)
        return true;
    if (text[at - 1] == ':') // file:///home, but not https://host
        return !text.substr(at).starts_with("//") || text.substr(at).starts_with("///");
    return contains(" \t\r\n\"'`([{=,;", text.substr(at - 1, 1));
}

/// Unless nothing follows it, since it is then the last component.
void eraseFolder(std::string& text, const std::string& folder)
{
    for (std::size_t at = 0; (at = text.find(folder, at)) != std::string::npos; ++at) {
        const std::size_t rest = text.find_first_not_of(slashes, at + folder.size());
        if (startsAPath(text, at) && rest != std::string::npos && !contains(endsOfPath, text.substr(rest, 1)))
            text.erase(at, rest - at);
    }
}

/// Where a drive's letter and colon start, if they come just before `slash`.
std::size_t withDrive(std::string_view text, std::size_t slash)
{
    const bool hasDrive = slash >= 2 && text[slash - 1] == ':' &&
                          std::isalpha(static_cast<unsigned char>(text[slash - 2])) != 0 &&
                          (startsAPath(text, slash - 2) || text[slash - 3] == '/');
    return hasDrive ? slash - 2 : slash;
}

/// Folders of Windows often have spaces, so a path with backslashes may run on to the start of the next.
std::size_t endOfPathAt(std::string_view text, std::size_t slash)
{
    const std::size_t end = text[slash] == '/'
                                ? text.find_first_of(endsOfPath, slash)
                                : std::min(text.find_first_of("\t\r\n\"`:", slash), text.find(" \\", slash));
    return std::min(end, text.size());
}

/// Configs and indexes hold paths too, such as that of the model they were made from.
void eraseUnknownFolders(std::string& text)
{
    for (std::size_t at = 0; (at = text.find_first_of(slashes, at)) != std::string::npos; ++at) {
        const std::size_t start = withDrive(text, at);
        const bool isRoot = text[at] == '/' || text.compare(at, 2, R"(\\)") == 0;
        if (start == at && !(isRoot && startsAPath(text, at)))
            continue;
        const std::string_view separators = text[at] == '\\' ? "\\" : "/";
        const std::size_t end = endOfPathAt(text, at);
        const std::string_view path = std::string_view(text).substr(at, end - at);
        const std::size_t slash = path.find_last_of(separators, path.find_last_not_of(separators));
        // Slashes alone, as before a comment in code, are no folder.
        if (slash > path.find_first_not_of(separators)) {
            text.erase(start, at - start + slash + 1);
            at = start;
        }
    }
}

bool namesCachedModel(const fs::path& path)
{
    try {
        return !isTaken(path) && findCachedModel(path);
    } catch (const Error&) {
        return true; // In a revision that the cache lacks, which opening it will say.
    }
}

/// "." has the name of the folder that it is.
std::string lastComponent(const fs::path& path)
{
    std::error_code ignored;
    const fs::path whole = fs::absolute(path, ignored).lexically_normal();
    return (whole.has_filename() ? whole : whole.parent_path()).filename();
}

} // namespace

void PrivatePaths::add(const fs::path& path)
{
    if (path.empty() || isHubName(path.string()) || namesCachedModel(path))
        return;
    m_paths.insert(path);
    addFoldersAbove(path);
    std::error_code ignored;
    addFoldersAbove(fs::absolute(path, ignored));
    addFoldersAbove(fs::weakly_canonical(path, ignored));
}

void PrivatePaths::add(const Checkpoint& checkpoint)
{
    if (!checkpoint.folder.empty())
        add(checkpoint.folder / "");
    for (const fs::path& file : checkpoint.files)
        add(file);
}

void PrivatePaths::addFoldersAbove(const fs::path& path)
{
    // "model/" may as well be the start of a tensor's name.
    if (path.is_relative() && !path.native().starts_with("../"))
        return;
    for (auto folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
        std::string text = folder.string() + '/';
        m_folders.insert(text);
        // A message may repeat a path as a user of Windows typed it.
        std::ranges::replace(text, '/', '\\');
        m_folders.insert(text);
    }
}

std::string PrivatePaths::scrub(std::string text) const
{
    if (text.find_first_of(slashes) == std::string::npos)
        return text;
    for (const std::string& folder : m_folders)
        eraseFolder(text, folder);
    eraseUnknownFolders(text);
    return text;
}

std::string PrivatePaths::scrubWord(const std::string& word) const
{
    const auto isPath = [&](const std::string& text) {
        const std::string path = fs::path(text).string();
        return path.starts_with("~/") || m_paths.contains(path);
    };
    if (isPath(word))
        return pathOperand(lastComponent(word));
    const std::size_t option = word.starts_with("--") ? word.find('=') + 1 : 2;
    if (word.starts_with('-') && word.size() > option && isPath(word.substr(option)))
        return word.substr(0, option) + lastComponent(word.substr(option));
    return word;
}

} // namespace quantloupe
