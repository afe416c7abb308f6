#pragma once

// The commands that give the numbers that the window shows.

#include <QStringList>

#include <optional>

namespace quantloupe {

class Planning;
class Session;

/// One word to a POSIX shell, whatever it holds.
QString shellQuoted(const QString& word);

/// The words of the commands below, from "analyze" or the like on, and not quoted.
QStringList sessionWords(const Session& session, std::optional<std::size_t> tensor = {});
QStringList checkWords(const Session& session);
/// There must be a budget.
QStringList planWords(const Session& session, const Planning& planning);

// With a saved report open, each gives the command that made it.

/// `quantloupe analyze ...`, or with an original `quantloupe compare ...`, for the open checkpoint or for one
/// tensor of it. Empty if none is open.
QString sessionCommandLine(const Session& session, std::optional<std::size_t> tensor = {});
/// `quantloupe check ...`, and `quantloupe compare ...` after it if there is an original.
QString checkCommandLine(const Session& session);
/// `quantloupe plan ...`. Empty until there is a budget, and with pins, which it cannot say.
QString planCommandLine(const Session& session, const Planning& planning);

} // namespace quantloupe
