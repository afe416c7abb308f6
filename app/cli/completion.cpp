#include "app/cli/manual.h"
#include "app/cli/option_row.h"
#include "app/cli/wording.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/devices/model_fit.h"
#include "core/formats/scheme.h"
#include "core/planning/targets.h"
#include "core/results/finding_code.h"

#include "core/base/list_of.h"

#include <fmt/core.h>

namespace quantloupe::cli {
namespace {

/// These scripts are for POSIX shells on every system.
std::string scriptWord(std::string_view word)
{
    return shellWord(word, ShellKind::Posix);
}

/// Values worth offering, with spaces between them. The option may take others too.
std::string suggestedValues(Option option)
{
    switch (option) {
    case Option::Scheme:
    case Option::OneScheme:
    case Option::SimulatedSchemes:
    case Option::ServedSchemes:
    case Option::Candidates:
        return listOf(presets(), &Preset::name, " ");
    case Option::Activations:
        return "none e4m3:channel e4m3:group128 e4m3:tensor int8:channel nvfp4";
    case Option::KvCache:
        return "none e4m3:tensor e5m2:unscaled int8:channel";
    case Option::CacheType:
        return listOf(cacheTypes(), &CacheType::name, " ");
    case Option::Layout:
        return listOf(outputLayouts(), &OutputLayout::name, " ");
    case Option::Allow:
        return listOf(findingKinds(), &FindingKind::spelling, " ");
    case Option::Dtype:
        return "bf16 f16 f32";
    case Option::Target:
        return listOf(planTargets(), &PlanTarget::name, " ");
    case Option::FailOn:
        return "error warning";
    case Option::Device:
        return "auto cpu cuda";
    default:
        return "";
    }
}

/// One spelling of an option.
struct Completable {
    std::string name;
    std::string help; ///< One line.
    std::string value;
    std::string suggestions;

    bool takesPath() const { return value == "FILE" || value == "DIR"; }
};

std::vector<Completable> completablesOf(const Command& command)
{
    std::vector<Completable> all{{"--help", "Show this help"}};
    for (const Option option : command.options) {
        OptionRow row = optionRow(option);
        if (row.isOperand())
            continue;
        std::ranges::replace(row.help, '\n', ' ');
        for (const std::string_view name : split(row.spelling, ','))
            all.push_back({std::string(name), row.help, row.value, suggestedValues(option)});
    }
    return all;
}

/// Brackets and colons separate the fields of zsh's specifications.
std::string zshField(std::string_view text)
{
    std::string escaped;
    for (const char character : text) {
        if (contains("[]:\\", {&character, 1}))
            escaped += '\\';
        escaped += character;
    }
    return escaped;
}

} // namespace

std::string bashCompletion(std::span<const Command> commands)
{
    std::string cases;
    for (const Command& command : commands) {
        std::vector<std::string> names;
        std::string values;
        for (const Completable& option : completablesOf(command)) {
            names.push_back(option.name);
            if (!option.value.empty() && !option.takesPath())
                values +=
                    fmt::format("        {}) values={} ;;\n", option.name, scriptWord(option.suggestions));
        }
        cases += fmt::format(
            "    {})\n        options={}\n        case $previous in\n{}        esac\n        ;;\n",
            command.name, scriptWord(joined(names, " ")), values);
    }
    return fmt::format(R"sh(# Made by `quantloupe --generate bash`.
_quantloupe() {{
    local current=$2 previous=$3 options='' values=files
    # Bash takes the = of --option=value for a word.
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    case ${{COMP_WORDS[1]}} in
    --generate) values='man bash zsh fish' ;;
{}    esac
    ((COMP_CWORD > 1)) || values='{} --help --version --generate'
    [[ $values != files || $current != -* ]] || values=$options
    COMPREPLY=()
    if [[ $values == files ]]; then
        compopt -o default 2>/dev/null
    else
        # Only the last item of a list is completed.
        mapfile -t COMPREPLY < <(compgen -P "${{current%"${{current##*,}}"}}" -W "$values" -- "${{current##*,}}")
    fi
    return 0
}}
complete -F _quantloupe quantloupe
)sh",
                       cases, listOf(commands, &Command::name, " "));
}

std::string zshCompletion(std::span<const Command> commands)
{
    std::string names;
    std::string cases;
    for (const Command& command : commands) {
        names += fmt::format("    {}\n", scriptWord(fmt::format("{}:{}", command.name, command.summary)));
        cases += fmt::format("{})\n    _arguments \\\n", command.name);
        for (const Completable& option : completablesOf(command)) {
            const bool takesEquals = !option.value.empty() && option.name.starts_with("--");
            std::string spec =
                fmt::format("*{}{}[{}]", option.name, takesEquals ? "=" : "", zshField(option.help));
            if (!option.value.empty()) {
                const std::string list = option.suggestions.empty() ? " " : "(" + option.suggestions + ")";
                spec += fmt::format(":{}:{}", zshField(option.value), option.takesPath() ? "_files" : list);
            }
            cases += fmt::format("        {} \\\n", scriptWord(spec));
        }
        cases += "        '*:checkpoint:_files'\n    ;;\n";
    }
    return fmt::format(R"sh(#compdef quantloupe
# Made by `quantloupe --generate zsh`.
local -a subcommands=(
{})
if ((CURRENT == 2)); then
    _describe command subcommands
    return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)sh",
                       names, cases);
}

std::string fishCompletion(std::span<const Command> commands)
{
    std::string text = "# Made by `quantloupe --generate fish`.\n";
    for (const Command& command : commands) {
        text += fmt::format("complete -c quantloupe -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                            scriptWord(command.summary));
        for (const Completable& option : completablesOf(command)) {
            const bool isLong = option.name.starts_with("--");
            text += fmt::format("complete -c quantloupe -n '__fish_seen_subcommand_from {}' {} {} -d {}",
                                command.name, isLong ? "-l" : "-s", option.name.substr(isLong ? 2 : 1),
                                scriptWord(option.help));
            if (!option.value.empty())
                text += option.takesPath() ? " -r" : " -x -a " + scriptWord(option.suggestions);
            text += '\n';
        }
    }
    return text;
}

} // namespace quantloupe::cli
