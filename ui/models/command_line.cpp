#include "ui/models/command_line.h"

#include "core/base/error.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "ui/session/planning.h"
#include "ui/session/session.h"

#include <QLocale>

namespace quantloupe {
namespace {

std::string globOfOnly(std::string_view name)
{
    // A leading dash is escaped, or it would be taken for an option.
    std::string glob = name.starts_with('-') ? "\\" : "";
    // No argument can hold a NUL, and a glob is matched against the part of a name before it.
    for (const char letter : name.substr(0, name.find('\0'))) {
        if (contains("*?[\\", {&letter, 1}))
            glob += '\\';
        glob += letter;
    }
    return glob;
}

void addOption(CommandWords& words, const char* option, std::string value)
{
    words.emplace_back(option);
    words.push_back(std::move(value));
}

void addDeviceAndImportance(CommandWords& words, const Session& session)
{
    if (session.device() != "auto")
        addOption(words, "--device", session.device());
    if (session.importance())
        addOption(words, "--importance", pathOperand(session.importance()->path()));
}

QString joinQuoted(const CommandWords& words)
{
    std::string line = "quantloupe";
    for (const std::string& word : words)
        line += ' ' + shellWord(word);
    return QString::fromStdString(line);
}

/// Someone else may have made the file, so its command is not trusted.
QString savedCommandLine(const Report& report)
{
    if (!runsOnlyQuantloupe(report.command))
        throw inputError("The command in this file is not safe to paste into a terminal.");
    return QString::fromStdString(report.command);
}

} // namespace

CommandWords sessionWords(const Session& session, std::optional<std::size_t> tensor)
{
    // The page shows a tensor without a counterpart as it does without an original.
    const TensorPair* pair = tensor ? session.selectedPair() : nullptr;
    const bool compared = tensor ? pair != nullptr : session.pairs() != nullptr;
    const std::string name = pathOperand(session.checkpointName());
    std::string schemes;
    for (const Scheme& scheme : session.schemes())
        schemes += (schemes.empty() ? "" : ",") + scheme.text;
    CommandWords words = compared ? CommandWords{"compare", pathOperand(session.originalName()), name}
                                  : CommandWords{"analyze", name, "--scheme", schemes};
    addDeviceAndImportance(words, session);
    if (tensor) {
        const Tensor& named = pair != nullptr ? *pair->original : *session.checkpoint()->tensors.at(*tensor);
        addOption(words, "--include", globOfOnly(named.info().name));
    }
    return words;
}

CommandWords checkWords(const Session& session)
{
    return {"check", pathOperand(session.checkpointName())};
}

CommandWords planWords(const Session& session, const Planning& planning)
{
    const Budget budget = planning.budget().value_or(Budget());
    CommandWords words{"plan", pathOperand(session.checkpointName())};
    addOption(words, budget.kind == Budget::Kind::Bytes ? "--size" : "--bits",
              QString::number(budget.limit, 'f', QLocale::FloatingPointShortest).toStdString());
    if (!planning.target().empty())
        addOption(words, "--target", planning.target());
    if (!planning.schemes().empty())
        addOption(words, "--scheme", planning.schemes());
    addDeviceAndImportance(words, session);
    addOption(words, "-o", "plan.json");
    return words;
}

QString sessionCommandLine(const Session& session, std::optional<std::size_t> tensor)
{
    if (session.saved())
        return savedCommandLine(session.saved()->report());
    return session.checkpoint() ? joinQuoted(sessionWords(session, tensor)) : QString();
}

QString planCommandLine(const Session& session, const Planning& planning)
{
    if (session.saved())
        return sessionCommandLine(session);
    return planning.budget() && planning.pins().empty() ? joinQuoted(planWords(session, planning))
                                                        : QString();
}

QString checkCommandLine(const Session& session)
{
    if (!session.checkpoint() || session.saved())
        return sessionCommandLine(session);
    const QString check = joinQuoted(checkWords(session));
    return session.pairs() != nullptr ? check + "; " + sessionCommandLine(session) : check;
}

} // namespace quantloupe
