#include "ui/models/tensor_tree_model.h"

#include "core/analysis/analyze.h"
#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "ui/models/column_header.h"
#include "ui/models/kept_wording.h"
#include "ui/models/quantized_wording.h"
#include "ui/models/roles.h"
#include "ui/session/discard.h"
#include "ui/session/finding_list.h"
#include "ui/session/session.h"
#include "ui/style/wording.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace quantloupe {
namespace {

// Bars have fixed scales, so that small differences look small.
constexpr double fullBarDb = 50;
constexpr double fullBarPeakRatio = 256;
/// Where values decode to NaN or infinity, the SQNR of the rest would pass for sound.
constexpr double brokenDb = -std::numeric_limits<double>::infinity();

double peakRatioOf(const ValueStats& values)
{
    return values.nonfinite > 0 ? std::numeric_limits<double>::infinity()
                                : values.peakRatio().value_or(std::nan(""));
}

} // namespace

TensorTreeModel::TensorTreeModel(const Session& session, QObject* parent)
    : QAbstractItemModel(parent), m_session(session)
{
    const auto refreshAll = [this] { refresh(0, m_tensorCount); };
    connect(&session, &Session::checkpointChanged, this, &TensorTreeModel::loadCheckpoint);
    connect(&session, &Session::resultsCleared, this, refreshAll);
    connect(&session, &Session::settingsChanged, this, refreshAll);
    connect(&session, &Session::resultsArrived, this, &TensorTreeModel::refresh);
}

void TensorTreeModel::loadCheckpoint()
{
    beginResetModel();
    discard(std::exchange(m_listing, m_session.listing()));
    m_tensorCount = m_listing->tensors.size();
    m_findings.reset();
    m_filter.clear();
    m_nodes.clear();
    m_nodes.reserve(m_tensorCount + m_listing->groups.size());
    for (const TensorListing::Entry& entry : m_listing->tensors) {
        const int group =
            entry.group == TensorListing::noGroup ? none : static_cast<int>(m_tensorCount) + entry.group;
        m_nodes.push_back({static_cast<int>(m_nodes.size()), entry.elements, entry.skipped, group});
    }
    for (const TensorListing::Group& group : m_listing->groups) {
        const TensorListing::Entry& first = m_listing->tensors[group.firstTensor];
        m_nodes.push_back({group.firstTensor, first.elements, first.skipped});
    }
    applyFilter();
    endResetModel();
}

void TensorTreeModel::setFilter(const QString& text)
{
    const QStringList words = text.toCaseFolded().simplified().split(' ', Qt::SkipEmptyParts);
    if (words == m_filter)
        return;
    beginResetModel();
    m_filter = words;
    applyFilter();
    endResetModel();
}

void TensorTreeModel::setShowSkipped(bool show)
{
    beginResetModel();
    m_showSkipped = show;
    applyFilter();
    endResetModel();
}

void TensorTreeModel::markFindings(std::shared_ptr<const FindingList> list)
{
    if (list->gravestOf.size() != m_tensorCount)
        return;
    bool rowsChange = false;
    for (std::size_t tensor = 0; tensor < m_tensorCount; ++tensor) {
        const std::optional<std::size_t> gravest = list->gravestOf[tensor];
        Node& node = m_nodes[tensor];
        rowsChange = rowsChange || (node.skipped && gravest.has_value() != node.mark.has_value());
        node.mark = gravest ? std::optional(list->findings()[*gravest].severity) : std::nullopt;
    }
    discard(std::exchange(m_findings, std::move(list)));
    if (rowsChange && !m_showSkipped)
        setShowSkipped(false);
    else
        refresh(0, 0);
}

void TensorTreeModel::applyFilter()
{
    m_topByName.clear();
    for (Node& node : m_nodes) {
        node.row = none;
        node.children.clear();
    }
    for (int tensor = 0; tensor < static_cast<int>(m_tensorCount); ++tensor) {
        const Node& node = m_nodes[tensor];
        const auto inName = [&](const QString& word) {
            return m_listing->tensors[tensor].searchName.contains(word);
        };
        if ((node.skipped && !m_showSkipped && !node.mark) || !std::ranges::all_of(m_filter, inName))
            continue;
        if (node.group == none) {
            m_topByName.push_back(tensor);
            continue;
        }
        std::vector<int>& siblings = m_nodes[node.group].children;
        if (siblings.empty())
            m_topByName.push_back(node.group);
        siblings.push_back(tensor);
    }
    summarizeGroups();
    sortAll();
}

void TensorTreeModel::measure(std::size_t begin, std::size_t end)
{
    for (std::size_t tensor = begin; tensor < end; ++tensor) {
        const TensorAnalysis* result = m_session.resultOf(tensor);
        Node& node = m_nodes[tensor];
        node.measured = result != nullptr;
        if (result != nullptr) {
            const ErrorStats& errors = result->results[m_session.currentResult()].errors;
            node.sqnr = errors.nonfiniteDecoded > 0 ? brokenDb : sqnrOf(errors);
            node.kept = !result->results[m_session.currentResult()].whyKept.empty();
            node.repeated = repeatsQuantization(m_session, tensor, errors);
            if (node.repeated)
                node.sqnr = std::nan("");
            node.peakRatio = peakRatioOf(result->values);
        }
    }
}

void TensorTreeModel::markStandouts()
{
    std::vector<bool> standsOut(m_session.analysis().tensors.size());
    for (const Standout& standout : m_session.verdict().standouts)
        standsOut[standout.tensor] = true;
    for (std::size_t tensor = 0; tensor < m_tensorCount; ++tensor) {
        const TensorAnalysis* result = m_session.resultOf(tensor);
        m_nodes[tensor].standout =
            result != nullptr && standsOut[result - m_session.analysis().tensors.data()];
    }
}

void TensorTreeModel::summarizeGroups()
{
    for (Node& group : std::span(m_nodes).subspan(m_tensorCount)) {
        group.measured = group.standout = group.repeated = false;
        group.kept = m_nodes[group.firstTensor].kept;
        group.mark.reset();
        group.sqnr = group.peakRatio = std::nan("");
        for (const int child : group.children) {
            const Node& expert = m_nodes[child];
            group.mark = std::max(group.mark, expert.mark);
            if (!expert.measured)
                continue;
            group.measured = true;
            group.standout = group.standout || expert.standout;
            group.repeated = group.repeated || expert.repeated;
            group.sqnr = std::fmin(group.sqnr, expert.sqnr);
            group.peakRatio = std::fmax(group.peakRatio, expert.peakRatio);
        }
    }
}

void TensorTreeModel::refresh(std::size_t begin, std::size_t end)
{
    measure(begin, end);
    markStandouts();
    summarizeGroups();
    if (m_sortColumn >= Sqnr)
        sort(m_sortColumn, m_sortOrder);
    const auto announce = [this](const std::vector<int>& rows) {
        if (!rows.empty())
            emit dataChanged(indexOfNode(rows.front(), Name), indexOfNode(rows.back(), PeakRatio));
    };
    announce(m_top);
    for (const Node& group : std::span(m_nodes).subspan(m_tensorCount))
        announce(group.children);
}

double TensorTreeModel::sortKey(const Node& node) const
{
    auto key = static_cast<double>(m_sortColumn == Dimensions ? node.elements : node.firstTensor);
    if (m_sortColumn >= Sqnr)
        key = m_sortColumn == Sqnr ? node.sqnr : node.peakRatio;
    // Rows without a value come last in either order.
    if (std::isnan(key) || (m_sortColumn >= Sqnr && !node.measured))
        return std::numeric_limits<double>::infinity();
    return std::min(m_sortOrder == Qt::AscendingOrder ? key : -key, std::numeric_limits<double>::max());
}

/// `rows` come in the order of their names, which ties keep.
void TensorTreeModel::sortRows(std::vector<int>& rows)
{
    using Keyed = std::pair<double, int>;
    std::vector<Keyed> keyed;
    keyed.reserve(rows.size());
    for (const int node : rows)
        keyed.emplace_back(sortKey(m_nodes[node]), node);
    if (!std::ranges::is_sorted(keyed, {}, &Keyed::first))
        std::ranges::stable_sort(keyed, {}, &Keyed::first);
    for (int row = 0; row < std::ssize(rows); ++row) {
        rows[row] = keyed[row].second;
        m_nodes[rows[row]].row = row;
    }
}

void TensorTreeModel::sortAll()
{
    m_top = m_topByName;
    sortRows(m_top);
    for (Node& group : std::span(m_nodes).subspan(m_tensorCount)) {
        std::ranges::sort(group.children);
        sortRows(group.children);
    }
}

void TensorTreeModel::sort(int column, Qt::SortOrder order)
{
    emit layoutAboutToBeChanged({}, VerticalSortHint);
    m_sortColumn = column;
    m_sortOrder = order;
    sortAll();
    const QModelIndexList before = persistentIndexList();
    QModelIndexList after;
    for (const QModelIndex& old : before)
        after << indexOfNode(static_cast<int>(old.internalId()), old.column());
    changePersistentIndexList(before, after);
    emit layoutChanged({}, VerticalSortHint);
}

std::optional<std::size_t> TensorTreeModel::tensorAt(const QModelIndex& index) const
{
    if (!index.isValid() || index.internalId() >= m_tensorCount)
        return std::nullopt;
    return index.internalId();
}

QModelIndex TensorTreeModel::indexOf(std::size_t tensor) const
{
    return tensor < m_tensorCount ? indexOfNode(static_cast<int>(tensor), Name) : QModelIndex();
}

std::optional<std::size_t> TensorTreeModel::neighbour(std::optional<std::size_t> tensor, int step) const
{
    QModelIndex next = index(0, Name);
    if (const QModelIndex from = tensor ? indexOf(*tensor) : QModelIndex(); from.isValid()) {
        next = from.siblingAtRow(from.row() + step);
        if (!next.isValid())
            next = from.parent().siblingAtRow(from.parent().row() + step);
    }
    if (next.isValid() && hasChildren(next))
        next = index(step > 0 ? 0 : rowCount(next) - 1, Name, next);
    return tensorAt(next);
}

QModelIndex TensorTreeModel::indexOfNode(int node, int column) const
{
    if (node == none || m_nodes[node].row == none)
        return {};
    return createIndex(m_nodes[node].row, column, static_cast<quintptr>(node));
}

const std::vector<int>& TensorTreeModel::rowsUnder(const QModelIndex& parent) const
{
    return parent.isValid() ? m_nodes[parent.internalId()].children : m_top;
}

QModelIndex TensorTreeModel::index(int row, int column, const QModelIndex& parent) const
{
    if (!hasIndex(row, column, parent))
        return {};
    return createIndex(row, column, static_cast<quintptr>(rowsUnder(parent)[row]));
}

QModelIndex TensorTreeModel::parent(const QModelIndex& child) const
{
    return child.isValid() ? indexOfNode(m_nodes[child.internalId()].group, Name) : QModelIndex();
}

int TensorTreeModel::rowCount(const QModelIndex& parent) const
{
    // A view asks this of every row. Not looking at their nodes spares it 100,000 cache misses.
    return parent.column() > 0 || tensorAt(parent) ? 0 : static_cast<int>(rowsUnder(parent).size());
}

int TensorTreeModel::columnCount(const QModelIndex& /*parent*/) const
{
    return ColumnCount;
}

QString TensorTreeModel::nameOf(const Node& node) const
{
    if (node.children.empty())
        return qt(m_listing->checkpoint->tensors[node.firstTensor]->info().name);
    return m_listing->groups[m_listing->tensors[node.firstTensor].group].pattern;
}

QString TensorTreeModel::text(const Node& node, int column) const
{
    if (column == Name)
        return nameOf(node) +
               (node.children.empty() ? QString() : QString("  (%1)").arg(node.children.size()));
    if (column == Dimensions) {
        // A saved report has no shapes for what it skipped.
        const TensorInfo& info = m_listing->checkpoint->tensors[node.firstTensor]->info();
        return info.dtype.empty() && info.shape.empty() ? QString() : dimensionsText(info.shape);
    }
    if (!node.measured)
        return column == Sqnr ? m_session.mode().noResultMark(node.firstTensor) : QString();
    if (column == Sqnr && node.repeated && !std::isfinite(node.sqnr) && node.sqnr != brokenDb)
        return quantizedMark;
    if (column == Sqnr)
        return node.sqnr == brokenDb ? "NaN/Inf" : sqnrText(node.sqnr);
    if (!std::isfinite(node.peakRatio))
        return std::isnan(node.peakRatio) ? "–" : "NaN/Inf";
    return QString::number(node.peakRatio, 'f', node.peakRatio < 100 ? 1 : 0) + "×";
}

QString TensorTreeModel::tooltip(const Node& node) const
{
    const TensorInfo& info = m_listing->checkpoint->tensors[node.firstTensor]->info();
    QString tip = nameOf(node);
    if (!info.dtype.empty())
        tip += '\n' + qt(info.dtype) + ", " + qt(info.layout);
    if (!node.children.empty())
        tip += "\nThe worst of " + qt(countText(node.children.size(), "expert"));
    if (node.measured && node.repeated)
        tip += "\nQuantized already. Open the original to measure what it lost.";
    if (node.measured && node.kept)
        tip += '\n' + keptText(m_session, node.firstTensor);
    if (const auto reason = skipReason(info))
        tip += "\nSkipped: " + qt(*reason);
    if (const auto gravest =
            m_findings && node.children.empty() ? m_findings->gravestOf[node.firstTensor] : std::nullopt) {
        const Finding& finding = m_findings->findings()[*gravest];
        tip += '\n' + capitalized(qt(severityName(finding.severity))) + ": " + qt(kindOf(finding.code).title);
    }
    return plainTooltip(tip);
}

QVariant TensorTreeModel::bar(const Node& node, int column)
{
    if (!node.measured || column < Sqnr)
        return {};
    const double length =
        column == Sqnr ? node.sqnr / fullBarDb : std::log(node.peakRatio) / std::log(fullBarPeakRatio);
    return std::isnan(length) ? QVariant() : QVariant(std::clamp(length, 0.0, 1.0));
}

QVariant TensorTreeModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid())
        return {};
    const Node& node = m_nodes[index.internalId()];
    const int column = index.column();
    switch (role) {
    case Qt::DisplayRole:
        return text(node, column);
    case Qt::ToolTipRole:
        return tooltip(node);
    case Qt::TextAlignmentRole:
        return headerData(column, Qt::Horizontal, role);
    case BarRole:
        return bar(node, column);
    case AlertRole:
        return node.measured &&
               ((column == Sqnr && node.standout) || (column == PeakRatio && std::isinf(node.peakRatio)));
    case SeverityRole:
        return column == Name && node.mark ? static_cast<int>(*node.mark) : QVariant();
    case TagRole:
        return column == Name && node.measured && node.kept ? QString(keptMark) : QVariant();
    case MutedRole:
        return node.skipped || (node.measured && node.kept) || column == Dimensions ||
               (column == Sqnr && node.repeated && std::isnan(node.sqnr));
    default:
        return {};
    }
}

QVariant TensorTreeModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    static constexpr auto columns = std::to_array<ColumnHeader>(
        {{"Tensor",
          "A weight and its scales count as one tensor.\nA dot marks an error, and a triangle a warning."},
         {"Shape", "Sorts by the number of elements."},
         {"SQNR", "Signal to quantization noise under the current scheme, or against the original.\n"
                  "Higher is better; 6 dB is worth one bit.\n"
                  "Orange marks a tensor that loses clearly more than the rest."},
         {"Peak/RMS", "The largest magnitude over the root mean square.\nAbout 5 for Gaussian weights; more "
                      "means outliers."}});
    return columnHeaderData(columns, section, orientation, role);
}

} // namespace quantloupe
