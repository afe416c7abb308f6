#include "app/cli/manual.h"

#include "app/cli/option_row.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/version.h"

namespace quantloupe::cli {
namespace {

/// Lines that roff prints as they are, and that can be pasted into a shell.
std::string roffText(std::string_view text)
{
    static const std::map<char, std::string_view> escapes{{'\\', "\\e"},  {'-', "\\-"},   {'\'', "\\(aq"},
                                                          {'"', "\\(dq"}, {'`', "\\(ga"}, {'^', "\\(ha"},
                                                          {'~', "\\(ti"}};
    std::string escaped;
    for (const char character : text) {
        if (character == '.' && (escaped.empty() || escaped.back() == '\n'))
            escaped += "\\&";
        escaped += escapes.contains(character) ? escapes.at(character) : std::string_view(&character, 1);
    }
    return escaped;
}

std::string roffOption(const OptionRow& row)
{
    if (row.isOperand())
        return fmt::format("\\fI{}\\fR", roffText(row.spelling));
    std::string text;
    for (const std::string_view name : split(row.spelling, ','))
        text += fmt::format("{}\\fB{}\\fR", text.empty() ? "" : ", ", roffText(name));
    return row.value.empty() ? text : fmt::format("{} \\fI{}\\fR", text, roffText(row.value));
}

/// Prose is filled to the reader's width; paragraphs with indented lines are tables or examples.
std::string roffDetails(std::string_view details)
{
    std::string text;
    while (!details.empty()) {
        const std::string_view paragraph = details.substr(0, details.find("\n\n"));
        const std::string lines = roffText(trimmed(paragraph));
        text += contains(paragraph, "\n ") ? ".PP\n.nf\n" + lines + "\n.fi\n" : ".PP\n" + lines + "\n";
        details.remove_prefix(std::min(details.size(), paragraph.size() + 2));
    }
    return text;
}

std::string roffCommand(const Command& command)
{
    const std::string name = roffText(command.name);
    std::string operands;
    std::string options;
    for (const Option option : command.options) {
        const OptionRow row = optionRow(option);
        if (row.isOperand())
            operands += row.required ? " " + roffOption(row) : " [" + roffOption(row) + "...]";
        options += fmt::format(".TP\n{}\n{}{}\n", roffOption(row), roffText(row.help),
                               row.required && !row.isOperand() ? " (required)" : "");
    }
    const std::string details =
        command.details != nullptr
            ? roffDetails(command.details())
            : fmt::format(".PP\n\\fBquantloupe {} \\-\\-help\\fR lists its options.\n", name);
    return fmt::format(".SS {0}\n\\fBquantloupe {0}\\fR [\\fIOPTIONS\\fR]{1}\n.PP\n{2}.\n{3}{4}", name,
                       operands, roffText(command.summary), options, details);
}

} // namespace

std::string manPage(std::span<const Command> commands)
{
    std::string text = fmt::format(R"(.TH QUANTLOUPE 1 "" "quantloupe {}" "User Commands")", version()) + R"(
.nh
.ad l
.SH NAME
quantloupe \- see what quantization does to a model's weights
.SH SYNOPSIS
\fBquantloupe\fR \fICOMMAND\fR [\fIOPTIONS\fR]
.SH DESCRIPTION
quantloupe inspects, checks, compares and quantizes checkpoints, in bounded memory.
It also runs language models, to measure how far a quantized copy's predictions move.
It downloads nothing, and runs no code from a checkpoint.
.SH OPTIONS
.TP
\fB\-h\fR, \fB\-\-help\fR
Show the help; after a command, that command's
.TP
\fB\-\-version\fR
Show the version
.TP
\fB\-\-generate\fR \fIKIND\fR
Print this page (man), or the completion for bash, zsh or fish
.SH COMMANDS
)";
    for (const Command& command : commands)
        text += roffCommand(command);
    return text + R"(.SH EXIT STATUS
.TP
0
Done. Warnings do not change this.
.TP
1
Done, and the answer is no: a finding of severity error, or a failed gate.
.TP
2
Wrong usage.
.TP
3
An input could not be read, an output could not be written, or the device is not there.
.SH ENVIRONMENT
.TP
\fBHF_HUB_CACHE\fR, \fBHF_HOME\fR
Where the Hugging Face cache is.
.TP
\fBNO_COLOR\fR
Turns colours off.
.TP
\fBTMPDIR\fR
Where temporary files go.
.SH SEE ALSO
The manual, in \fIshare/doc/quantloupe\fR under the prefix of the installation.
)";
}

std::string generatedText(std::span<const std::string> words, std::span<const Command> commands)
{
    const std::map<std::string, decltype(&manPage)> generators{
        {"man", manPage}, {"bash", bashCompletion}, {"zsh", zshCompletion}, {"fish", fishCompletion}};
    const auto found = words.size() == 1 ? generators.find(lowercase(words.front())) : generators.end();
    if (found == generators.end())
        throw usageError("--generate takes one of man, bash, zsh and fish.");
    return found->second(commands);
}

} // namespace quantloupe::cli
