#pragma once

#include "core/platform/file_system.h"

#include <set>
#include <string>

namespace quantloupe {

struct Checkpoint;

/// The user's files. What is made to be published names them without their folders.
class PrivatePaths {
public:
    /// As it was typed. The name of a model in the Hugging Face cache is no path, and is left out.
    void add(const fs::path& path);
    void add(const Checkpoint& checkpoint);

    /// Cuts these paths, and any other absolute one, to their last components.
    std::string scrub(std::string text) const;
    /// Cuts a word of a command that is one of these paths, alone or after its option: `--report=a/b.md`.
    std::string scrubWord(const std::string& word) const;

private:
    void addFoldersAbove(const fs::path& path);

    std::set<std::string> m_paths;
    std::set<std::string, std::greater<>> m_folders; ///< Each comes before its parent.
};

} // namespace quantloupe
