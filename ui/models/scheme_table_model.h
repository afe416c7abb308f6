#pragma once

#include "core/analysis/result.h"
#include "core/formats/scheme.h"

#include <QAbstractTableModel>

namespace quantloupe {

class Session;

/// What each scheme loses on the selected tensor.
class SchemeTableModel : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t { Name, Bits, Sqnr, MaxError, Flushed, ColumnCount };

    explicit SchemeTableModel(const Session& session, QObject* parent = nullptr);

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QString text(int row, int column) const;

    std::vector<Scheme> m_schemes;
    std::vector<SchemeResult> m_results; ///< Empty until they are known.
};

} // namespace quantloupe
