// Every code of findings. docs/findings.md has an entry for each.

#include "core/checks/rule.h"

#include <algorithm>
#include <array>

namespace quantloupe {

// Files

// Structure

// Values

namespace {

constexpr auto ruleRows = std::to_array<Rule>({
    // Files
    {"lone-shard", "One shard of several", "Open the folder or its index to see the whole model."},

    // Structure
    {"missing-scale", "Codes without a scale", "Export the checkpoint again; no scale can be assumed."},

    // Values
    {"nonfinite-input", "NaN or infinite weights", "Run `quantloupe check` to see where they are."},

    // Pairing

    // Causes of error

    // Gates and outputs
    {"below-min-sqnr", "Below the least SQNR",
     "Give the tensor more bits or smaller tiles, or leave it out."},
});

} // namespace

std::span<const Rule> rules()
{
    return ruleRows;
}

const Rule* findRule(std::string_view code)
{
    const auto* row = std::ranges::find(ruleRows, code, &Rule::code);
    return row == ruleRows.end() ? nullptr : row;
}

} // namespace quantloupe
