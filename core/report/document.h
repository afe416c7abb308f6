#pragma once

// What a report says to a reader, apart from how HTML or PDF sets it. All text is plain.

#include "core/report/document_axis.h"
#include "core/report/report.h"

namespace quantloupe::document {

struct Cell {
    std::string text;
    std::optional<double> number; ///< To sort by, and to set flush right.
    std::optional<Severity> severity;
};

struct Table {
    std::vector<std::string> columns;
    /// The most telling first, since a format with little room shows only the first.
    std::vector<std::vector<Cell>> rows;
    /// For such a format to say, after the rows that it shows.
    std::string_view whereTheRestIs = "The CSV and JSON reports have every tensor.";
};

/// Of |error|, log against log, overlaid.
struct Histograms {
    std::vector<std::pair<std::string, Histogram>> series;
};

/// Numbers over named rows and columns, such as layers and roles.
struct Grid {
    std::string unit;
    bool lowIsBad = true;
    std::vector<std::string> rows;
    std::vector<std::string> columns;
    std::vector<float> values; ///< As in PooledMap.
};

/// Labelled points with error bars, such as KL against size.
struct Scatter {
    struct Point {
        std::string name;
        std::string details;    ///< Its figures in words, for a reader who points at it.
        std::size_t colour = 0; ///< An index into the format's colours, which repeat.
        double x = 0;
        double y = 0;
        double error = 0; ///< Its bar reaches this far up and down.
        bool isHollow = false;
    };
    /// A dashed line across the plot.
    struct Level {
        std::string name;
        double y = 0;
    };

    Axis across;
    Axis up;
    std::vector<Point> points;
    std::optional<Level> level;
};

/// Named lines, such as each candidate's error after each layer.
struct Lines {
    struct Line {
        std::string name;
        std::optional<std::size_t> colour;             ///< Without one, the line is grey and dashed.
        std::vector<std::pair<double, double>> points; ///< From left to right. Never empty.
    };

    Axis across;
    Axis up;
    std::vector<Line> lines;
};

struct Figure {
    std::string title;
    std::string caption;
    std::variant<Histograms, Grid, const PooledMap*, Scatter, Lines> plot;
};

/// Findings of one cause.
struct Cause {
    Severity severity = Severity::Note;
    std::string code;
    std::string title;
    std::vector<std::string> messages; ///< The first few, and a line that sums up the rest.
    std::string remedy;
};

/// Its members are set in this order.
struct Section {
    std::string title;
    std::vector<std::string> paragraphs;
    std::vector<Cause> causes;
    std::optional<Table> table;
    std::vector<Figure> figures;
};

struct Document {
    std::string title;
    std::vector<std::string> verdict; ///< Sentences.
    Severity severity = Severity::Note;
    std::vector<std::pair<std::string, std::string>> facts; ///< Version, command, device and the like.
    std::string caveat;                                     ///< What the report does not measure.
    std::vector<Section> sections;
};

/// It points into the report.
Document compose(const Report& report);

} // namespace quantloupe::document
