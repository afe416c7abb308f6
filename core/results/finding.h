#pragma once

#include "core/base/shape.h"
#include "core/results/finding_code.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace quantloupe {

enum class Severity : std::uint8_t { Note, Warning, Error };

constexpr std::string_view severityName(Severity severity)
{
    if (severity == Severity::Error)
        return "error";
    return severity == Severity::Warning ? "warning" : "note";
}

/// Something that a user should know about a checkpoint.
struct Finding {
    FindingCode code = FindingCode::None;
    Severity severity = Severity::Note;
    std::optional<std::string> tensor; ///< A logical name.
    std::string message;
    /// The two sides of the fault in a few words each, where it has them: "[5, 3]" and "[3, 5]".
    std::string expected;
    std::string found;
    /// The elements of the first place at fault, in the view that has outputs as rows.
    std::optional<Rect> place;
};

} // namespace quantloupe
