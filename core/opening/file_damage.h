#pragma once

#include "core/containers/truncated_file.h"
#include "core/opening/model_files.h"

#include <set>

namespace quantloupe {

/// Gathers what is wrong with the files of one part of a model, and words it as findings.
class FileDamage {
public:
    explicit FileDamage(const ComponentFiles& component) : m_component(component) {}

    /// A file whose header was read, be it whole or truncated.
    void addOpened(const ContainerContents& declared);
    /// `file` counts in ComponentFiles::weights, and rises from call to call.
    void addTruncated(std::size_t file, const TruncatedFile& truncated);
    void addUnopened(std::size_t file, const Error& cause);
    /// A name in the index that none of the sound arrays has.
    void addUnheld(const std::string& name, const std::string& shard);

    /// The arrays that are known to be lost.
    const std::set<std::string>& lost() const { return m_lost; }
    /// Whether a file is gone and no index says what it held.
    bool hasUnknownLosses() const { return !m_unopened.empty() && m_component.index.empty(); }
    /// How many arrays the files so far list; nothing once one of them did not open.
    std::optional<std::size_t> declaredArrays() const
    {
        return m_unopened.empty() ? std::optional(m_declaredArrays) : std::nullopt;
    }

    std::vector<Finding> findings(const Metadata& metadata) const;

private:
    struct Unopened {
        std::size_t file = 0;
        std::string cause;
        std::vector<std::string> lost;
    };

    Finding missingFiles(std::span<const Unopened* const> files, const Metadata& metadata) const;
    Finding lfsPointers(std::span<const Unopened* const> files, std::uint64_t bytes) const;
    std::string namesOf(std::span<const Unopened* const> files) const;
    std::string lossesOf(std::span<const Unopened* const> files) const;
    std::string arraysText(std::vector<std::string> names) const;

    const ComponentFiles& m_component;
    std::map<fs::path, Unopened> m_unopened;
    std::vector<Finding> m_truncations;
    std::vector<std::string> m_unheld;
    std::set<std::string> m_lost;
    std::uint64_t m_declaredBytes = 0;
    std::size_t m_declaredArrays = 0;
};

} // namespace quantloupe
