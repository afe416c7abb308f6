#include "core/writing/move_journal.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "core/platform/folders.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace quantloupe {
namespace {

constexpr std::string_view journalName = "moves";
/// Each field ends in a NUL, the one byte that a file's name cannot hold.
constexpr std::size_t fieldsOfMove = 4;

using MoveKind = MoveJournal::Move::Kind;
/// For each MoveKind, whether and how the file makes way.
constexpr std::array<std::string_view, 3> moveKindWords{"false", "true", "aside"};

/// Where a move puts a file within the target folder. Empty for a discarded file.
fs::path nameMadeBy(const MoveJournal::Move& move)
{
    if (move.kind == MoveKind::Discard)
        return {};
    return move.kind == MoveKind::Arrival ? move.inTarget : move.other;
}

void moveFile(const fs::path& from, const fs::path& to)
{
    fs::create_directories(to.parent_path());
    if (isTaken(to))
        throw fs::filesystem_error("rename", std::make_error_code(std::errc::file_exists));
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
        const auto kind = std::ranges::find(moveKindWords, fields[at + 2]) - moveKindWords.begin();
        const Move& move = m_moves.emplace_back(std::string(fields[at]), std::string(fields[at + 1]),
                                                static_cast<MoveKind>(kind), std::string(fields[at + 3]));
        if (kind == std::ssize(moveKindWords) || !staysInFolder(move.other) || !staysInFolder(move.inTarget))
            throw outputError("{} is damaged; delete {}.", journal.string(), m_work.string());
    }
}

void MoveJournal::perform(std::vector<Move> moves)
{
    m_moves = std::move(moves);
    std::string text;
    for (Move& move : m_moves) {
        move.stamp = fileStamp(from(move));
        text += fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0', move.other, move.inTarget,
                            moveKindWords.at(static_cast<std::size_t>(move.kind)), move.stamp);
    }
    writeWholeFile(m_work / journalName, text);
    syncFolder(m_work);
    for (const Move& move : m_moves) {
        if (&move == &m_moves.back())
            syncFolder(m_target);
        whileWriting(m_target / move.inTarget, [&] { moveFile(from(move), to(move)); });
    }
    syncFolder(m_target);
    for (const Move& move : m_moves) {
        if (move.kind != MoveKind::Arrival)
            removeEmptyFoldersAbove(move.inTarget);
    }
}

void MoveJournal::undo()
{
    for (const Move& move : std::views::reverse(m_moves)) {
        if (isDone(move) && !isTaken(from(move)))
            whileWriting(m_target / move.inTarget, [&] { moveFile(to(move), from(move)); });
        removeEmptyFoldersAbove(nameMadeBy(move));
    }
    m_moves.clear();
    whileWriting(m_work, [&] { fs::remove(m_work / journalName); });
}

std::vector<MoveJournal::Move> MoveJournal::arrived() const
{
    std::vector<Move> moves;
    std::ranges::copy_if(m_moves, std::back_inserter(moves),
                         [&](const Move& move) { return move.kind == MoveKind::Arrival && isDone(move); });
    return moves;
}

std::vector<fs::path> MoveJournal::newEntries() const
{
    std::vector<fs::path> entries;
    for (const Move& move : m_moves) {
        const fs::path made = nameMadeBy(move);
        if (made.has_parent_path() || (!made.empty() && isDone(move)))
            entries.push_back(*made.begin());
    }
    return entries;
}

bool MoveJournal::isComplete() const
{
    return !m_moves.empty() && isDone(m_moves.back());
}

fs::path MoveJournal::from(const Move& move) const
{
    return move.kind == MoveKind::Arrival ? m_work / move.other : m_target / move.inTarget;
}

fs::path MoveJournal::to(const Move& move) const
{
    return move.kind == MoveKind::Discard ? m_work / move.other : m_target / nameMadeBy(move);
}

bool MoveJournal::isDone(const Move& move) const
{
    return isTaken(to(move)) && fileStamp(to(move)) == move.stamp &&
           (move.kind != MoveKind::Arrival || !isTaken(from(move)));
}

void MoveJournal::removeEmptyFoldersAbove(const fs::path& name) const
{
    for (fs::path folder = name.parent_path(); !folder.empty(); folder = folder.parent_path())
        removeFolderIfEmpty(m_target / folder);
}

} // namespace quantloupe
