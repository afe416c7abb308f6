#pragma once

#include "app/cli/command.h"
#include "core/report/destination.h"
#include "core/report/make_report.h"

#include <functional>

namespace quantloupe {
struct Execution;
}

namespace quantloupe::cli {

class Job;

/// Where `option` writes `file`: never over a file that another option names, and with --force if it was
/// given.
Destination destinationFrom(const Arguments& arguments, Option option, const std::string& file);

/// The files that `--report` asks for.
class Reports {
public:
    /// Gathers maps within a number of bytes.
    using MapSource = std::function<std::vector<PooledMap>(std::uint64_t bytes, const Execution&)>;

    /// Throws for a file that could not be written, so make it before any work.
    explicit Reports(const Arguments& arguments);

    bool wanted() const { return !m_files.empty(); }
    /// Keeps the checkpoint's folders out of the reports.
    void addInput(const Checkpoint& checkpoint) { m_private.add(checkpoint); }

    /// Runs `maps` only if a format shows them.
    Report make(ReportedResult result, std::string device, const Job& job, const MapSource& maps = {}) const;
    /// One that fails does not keep the others from being written. Call it outside Job::run.
    void write(const Report& report) const;

private:
    std::vector<Destination> m_files;
    std::vector<std::string> m_words;
    PrivatePaths m_private;
    std::uint64_t m_mapBytes = 0;
    std::filesystem::path m_desktopProgram; ///< Empty without a PDF.
};

} // namespace quantloupe::cli
