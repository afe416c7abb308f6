// The only file that includes CLI11, which is slow to compile.

#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/option_row.h"
#include "app/cli/part_option.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/scheme.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <charconv>
#include <cmath>

namespace quantloupe::cli {

OptionRow optionRow(Option option)
{
    switch (option) {
    case Option::Checkpoint:
        return {"CKPT", "PATH",
                "A file, a shard index, a folder, the owner/name of a\n"
                "model in the Hugging Face cache, or demo",
                true};
    case Option::Original:
        return {"ORIGINAL", "PATH", "The model as it was; named as any other checkpoint is", true};
    case Option::Other:
        return {"OTHER", "PATH", "Its quantized or converted copy", true};
    case Option::Saved:
        return {"SAVED", "FILE...", "An .h5 that --report wrote, or the parts of one", true};
    case Option::Map:
        return {"--map", "REGEX=TEXT", "Rename tensors so that they pair; repeatable"};
    case Option::Output:
        return {"-o,--output", "DIR", "The folder to write", true};
    case Option::Scheme:
        return {"--scheme", "S[,S...]", fmt::format("Default: {}", defaultSchemes)};
    case Option::OneScheme:
        return {"--scheme", "S", "The scheme of every linear layer"};
    case Option::Plan:
        return {"--plan", "FILE", "A scheme for each tensor, as `quantloupe plan` writes"};
    case Option::Rule:
        return {"--rule", "GLOB=S",
                "Another scheme, or keep, for the tensors that match;\nrepeatable, and the last match wins"};
    case Option::Layout:
        return {"--layout", "NAME", "fp8, compressed-tensors or comfyui"};
    case Option::Dtype:
        return {"--dtype", "TYPE", "Convert every float to bf16, f16 or f32"};
    case Option::Importance:
        return {"--importance", "FILE",
                "Weigh errors by a llama.cpp imatrix, or by the file\nthat collect_importance.py writes"};
    case Option::Include:
        return {"--include", "GLOB", "Only the tensors whose whole name matches; repeatable"};
    case Option::Exclude:
        return {"--exclude", "GLOB", "Leave out the tensors that match; repeatable"};
    case Option::Bits:
        return {"--bits", "B", "The budget, in bits per weight of the planned tensors"};
    case Option::Size:
        return {"--size", "SIZE", "The budget, as the size of the whole output: 6GB, 6GiB"};
    case Option::Candidates:
        return {"--scheme", "S[,S...]", "The schemes to choose from; default: the target's"};
    case Option::Target:
        return {"--target", "NAME", "Keep to what vllm or transformers loads"};
    case Option::PlanOutput:
        return {"-o,--output", "FILE", "Save the plan, as JSON"};
    case Option::Recipe:
        return {"--recipe", "FILE", "Save it as a YAML recipe for llm-compressor's GPTQ"};
    case Option::Replace:
        return {"--force", "", "Replace files that exist"};
    case Option::MinSqnr:
        return {"--min-sqnr", "DB", "Exit with status 1 if any tensor keeps less than this"};
    case Option::FailOn:
        return {"--fail-on", "LEVEL", "error (default), or warning to exit with 1 on those too"};
    case Option::Allow:
        return {"--allow", "CODE[:GLOB]", "Make notes of these findings, which fail nothing;\nrepeatable"};
    case Option::HeadersOnly:
        return {"--headers-only", "", "Read no values: answer at once, with less"};
    case Option::VerifyHashes:
        return {"--verify-hashes", "", "Hash the files that are in the Hugging Face cache"};
    case Option::All:
        return {"--all", "", "List everything, folding nothing"};
    case Option::ShardSize:
        return {"--shard-size", "SIZE", "The most in one file of weights: 5GB (default), 500MiB"};
    case Option::Force:
        return {"--force", "", "Replace the checkpoint in a folder that is not empty"};
    case Option::DryRun:
        return {"--dry-run", "", "Say what would be written, and write nothing"};
    case Option::Measure:
        return {"--measure", "", "Time each device, and rank the schemes by the result"};
    case Option::Device:
        return {"--device", "DEVICE", "auto (default), cpu, cuda or cuda:N"};
    case Option::Simd:
        return {"--simd", "NAME", "auto (default), or one that `quantloupe hardware` lists"};
    case Option::Part:
        return {"--part", "I/N",
                "Do one share of the job, I counting from 0; auto takes\nit from Slurm or mpirun"};
    case Option::Threads:
        return {"--threads", "N", "Default: one for each core. No result depends on it"};
    case Option::Report:
        return {
            "--report", "FILE",
            "Write a report; repeatable. The name's end picks its\nformat: .html .pdf .md .csv .json .h5"};
    case Option::Json:
        return {"--json", "", "Print a JSON document, and nothing else, on stdout"};
    case Option::Quiet:
        return {"--quiet", "", "Print no progress bar and no summary"};
    }
    return {};
}

namespace {

/// Shows `--scheme S[,S...]` without CLI11's remarks on counts.
class HelpFormatter final : public CLI::Formatter {
public:
    HelpFormatter() { column_width(23); }

    std::string make_option_opts(const CLI::Option* option) const override
    {
        const bool takesValue = option->nonpositional() && option->get_expected_min() > 0;
        return takesValue ? " " + option->get_type_name() : "";
    }

    std::string make_option_usage(const CLI::Option* option) const override
    {
        return option->get_name() + (option->get_allow_extra_args() ? "..." : "");
    }
};

CLI::Option* addOption(CLI::App& parser, const OptionRow& row)
{
    if (row.value.empty())
        return parser.add_flag(row.spelling)->description(row.help)->disable_flag_override();
    // Each use takes one value, so that none swallows CKPT.
    CLI::Option* option = parser.add_option(row.spelling)->description(row.help)->type_name(row.value);
    if (row.value == "FILE...")
        option->expected(1, -1)->allow_extra_args();
    return option->required(row.required)->take_all();
}

} // namespace

bool takesPath(Option option)
{
    const std::string value = optionRow(option).value;
    return value.starts_with("PATH") || value.starts_with("FILE") || value.starts_with("DIR");
}

std::vector<std::string> Arguments::all(Option option) const
{
    return has(option) ? given.at(option) : std::vector<std::string>();
}

std::string Arguments::text(Option option, std::string_view otherwise) const
{
    return has(option) ? given.at(option).back() : std::string(otherwise);
}

std::optional<double> Arguments::number(Option option) const
{
    if (!has(option))
        return std::nullopt;
    const std::string typed = text(option);
    const std::string_view digits = trimmed(typed);
    double value = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (parsed.ec != std::errc() || parsed.ptr != digits.data() + digits.size() || !std::isfinite(value))
        throw usageError("{} takes a number, not \"{}\".", optionRow(option).spelling, typed);
    return value;
}

std::optional<Arguments> parseArguments(const Command& command, std::vector<std::string> words, Console& out)
{
    Arguments arguments{.command = std::string(command.name), .words = words};
    if (command.details == nullptr)
        return arguments;

    const std::string name = fmt::format("quantloupe {}", command.name);
    CLI::App parser(std::string(command.summary) + "\n", name);
    parser.formatter(std::make_shared<HelpFormatter>());
    parser.set_help_flag("-h,--help", "Show this help");
    std::map<Option, const CLI::Option*> options;
    for (const Option option : command.options) {
        CLI::Option* added = addOption(parser, optionRow(option));
        if (option == command.repeated)
            added->expected(1, -1)->allow_extra_args();
        options[option] = added;
    }
    if (!command.whyNotInParts.empty())
        options[Option::Part] = addOption(parser, optionRow(Option::Part))->group("");

    try {
        std::ranges::reverse(words); // CLI11 takes them from the back.
        parser.parse(words);
    } catch (const CLI::CallForHelp&) {
        out.write(fmt::format("{}\n\n{}", trimmed(parser.help()), command.details()));
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw usageError("{}; see `{} --help`.", trimmed(error.what()), name);
    }

    for (const auto& [option, parsed] : options) {
        if (parsed->empty())
            continue;
        // An unset shell variable must not come to mean the current folder, or a default.
        if (std::ranges::any_of(parsed->results(), &std::string::empty))
            throw usageError("The value of {} is empty.", parsed->get_name());
        arguments.given[option] = parsed->results();
    }
    arguments.gates = Gates(arguments.text(Option::FailOn, "error"), arguments.all(Option::Allow));
    if (arguments.has(Option::Part) && !command.whyNotInParts.empty())
        throw usageError("{} does not take --part: {}.", command.name, command.whyNotInParts);
    if (arguments.has(Option::Part))
        arguments.part = parsePart(arguments.text(Option::Part));
    return arguments;
}

} // namespace quantloupe::cli
