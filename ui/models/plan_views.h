#pragma once

// What the Plan page shows of a solution.

#include "ui/models/overview_model.h"
#include "ui/session/planning.h"

namespace quantloupe {

/// "4.5 bits" or "6 GiB"
QString budgetText(const Budget& budget);
/// A size has a unit, and bits need none. Throws a usage Error.
Budget parseBudgetText(const QString& text);

/// The plan's size, and how it compares with the best single scheme that fits; or why there is none.
QString planVerdict(const PlanSolution& solution);
/// A line for each kind of finding.
QString notesText(std::span<const Finding> findings);

/// Without the type of the scales, where all the candidates have the same.
QString shortSchemeText(const PlanBasis& basis, const std::string& scheme);
/// The scheme's place among the theme's colours. Nothing for tensors that are kept.
std::optional<std::size_t> colourOfScheme(const PlanBasis& basis, const std::string& scheme);
/// `grid` is one of the basis's.
OverviewMap planMap(const PlanSolution& solution, const TensorGrid& grid);
QString describePlanCell(const PlanSolution& solution, const std::vector<std::size_t>& tensors);

PlotTable planTable(const PlanSolution& solution);
PlotTable frontierTable(const PlanSolution& solution);

} // namespace quantloupe
