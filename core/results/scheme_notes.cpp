#include "core/results/scheme_notes.h"

#include "core/base/text.h"
#include "core/formats/scheme_spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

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

std::vector<Finding> notesOnFallbacks(const Scheme& scheme, std::span<const NamedWidth> matrices)
{
    std::map<std::string, std::vector<NamedWidth>> byFallback;
    for (const NamedWidth& matrix : matrices) {
        if (scheme.blocks != nullptr && matrix.second % scheme.blocks->elements != 0)
            byFallback[fittedToRows(scheme, matrix.second).text].push_back(matrix);
    }
    std::vector<Finding> notes;
    notes.reserve(byFallback.size());
    for (const auto& [fallback, moved] : byFallback) {
        notes.push_back(
            {FindingCode::SchemeTakenAs, Severity::Note, std::nullopt,
             fmt::format("{} is taken as {}, as in a GGUF, for {} whose rows are no multiple of {}. {}, for "
                         "one, has {}.",
                         scheme.text, fallback, countText(moved.size(), "tensor"), scheme.blocks->elements,
                         excerpt(moved.front().first), countText(moved.front().second, "column"))});
    }
    return notes;
}

} // namespace quantloupe
