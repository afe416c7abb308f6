#pragma once

#include "ui/session/finding_list.h"

#include <QAbstractItemModel>

namespace quantloupe {

/// A row for each cause, and under it one for each of its findings.
class FindingsModel : public QAbstractItemModel {
public:
    enum Column : std::uint8_t { What, Where, ColumnCount };

    using QAbstractItemModel::QAbstractItemModel;

    void setList(std::shared_ptr<const FindingList> list, std::shared_ptr<const Checkpoint> checkpoint);
    const FindingList& list() const { return *m_list; }

    /// The cause of a row of either kind.
    const FindingGroup& groupAt(const QModelIndex& index) const;
    /// Nothing for the row of a cause.
    std::optional<std::size_t> findingAt(const QModelIndex& index) const;
    QModelIndex indexOf(std::size_t finding) const;
    /// "expert 3, row 5, columns 128–255". Empty if the finding has no place.
    QString placeOf(std::size_t finding) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QString text(const QModelIndex& index) const;

    std::shared_ptr<const FindingList> m_list = std::make_shared<FindingList>();
    std::shared_ptr<const Checkpoint> m_checkpoint;
};

} // namespace quantloupe
