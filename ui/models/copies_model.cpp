#include "ui/models/copies_model.h"

#include "core/base/text.h"
#include "core/results/evaluation_verdict.h"
#include "ui/models/roles.h"
#include "ui/session/evaluator.h"
#include "ui/style/wording.h"

#include <QFileInfo>

namespace quantloupe {
namespace {

struct CopyColumn {
    const char* title;
    const char* meaning;
    bool isNumber = true;
};

constexpr std::array<CopyColumn, CopiesModel::ColumnCount> copyColumns{{
    {"Copy", "Double-click one to see its tensors against the original.", false},
    {"Verdict", "What checking it, and comparing it with the original, has found.", false},
    {"Formats", "The formats that hold a tenth of its weights or more.", false},
    {"Size", "Of all its files."},
    {"Bits overall",
     "Bits per weight in all tensors, with the scales. Outputs counts the linear layers alone."},
    {"SQNR", "Signal over noise, of all its weights. Higher is better."},
    {"Weighted error", "The squared error, weighted by importance. Half of it estimates the KL."},
    {"KL", "How far its predictions are from the original's, with the standard error. Lower is better."},
    {"Top-1", "How often it finds the same next token likeliest as the original does."},
}};

QString copyVerdictText(const CopyFacts& copy)
{
    if (!copy.failure.empty())
        return "Cannot compare";
    if (copy.outputs && !copy.outputs->kl)
        return "Gives NaN";
    if (!copy.figures)
        return "…";
    if (copy.figures->errors > 0)
        return qt(countText(copy.figures->errors, "error"));
    return copy.figures->warnings > 0 ? qt(countText(copy.figures->warnings, "warning")) : "Sound";
}

QString copyCellText(const CopyFacts& copy, int column)
{
    QString dash = "–";
    const CopyFigures figures = copy.figures.value_or(CopyFigures());
    const auto kl = copy.outputs ? copy.outputs->kl : std::nullopt;
    switch (column) {
    case CopiesModel::Name:
        return qt(copy.title);
    case CopiesModel::Formats:
        return qt(figures.formats).remove("gguf-");
    case CopiesModel::Size:
        return copy.bytes > 0 ? qt(bytesText(copy.bytes)) : dash;
    case CopiesModel::Bits:
        return figures.bitsPerWeight ? QString::number(*figures.bitsPerWeight, 'f', 2) : dash;
    case CopiesModel::Verdict:
        return copyVerdictText(copy);
    case CopiesModel::Sqnr:
        return copy.figures ? sqnrText(figures.sqnrDb.value_or(std::numeric_limits<double>::infinity()))
                            : dash;
    case CopiesModel::WeightedError:
        return figures.weightedError ? magnitudeText(*figures.weightedError) : dash;
    case CopiesModel::Kl:
        return kl ? qt(meanKlText(*kl)) : dash;
    default:
        return kl && copy.outputs ? qt(percentText(copy.outputs->top1Agreement)) : dash;
    }
}

std::string shortTitleOf(const Copy& copy)
{
    if (copy.input.opened)
        return copy.input.opened->title;
    return fs::path(copy.input.name).filename().string();
}

} // namespace

std::vector<CopyFacts> gatherCopyFacts(const Copies& copies, const Evaluator& evaluator)
{
    std::vector<CopyFacts> all;
    all.reserve(copies.list().size());
    for (const Copy& copy : copies.list()) {
        CopyFacts facts{.name = copy.input.name,
                        .title = shortTitleOf(copy),
                        .bytes = copy.figures ? copy.figures->bytes : 0,
                        .failure = copy.failure,
                        .figures = copy.figures};
        if (facts.title.empty() || std::ranges::count(copies.list(), facts.title, shortTitleOf) > 1)
            facts.title = facts.name;
        if (const CandidateResult* result = evaluator.resultOf({CandidateKind::Copy, facts.name}))
            facts.outputs = *result;
        all.push_back(std::move(facts));
    }
    return all;
}

void CopiesModel::show(std::vector<CopyFacts> copies, std::optional<std::size_t> recommended)
{
    beginResetModel();
    m_copies = std::move(copies);
    m_recommended = recommended;
    endResetModel();
}

PlotTable CopiesModel::table() const
{
    PlotTable table;
    for (const CopyColumn& column : copyColumns)
        table.columns << column.title;
    for (const CopyFacts& copy : m_copies) {
        QVariantList& row = table.rows.emplace_back();
        for (int column = 0; column < ColumnCount; ++column)
            row << copyCellText(copy, column);
    }
    return table;
}

int CopiesModel::rowCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : static_cast<int>(m_copies.size());
}

int CopiesModel::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : ColumnCount;
}

QVariant CopiesModel::data(const QModelIndex& cell, int role) const
{
    const CopyFacts& copy = m_copies.at(cell.row());
    const bool isRecommended = m_recommended == static_cast<std::size_t>(cell.row());
    switch (role) {
    case Qt::DisplayRole:
        return copyCellText(copy, cell.column());
    case Qt::TextAlignmentRole:
        return headerData(cell.column(), Qt::Horizontal, role);
    case Qt::ToolTipRole:
        return plainTooltip(cell.column() == Name ? qt(copy.name) : copyCellText(copy, cell.column()));
    case StrongRole:
        return isRecommended && (cell.column() == Name || cell.column() == Kl);
    case TagRole:
        return isRecommended && cell.column() == Name ? "recommended" : "";
    case MutedRole:
        return cell.column() == Formats;
    case SeverityRole:
        if (cell.column() == Verdict && (copy.isFaulty() || (copy.figures && copy.figures->warnings > 0)))
            return static_cast<int>(copy.isFaulty() ? Severity::Error : Severity::Warning);
        return {};
    default:
        return {};
    }
}

QVariant CopiesModel::headerData(int column, Qt::Orientation /*orientation*/, int role) const
{
    const CopyColumn& heading = copyColumns.at(column);
    if (role == Qt::DisplayRole)
        return heading.title;
    if (role == Qt::ToolTipRole)
        return heading.meaning;
    if (role == Qt::TextAlignmentRole)
        return (Qt::AlignVCenter | (heading.isNumber ? Qt::AlignRight : Qt::AlignLeft)).toInt();
    return {};
}

} // namespace quantloupe
