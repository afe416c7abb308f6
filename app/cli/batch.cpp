#include "app/cli/batch.h"

#include "app/cli/batch_table.h"
#include "app/cli/job_monitor.h"
#include "app/cli/job_options.h"
#include "app/cli/report_names.h"
#include "app/cli/wording.h"
#include "core/formats/scheme.h"
#include "core/platform/interruption.h"
#include "core/report/batch_json.h"
#include "core/report/report_format.h"

namespace quantloupe::cli {
namespace {

/// A wrong option is told once, and not as a fault of every checkpoint.
void refuseWrongOptions(const Arguments& arguments)
{
    requireDevice(JobMonitor(arguments, {}).context());
    arguments.number(Option::MinSqnr);
    importanceFrom(arguments);
    if (arguments.has(Option::Scheme))
        parseSchemes(joined(arguments.all(Option::Scheme), ","));
    for (const std::string& file : arguments.all(Option::Report))
        reportFormatOf(file);
}

Span outcomeCell(ExitStatus status)
{
    if (status == Done)
        return {"passed", Style::Good};
    return {status == AnswerIsNo ? "failed" : "not done", Style::Bad};
}

Outcome attempt(const Command& command, const Arguments& arguments, Console& out)
{
    try {
        return Outcome::ofFindings(command.run(arguments, out), arguments.gates);
    } catch (const std::exception&) {
        return Outcome::ofCurrentException();
    }
}

ExitStatus runBatch(const Command& command, Option repeated, const Arguments& arguments, Console& out)
{
    refuseWrongOptions(arguments);
    const std::vector<std::string> checkpoints = arguments.all(repeated);
    const std::vector<std::string> names = shortNamesOf(checkpoints);
    const bool summarizes = !arguments.has(Option::Json) && !arguments.has(Option::Quiet);
    std::optional<BatchJson> json;
    if (arguments.has(Option::Json))
        json.emplace(out.sink(), command.name);

    BatchTable table;
    std::shared_ptr<const Importance> importance;
    ExitStatus worst = Done;
    for (std::size_t index = 0; index < checkpoints.size(); ++index) {
        Arguments turn = arguments;
        // The last value counts. The others stay, so that no report replaces one of them or names its path.
        turn.given[repeated].push_back(checkpoints[index]);
        turn.table = &table;
        turn.sharedImportance = &importance;
        turn.turnName = names[index];
        nameReports(turn, names[index], true);

        std::string document;
        Console collector(document);
        Outcome outcome{CouldNot, "Interrupted before its turn."};
        if (!wasInterrupted()) {
            outcome = attempt(command, turn, json ? collector : out);
            out.flush();
            outcome.tell(names[index]);
            if (summarizes)
                out.line();
        }
        if (json)
            json->add(names[index], outcome.status, outcome.status > AnswerIsNo ? outcome.complaint : "",
                      outcome.status > AnswerIsNo ? std::string_view() : document);
        table.name(names[index], outcomeCell(outcome.status));
        worst = std::max(worst, outcome.status);
    }
    if (json)
        json->finish();
    if (summarizes)
        table.print(out);
    out.flush();
    return worst;
}

} // namespace

ExitStatus runOnEachCheckpoint(const Command& command, Arguments arguments, Console& out)
{
    const Option subject = command.repeated.value_or(Option::Checkpoint);
    const std::vector<std::string> checkpoints = arguments.all(subject);
    if (checkpoints.size() > 1)
        return runBatch(command, subject, arguments, out);
    if (!checkpoints.empty())
        nameReports(arguments, shortNamesOf(checkpoints).front(), false);
    std::vector<Finding> findings = command.run(arguments, out);
    out.flush();
    return Outcome::ofFindings(std::move(findings), arguments.gates).tell();
}

} // namespace quantloupe::cli
