#include "core/writing/move_journal.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/text.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view journalName = "moves";
/// Each field ends in a NUL, the one byte that a file's name cannot hold.
constexpr std::size_t fieldsOfMove = 4;

bool staysInFolder(const fs::path& name)
{
    return name.is_relative() && std::ranges::find(name, fs::path("..")) == name.end();
}

bool needsSubfolder(const MoveJournal::Move& move)
{
    return !move.makesWay && fs::path(move.inTarget).has_parent_path();
}

void moveFile(const fs::path& from, const fs::path& to)
{
    fs::create_directories(to.parent_path());
    fs::rename(from, to);
}

} // namespace

MoveJournal::MoveJournal(fs::path work, fs::path target)
    : m_work(std::move(work)), m_target(std::move(target))
{
    const fs::path journal = m_work / journalName;
    if (!isTaken(journal))
        return;
    const auto file = openFile(journal);
    const std::string text = file->readText(0, file->size());
    const std::vector<std::string_view> fields = split(text, '\0');
    for (std::size_t at = 0; at + fieldsOfMove <= fields.size(); at += fieldsOfMove) {
        const Move& move = m_moves.emplace_back(std::string(fields[at]), std::string(fields[at + 1]),
                                                fields[at + 2] == "true", std::string(fields[at + 3]));
        if (!staysInFolder(move.inWork) || !staysInFolder(move.inTarget))
            throw outputError("{} is damaged; delete {}.", journal.string(), m_work.string());
    }
}

void MoveJournal::perform(const std::vector<Move>& arrivals, const std::vector<fs::path>& stale)
{
    m_moves.clear();
    std::set<std::string> leaving;
    const auto setAside = [&](const std::string& name) {
        std::error_code ignored;
        const fs::file_status status = fs::symlink_status(m_target / name, ignored);
        if (fs::exists(status) && !fs::is_directory(status) && leaving.insert(name).second)
            m_moves.push_back({fmt::format("replaced-{}", m_moves.size()), name, true});
    };
    for (const fs::path& name : stale)
        setAside(name.string());
    for (const Move& arrival : arrivals)
        setAside(arrival.inTarget);
    m_moves.insert(m_moves.end(), arrivals.begin(), arrivals.end());

    std::string text;
    for (Move& move : m_moves) {
        move.stamp = fileStamp(from(move));
        text += fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0', move.inWork, move.inTarget, move.makesWay,
                            move.stamp);
    }
    writeWholeFile(m_work / journalName, text, true);
    syncFolder(m_work);
    for (const Move& move : m_moves) {
        if (&move == &m_moves.back())
            syncFolder(m_target);
        whileWriting(m_target / move.inTarget, [&] { moveFile(from(move), to(move)); });
    }
    syncFolder(m_target);
}

void MoveJournal::undo()
{
    for (const Move& move : std::views::reverse(m_moves)) {
        if (isDone(move) && !isTaken(from(move)))
            whileWriting(m_target / move.inTarget, [&] { moveFile(to(move), from(move)); });
        if (needsSubfolder(move))
            rmdir(to(move).parent_path().c_str()); // It fails, as it should, unless that is empty.
    }
    m_moves.clear();
    whileWriting(m_work, [&] { fs::remove(m_work / journalName); });
}

std::vector<MoveJournal::Move> MoveJournal::arrived() const
{
    std::vector<Move> moves;
    std::ranges::copy_if(m_moves, std::back_inserter(moves),
                         [&](const Move& move) { return !move.makesWay && isDone(move); });
    return moves;
}

std::vector<fs::path> MoveJournal::newEntries() const
{
    std::vector<fs::path> entries;
    for (const Move& move : m_moves) {
        if (needsSubfolder(move) || (!move.makesWay && isDone(move)))
            entries.push_back(*fs::path(move.inTarget).begin());
    }
    return entries;
}

bool MoveJournal::isComplete() const
{
    return !m_moves.empty() && isDone(m_moves.back());
}

fs::path MoveJournal::from(const Move& move) const
{
    return move.makesWay ? m_target / move.inTarget : m_work / move.inWork;
}

fs::path MoveJournal::to(const Move& move) const
{
    return move.makesWay ? m_work / move.inWork : m_target / move.inTarget;
}

bool MoveJournal::isDone(const Move& move) const
{
    return isTaken(to(move)) && fileStamp(to(move)) == move.stamp && (move.makesWay || !isTaken(from(move)));
}

} // namespace quantloupe
