#pragma once

#include "app/cli/table.h"

namespace quantloupe {
struct Analysis;
struct CheckResult;
} // namespace quantloupe

namespace quantloupe::cli {

/// The checkpoints of one call, side by side.
class BatchTable {
public:
    /// The figures of the checkpoint whose turn it is.
    void add(const Analysis& analysis);
    void add(const CheckResult& result);
    /// Ends that turn.
    void name(const std::string& checkpoint, const Span& outcome);

    void print(Console& out) const;

private:
    struct Entry {
        std::string checkpoint;
        Span outcome;
        std::vector<Line> figures;
    };

    std::vector<Column> m_columns;
    bool m_isWeighted = false; ///< Whether any checkpoint so far had a weighted error.
    std::vector<Line> m_figures;
    std::vector<Entry> m_entries;
};

} // namespace quantloupe::cli
