#pragma once

#include "core/jobs/job.h"
#include "core/report/make_report.h"
#include "core/report/report_file.h"

namespace quantloupe {

/// The reports that a job is asked to write.
struct ReportOptions {
    /// The extension of each file chooses its format. The job adds its own inputs and outputs to `inUse`.
    std::vector<Destination> files;
    /// The command that reports quote, from its name on: "analyze", "/data/model".
    std::vector<std::string> commandWords;
    /// Paths in those words whose folders must be hidden. The job adds its own inputs and outputs.
    PrivatePaths privatePaths;
    /// Called before any work if a file is a PDF, which core cannot draw. It may throw to refuse.
    std::function<ReportWriter()> findPdfWriter;
    /// May add to a new report, such as a remark, before it is written. Scrub such text with `paths`.
    std::function<void(Report& report, const PrivatePaths& paths)> amend;
};

/// The steps by which every job makes and writes its reports.
class ReportFiles {
public:
    /// Gathers maps whose values take at most `bytes`.
    using MapSource = std::function<std::vector<PooledMap>(std::uint64_t bytes, const Execution&)>;
    using HarmMapSource = std::function<std::vector<HarmMap>(const Execution&)>;

    /// Throws an Error for a file that could not be written, so construct this before any work. `inUse` holds
    /// the job's inputs and its other outputs.
    ReportFiles(const ReportOptions& options, std::span<const fs::path> inUse, Part part = {});

    bool wanted() const { return !m_files.empty(); }
    bool wantsMaps() const { return m_mapBytes > 0; }
    /// Keeps the checkpoint's folders out of the reports.
    void hideFoldersOf(const Checkpoint& checkpoint) { m_private.add(checkpoint); }

    /// `device` is a Backend::name(). Calls `maps` and `harmMaps` only if one of the formats shows maps.
    Report make(ReportedResult result, std::string device, const JobContext& context,
                const MapSource& maps = {}, const HarmMapSource& harmMaps = {}) const;
    /// If one file fails, the others are still written, and then the first failure is thrown.
    void write(const Report& report, const JobContext& context) const;

private:
    std::vector<Destination> m_files;
    std::vector<std::string> m_commandWords;
    PrivatePaths m_private;
    std::function<void(Report&, const PrivatePaths&)> m_amend;
    ReportWriter m_pdfWriter;
    std::uint64_t m_mapBytes = 0;
};

/// The destination, with `inUse` added to the paths that it must not replace.
Destination protecting(Destination destination, std::span<const fs::path> inUse);
/// For one of a job's outputs: throws an Error if it could not be written, or would replace a path in
/// `inUse`. Returns it as protecting() does, and adds its path to `inUse`.
std::optional<Destination> requireOptionalDestination(const std::optional<Destination>& destination,
                                                      decltype(Destination::isOfSameKind) isOfSameKind,
                                                      std::vector<fs::path>& inUse);

} // namespace quantloupe
