#include "core/results/scheme_notes.h"

#include "core/formats/scheme_spelling.h"

#include <algorithm>

namespace quantloupe {

std::vector<Finding> notesOnSchemeNames(std::span<const Scheme> schemes)
{
    std::vector<Finding> notes;
    for (const Scheme& scheme : schemes) {
        std::string remark = readSchemeSpelling(scheme.text).remark;
        if (!remark.empty() && std::ranges::count(notes, remark, &Finding::message) == 0)
            notes.push_back({FindingCode::SchemeTakenAs, Severity::Note, std::nullopt, std::move(remark)});
    }
    return notes;
}

} // namespace quantloupe
