// The only file that includes CLI11, which is slow to compile.

#include "app/cli/command.h"
#include "app/cli/console.h"
#include "app/cli/option_row.h"
#include "app/cli/part_option.h"
#include "core/base/error.h"
#include "core/base/home_folder.h"
#include "core/base/text.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <charconv>
#include <cmath>

namespace quantloupe::cli {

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
        const std::string name = option->get_name() + (option->get_allow_extra_args() ? "..." : "");
        return option->get_required() ? name : "[" + name + "]";
    }
};

CLI::Option* addOption(CLI::App& parser, const OptionRow& row)
{
    if (row.value.empty())
        return parser.add_flag(row.spelling)->description(row.help)->disable_flag_override();
    // Each use takes one value, so that none swallows CKPT.
    CLI::Option* option = parser.add_option(row.spelling)->description(row.help)->type_name(row.value);
    if (row.value.ends_with("..."))
        option->expected(1, -1)->allow_extra_args();
    return option->required(row.required)->take_all();
}

/// People type the unit too, as in `--min-sqnr 30dB`.
std::string_view withoutUnit(std::string_view typed, Option option)
{
    const std::size_t start = typed.find_last_of("0123456789.") + 1;
    const std::string unit = lowercase(trimmed(typed.substr(start)));
    const bool isOwnUnit = (option == Option::MinSqnr && unit == "db") ||
                           (option == Option::Bits && isAmong(unit, {"bit", "bits", "bpw"}));
    return isOwnUnit ? typed.substr(0, start) : typed;
}

} // namespace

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
    const std::string_view digits = withoutUnit(trimmed(typed), option);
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
    parser.allow_windows_style_options(false); // A word that starts with a slash is a path there too.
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
        std::vector<std::string>& values = arguments.given[option] = parsed->results();
        if (takesPath(option))
            std::ranges::transform(values, values.begin(), withHomeExpanded);
    }
    arguments.gates = Gates(arguments.text(Option::FailOn, "error"), arguments.all(Option::Allow));
    if (arguments.has(Option::Part) && !command.whyNotInParts.empty())
        throw usageError("{} does not take --part: {}.", command.name, command.whyNotInParts);
    if (arguments.has(Option::Part))
        arguments.part = parsePart(arguments.text(Option::Part));
    return arguments;
}

} // namespace quantloupe::cli
