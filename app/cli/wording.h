#pragma once

// Small pieces of output that several commands share.

#include "app/cli/console.h"
#include "core/report/number_text.h"

namespace quantloupe {
struct Checkpoint;
}

namespace quantloupe::cli {

/// One member of each row of a table, such as the names of the presets.
template <typename Row>
std::vector<std::string> columnOf(std::span<const Row> table, std::string_view Row::* column)
{
    std::vector<std::string> words;
    words.reserve(table.size());
    for (const Row& row : table)
        words.emplace_back(row.*column);
    return words;
}

/// The title, the container, the files and their size, and then `lastFact` unless that is empty.
void printCheckpointTitle(Console& out, const Checkpoint& checkpoint, const std::string& lastFact);

/// "0.4 s", "12 min 5 s", "2 h 10 min"
std::string durationText(double seconds);

} // namespace quantloupe::cli
