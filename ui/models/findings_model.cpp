#include "ui/models/findings_model.h"

#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "ui/models/column_header.h"
#include "ui/models/roles.h"
#include "ui/session/discard.h"
#include "ui/style/wording.h"

#include <array>

// The internal id of a row is 0 for a cause, and for a finding the number of its cause, from 1.

namespace quantloupe {

void FindingsModel::setList(std::shared_ptr<const FindingList> list,
                            std::shared_ptr<const Checkpoint> checkpoint)
{
    beginResetModel();
    m_list = std::move(list);
    discard(std::exchange(m_checkpoint, std::move(checkpoint)));
    endResetModel();
}

const FindingGroup& FindingsModel::groupAt(const QModelIndex& index) const
{
    return m_list->groups[index.internalId() == 0 ? index.row() : index.internalId() - 1];
}

std::optional<std::size_t> FindingsModel::findingAt(const QModelIndex& index) const
{
    if (!index.isValid() || index.internalId() == 0)
        return std::nullopt;
    return groupAt(index).members[index.row()];
}

QModelIndex FindingsModel::indexOf(std::size_t finding) const
{
    for (std::size_t group = 0; group < m_list->groups.size(); ++group) {
        const std::vector<std::size_t>& members = m_list->groups[group].members;
        if (const auto at = std::ranges::lower_bound(members, finding); at != members.end() && *at == finding)
            return createIndex(static_cast<int>(at - members.begin()), What, group + 1);
    }
    return {};
}

QString FindingsModel::placeOf(std::size_t finding) const
{
    const std::optional<Rect>& place = m_list->findings()[finding].place;
    if (!place)
        return {};
    const std::optional<std::size_t> tensor = m_list->tensorOf[finding];
    const TensorInfo* info = tensor ? &m_checkpoint->tensors[*tensor]->info() : nullptr;
    const bool isWhole = info != nullptr && place->extent() == info->viewExtent();
    if (info != nullptr && info->matrices() > 1)
        return QString("expert %1").arg(place->matrix) + (isWhole ? "" : ", " + placeText(*place));
    return isWhole ? "throughout" : placeText(*place);
}

QModelIndex FindingsModel::index(int row, int column, const QModelIndex& parent) const
{
    if (!hasIndex(row, column, parent))
        return {};
    return createIndex(row, column, static_cast<quintptr>(parent.isValid() ? parent.row() + 1 : 0));
}

QModelIndex FindingsModel::parent(const QModelIndex& child) const
{
    return findingAt(child) ? createIndex(static_cast<int>(child.internalId() - 1), What) : QModelIndex();
}

int FindingsModel::rowCount(const QModelIndex& parent) const
{
    if (!parent.isValid())
        return static_cast<int>(m_list->groups.size());
    return parent.column() > 0 || parent.internalId() != 0 ? 0
                                                           : static_cast<int>(groupAt(parent).members.size());
}

int FindingsModel::columnCount(const QModelIndex& /*parent*/) const
{
    return ColumnCount;
}

QString FindingsModel::text(const QModelIndex& index) const
{
    if (const auto member = findingAt(index)) {
        const Finding& finding = m_list->findings()[*member];
        return index.column() == What ? qt(finding.tensor.value_or(finding.message)) : placeOf(*member);
    }
    const FindingGroup& group = groupAt(index);
    return index.column() == What ? qt(kindOf(group.code).title)
                                  : qt(countText(group.members.size(), severityName(group.severity)));
}

QVariant FindingsModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid())
        return {};
    const bool isCause = index.internalId() == 0;
    switch (role) {
    case Qt::DisplayRole:
        return text(index);
    case Qt::TextAlignmentRole:
        return headerData(index.column(), Qt::Horizontal, role);
    case MutedRole:
        return index.column() == Where;
    case StrongRole:
        return isCause && index.column() == What;
    case SeverityRole:
        return isCause && index.column() == What ? static_cast<int>(groupAt(index).severity) : QVariant();
    default:
        return {};
    }
}

QVariant FindingsModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    static constexpr auto columns = std::to_array<ColumnHeader>(
        {{"Cause and tensor", "Errors come first, then warnings, then notes."},
         {"Where", "The first place at fault. Rows are outputs, and count from 0."}});
    return columnHeaderData(columns, section, orientation, role);
}

} // namespace quantloupe
