#include "ui/models/command_line.h"

#include "core/base/shell_word.h"
#include "ui/session/planning.h"
#include "ui/session/session.h"
#include "ui/style/wording.h"

#include <QLocale>
#include <QRegularExpression>

namespace quantloupe {
namespace {

QString globOfOnly(QString name)
{
    // A leading dash is escaped too, lest it be taken for an option.
    static const QRegularExpression special(R"(([*?\[\\]|^-))");
    return name.replace(special, R"(\\1)");
}

QString operandOf(const std::string& name)
{
    return qt(pathOperand(name));
}

QString joinQuoted(QStringList words)
{
    for (QString& word : words)
        word = shellQuoted(word);
    return "quantloupe " + words.join(' ');
}

} // namespace

QString shellQuoted(const QString& word)
{
    return qt(shellWord(word.toStdString()));
}

QStringList sessionWords(const Session& session, std::optional<std::size_t> tensor)
{
    // The page shows a tensor without a counterpart as it does without an original.
    const TensorPair* pair = tensor ? session.selectedPair() : nullptr;
    const bool compared = tensor ? pair != nullptr : session.pairs() != nullptr;
    const QString name = operandOf(session.checkpointName());
    QStringList schemes;
    for (const Scheme& scheme : session.schemes())
        schemes << qt(scheme.text);
    QStringList words = compared ? QStringList{"compare", operandOf(session.originalName()), name}
                                 : QStringList{"analyze", name, "--scheme", schemes.join(',')};
    if (session.device() != "auto")
        words << "--device" << qt(session.device());
    if (session.importance() && session.pairs() == nullptr)
        words << "--importance" << operandOf(session.importance()->path());
    if (tensor) {
        const Tensor& named = pair != nullptr ? *pair->original : *session.checkpoint()->tensors.at(*tensor);
        words << "--include" << globOfOnly(qt(named.info().name));
    }
    return words;
}

QStringList checkWords(const Session& session)
{
    return {"check", operandOf(session.checkpointName())};
}

QStringList planWords(const Session& session, const Planning& planning)
{
    const Budget budget = planning.budget().value_or(Budget());
    QStringList words{"plan", operandOf(session.checkpointName())};
    words << (budget.kind == Budget::Kind::Bytes ? "--size" : "--bits")
          << QString::number(budget.limit, 'f', QLocale::FloatingPointShortest);
    if (!planning.target().empty())
        words << "--target" << qt(planning.target());
    if (!planning.schemes().empty())
        words << "--scheme" << qt(planning.schemes());
    if (session.importance())
        words << "--importance" << operandOf(session.importance()->path());
    if (session.device() != "auto")
        words << "--device" << qt(session.device());
    return words << "-o" << "plan.json";
}

QString sessionCommandLine(const Session& session, std::optional<std::size_t> tensor)
{
    if (session.saved())
        return qt(session.saved()->report().command);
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
    const QString name = shellQuoted(operandOf(session.checkpointName()));
    QString line = joinQuoted(checkWords(session));
    if (session.comparison() != nullptr)
        line += "; quantloupe compare " + shellQuoted(operandOf(session.originalName())) + ' ' + name;
    return line;
}

} // namespace quantloupe
