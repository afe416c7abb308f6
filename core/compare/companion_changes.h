#pragma once

// The parts of compareCompanions(). Each throws Error for a file that cannot be read.

#include "core/opening/companion_files.h"

namespace quantloupe {

/// Collects findings of one code.
class CompanionChanges {
public:
    CompanionChanges(FindingCode code, std::vector<Finding>& findings) : m_code(code), m_findings(&findings)
    {
    }

    void add(std::string message, Severity severity = Severity::Warning);
    /// `after` is empty for an entry that the copy lacks.
    void addEntry(std::string_view place, std::string_view key, std::string_view before,
                  std::string_view after, Severity severity = Severity::Warning);

private:
    FindingCode m_code;
    std::vector<Finding>* m_findings;
};

/// For two GGUF files: the entries whose keys start with `prefix`.
void compareMetadata(const Checkpoint& original, const Checkpoint& other, std::string_view prefix,
                     CompanionChanges& changes);

void compareConfigs(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);
void compareTokenizers(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);
void compareChatTemplates(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);
void findLostFiles(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);
void findLostRopeScaling(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);
void findDemotedSpecialTokens(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);

} // namespace quantloupe
