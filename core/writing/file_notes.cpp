#include "core/writing/file_notes.h"

#include "core/base/text.h"

#include <fmt/core.h>

#include <map>

namespace quantloupe {
namespace {

/// "a, b, c and 12 more"
std::string someNamesText(std::span<const std::string> names)
{
    constexpr std::size_t mostNamed = 20;
    std::string text;
    for (const std::string& name : names.first(std::min(names.size(), mostNamed)))
        text.append(text.empty() ? "" : ", ").append(excerpt(name));
    return names.size() > mostNamed ? fmt::format("{} and {} more", text, countText(names.size() - mostNamed))
                                    : text;
}

} // namespace

std::vector<Finding> notesOnFiles(std::span<const LeftOutFile> leftOut, std::span<const fs::path> setAside,
                                  const fs::path& asideFolder, bool isDryRun)
{
    using Reason = LeftOutFile::Reason;
    std::map<Reason, std::vector<std::string>> names;
    std::vector<std::string> modelFolders;
    for (const auto& [name, reason] : leftOut) {
        if (reason == Reason::OtherWeights && name.ends_with('/'))
            modelFolders.push_back(name.substr(0, name.size() - 1));
        else
            names[reason].push_back(name);
    }
    std::vector<std::string> moved(setAside.begin(), setAside.end());

    std::vector<Finding> notes;
    const auto note = [&](FindingCode code, std::string_view heading, std::span<const std::string> files) {
        if (!files.empty())
            notes.push_back(
                {code, Severity::Note, std::nullopt, fmt::format("{}: {}.", heading, someNamesText(files))});
    };
    note(FindingCode::FilesLeftOut, "Possible secrets or training data", names[Reason::Private]);
    note(FindingCode::FilesLeftOut, "Nothing in the model refers to these", names[Reason::NotNeeded]);
    note(FindingCode::FilesLeftOut, "Other weights", names[Reason::OtherWeights]);
    note(FindingCode::FilesLeftOut, "Settings of the input's quantization", names[Reason::OldSettings]);
    note(FindingCode::FilesLeftOut, "Broken links and special files", names[Reason::Unreadable]);
    note(FindingCode::FilesLeftOut, "Hidden files", names[Reason::Hidden]);
    note(FindingCode::FolderLeftOut, "Folders with weights of their own are not copied", modelFolders);
    note(FindingCode::FilesKept, "These may hold your edits, so they stay in place of the input's",
         names[Reason::OutputHasOwn]);
    note(FindingCode::FilesKept,
         fmt::format(
             "Loaders would mix these with the new model. They may hold your work, so they {} moved to {}",
             isDryRun ? "would be" : "were", asideFolder.string()),
         moved);
    return notes;
}

} // namespace quantloupe
