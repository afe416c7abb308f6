#pragma once

#include <Qt>

namespace quantloupe {

/// What models say of a cell beyond Qt's own roles. How it looks is up to CellDelegate.
enum CellRole : std::uint16_t {
    BarRole = Qt::UserRole, ///< The length of a bar, from 0 to 1.
    AlertRole,              ///< True if the cell deserves attention.
    MutedRole,              ///< True if it matters less than its neighbours.
    StrongRole,             ///< True if it heads other rows.
    SeverityRole,           ///< The Severity of the mark that it carries, if any.
    SchemeRole,             ///< The index of the scheme whose colour it carries.
    TagRole,                ///< A word to show in a small box after the text, if any.
};

} // namespace quantloupe
