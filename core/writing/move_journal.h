#pragma once

// Many renames that stand or fall together, also when the process is killed between two of them.

#include "core/platform/file_system.h"

#include <cstdint>
#include <string>
#include <vector>

namespace quantloupe {

class MoveJournal {
public:
    struct Move {
        enum class Kind : std::uint8_t {
            Arrival,  ///< From the work folder to the target folder.
            Discard,  ///< From the target folder to the work folder, with which it is deleted.
            SetAside, ///< From the target folder to a subfolder of it.
        };

        std::string other; ///< The path at the other end: in the work folder, or for SetAside in the target.
        std::string inTarget;
        Kind kind = Kind::Arrival;
        std::string stamp; ///< Tells the file from another that someone has put in its place since.
    };

    /// Reads the journal that a killed run has left in `work`, if there is one.
    MoveJournal(fs::path work, fs::path target);

    /// Moves the files in order. Throws rather than replace a file.
    void perform(std::vector<Move> moves);
    /// Puts everything back, and removes the journal.
    void undo();

    /// The new files that are in the target folder.
    std::vector<Move> arrived() const;
    /// The names in the target folder itself that undo() would take away, if nothing else is under them.
    std::vector<fs::path> newEntries() const;
    bool isComplete() const;

private:
    fs::path from(const Move& move) const;
    fs::path to(const Move& move) const;
    bool isDone(const Move& move) const;
    void removeEmptyFoldersAbove(const fs::path& name) const;

    fs::path m_work;
    fs::path m_target;
    std::vector<Move> m_moves;
};

} // namespace quantloupe
