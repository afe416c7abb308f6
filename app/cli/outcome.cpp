#include "app/cli/outcome.h"

#include "app/cli/console.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/platform/terminal.h"
#include "core/writing/checkpoint_writer.h"

#include <algorithm>

namespace quantloupe::cli {

Outcome Outcome::ofFindings(std::vector<Finding> findings, const Gates& gates)
{
    std::erase_if(findings, [&](const Finding& finding) { return !gates.fails(finding); });
    if (findings.empty())
        return {};
    std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
    const auto errors = std::ranges::count(findings, Severity::Error, &Finding::severity);
    const std::string& first = findings.front().message;
    if (findings.size() == 1)
        return {AnswerIsNo, first};
    const std::string count = errors > 0 ? countText(errors, "error") : countText(findings.size(), "warning");
    return {AnswerIsNo, fmt::format("{}; the first: {}", count, first)};
}

Outcome Outcome::ofCurrentException()
{
    try {
        throw;
    } catch (const Error& error) {
        return {error.kind() == Error::Kind::Usage ? WrongUsage : CouldNot, error.what()};
    } catch (const WriteCancelled& cancelled) {
        return {CouldNot, fmt::format("Interrupted. {}", cancelled.what())};
    } catch (const Cancelled&) {
        return {CouldNot, "Interrupted; nothing was written."};
    } catch (const std::bad_alloc&) {
        return {CouldNot, "Out of memory; fewer --threads, or fewer tensors with --include, need less."};
    } catch (const std::exception& error) {
        return {CouldNot, fmt::format("Cannot go on: {}.", error.what())};
    }
}

ExitStatus Outcome::tell(const std::string& subject) const
{
    if (status != Done) {
        const Span sentence(subject.empty() ? complaint : subject + ": " + complaint);
        writeToStandardError("quantloupe: " + sentence.text() + '\n');
    }
    return status;
}

} // namespace quantloupe::cli
