#pragma once

// Many renames that stand or fall together, also when the process is killed between two of them.

#include <filesystem>
#include <string>
#include <vector>

namespace quantloupe {

class MoveJournal {
public:
    /// A file goes from the work folder to the target folder, or makes way for one that does.
    struct Move {
        std::string inWork;
        std::string inTarget;
        bool makesWay = false;
        std::string stamp; ///< Tells the file from another that someone has put in its place since.
    };

    /// Reads the journal that a killed run has left in `work`, if there is one.
    MoveJournal(std::filesystem::path work, std::filesystem::path target);

    /// Moves the files in order, after setting aside `stale` and whatever else has one of their names.
    void perform(const std::vector<Move>& arrivals, const std::vector<std::filesystem::path>& stale);
    /// Puts everything back, and removes the journal.
    void undo();

    /// The new files that are in the target folder.
    std::vector<Move> arrived() const;
    /// The names in the target folder itself that undo() would take away, if nothing else is under them.
    std::vector<std::filesystem::path> newEntries() const;
    bool isComplete() const;

private:
    std::filesystem::path from(const Move& move) const;
    std::filesystem::path to(const Move& move) const;
    bool isDone(const Move& move) const;

    std::filesystem::path m_work;
    std::filesystem::path m_target;
    std::vector<Move> m_moves;
};

} // namespace quantloupe
