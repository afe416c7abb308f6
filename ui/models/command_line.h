#pragma once

// The commands that give the numbers that the window shows.

#include <QString>

#include <optional>
#include <string>
#include <vector>

namespace quantloupe {

class Planning;
class Session;

/// A command from "analyze" or the like on, not quoted. The words are bytes, as a file's name need not be
/// UTF-8.
using CommandWords = std::vector<std::string>;

CommandWords sessionWords(const Session& session, std::optional<std::size_t> tensor = {});
CommandWords checkWords(const Session& session);
/// There must be a budget.
CommandWords planWords(const Session& session, const Planning& planning);

// With a saved report open, each gives the command that made it, or throws Error if that is not safe to
// paste.

/// `quantloupe analyze ...`, or with an original `quantloupe compare ...`, for the open checkpoint or for one
/// tensor of it. Empty if none is open.
QString sessionCommandLine(const Session& session, std::optional<std::size_t> tensor = {});
/// `quantloupe check ...`, and `quantloupe compare ...` after it if there is an original.
QString checkCommandLine(const Session& session);
/// `quantloupe plan ...`. Empty until there is a budget, and with pins, which it cannot say.
QString planCommandLine(const Session& session, const Planning& planning);

} // namespace quantloupe
