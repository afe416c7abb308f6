#include "app/cli/job_options.h"

#include "app/cli/desktop.h"
#include "app/cli/option_row.h"
#include "core/base/byte_size.h"

namespace quantloupe::cli {
namespace {

/// A file never replaces one that another option names. That includes the other checkpoints of a batch.
Destination destinationOfFile(const Arguments& arguments, Option option, const std::string& file)
{
    Destination destination{.path = file, .force = arguments.has(Option::Replace)};
    for (const auto& [other, values] : arguments.given) {
        if (other != option && takesPath(other))
            destination.inUse.insert(destination.inUse.end(), values.begin(), values.end());
    }
    return destination;
}

} // namespace

TensorFilter filterFrom(const Arguments& arguments)
{
    return {arguments.all(Option::Include), arguments.all(Option::Exclude)};
}

ImportanceInput importanceFrom(const Arguments& arguments)
{
    return {.path = arguments.text(Option::Importance)};
}

GateOptions gateOptionsFrom(const Arguments& arguments)
{
    return {.failOn = arguments.text(Option::FailOn, "error"),
            .allowed = arguments.all(Option::Allow),
            .minSqnrDb = arguments.number(Option::MinSqnr)};
}

WriteOptions writeOptionsFrom(const Arguments& arguments)
{
    WriteOptions options{.output = arguments.text(Option::Output),
                         .force = arguments.has(Option::Force),
                         .dryRun = arguments.has(Option::DryRun),
                         .part = arguments.part};
    if (arguments.has(Option::ShardSize))
        options.maxShardBytes = parseByteSize(arguments.text(Option::ShardSize), "--shard-size");
    return options;
}

ReportOptions reportOptionsFrom(const Arguments& arguments)
{
    ReportOptions options;
    if (!arguments.has(Option::Report))
        return options;
    for (const std::string& file : arguments.all(Option::Report))
        options.files.push_back(destinationOfFile(arguments, Option::Report, file));
    options.commandWords = arguments.words;
    options.commandWords.insert(options.commandWords.begin(), arguments.command);
    for (const auto& [option, values] : arguments.given) {
        if (!takesPath(option))
            continue;
        for (const std::string& value : values)
            options.privatePaths.add(value);
    }
    options.findPdfWriter = []() -> ReportWriter {
        return std::bind_front(drawPdfOnDesktop, findDesktopProgram("A PDF is drawn by"));
    };
    return options;
}

std::optional<Destination> destinationFrom(const Arguments& arguments, Option option)
{
    if (!arguments.has(option))
        return std::nullopt;
    return destinationOfFile(arguments, option, arguments.text(option));
}

} // namespace quantloupe::cli
