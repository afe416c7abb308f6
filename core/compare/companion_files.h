#pragma once

// The parts of compareCompanions(). Each throws Error for a file that cannot be read.

#include "core/opening/checkpoint.h"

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

bool isGgufFile(const Checkpoint& checkpoint);
/// Whether files beside the weights belong to the model. A lone file has none, and a GGUF needs none.
bool hasCompanionFiles(const Checkpoint& checkpoint);
/// Null if the model has no such file.
std::shared_ptr<const ByteSource> companionFile(const Checkpoint& checkpoint, std::string_view name);
/// JSON's null if the model has no such file.
Config companionJson(const Checkpoint& checkpoint, std::string_view name);
/// The whole file. Throws Error past a size that no tokenizer has.
std::string companionText(const ByteSource& file);
/// Empty if it is absent.
std::string metadataText(const Checkpoint& checkpoint, const std::string& key);
/// For two GGUF files: the entries whose keys start with `prefix`.
void compareMetadata(const Checkpoint& original, const Checkpoint& other, std::string_view prefix,
                     CompanionChanges& changes);

void compareConfigs(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);
void compareTokenizers(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);
void compareChatTemplates(const Checkpoint& original, const Checkpoint& other, CompanionChanges& changes);

} // namespace quantloupe
