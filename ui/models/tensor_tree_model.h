#pragma once

#include "ui/session/tensor_listing.h"

#include <QAbstractItemModel>

#include <optional>
#include <vector>

namespace quantloupe {

class Session;
struct FindingList;

/// A session's tensors, with the experts of a layer folded under one row that shows their worst.
/// It sorts and filters vectors of indices itself: a proxy model stalls for seconds on 100,000 rows.
class TensorTreeModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t { Name, Dimensions, Sqnr, PeakRatio, ColumnCount };

    explicit TensorTreeModel(const Session& session, QObject* parent = nullptr);

    /// Keeps the tensors whose name holds every word of `text`, in any letter case.
    void setFilter(const QString& text);
    void setShowSkipped(bool show);
    /// Tensors with an error or a warning get a mark, and are listed even if they are skipped.
    void markFindings(std::shared_ptr<const FindingList> list);

    /// Nothing for the row of a group.
    std::optional<std::size_t> tensorAt(const QModelIndex& index) const;
    /// Invalid if the tensor is filtered out.
    QModelIndex indexOf(std::size_t tensor) const;
    /// The tensor shown after (1) or before (-1) this one, experts included. Past either end there is none;
    /// from one that is not shown, it is the first.
    std::optional<std::size_t> neighbour(std::optional<std::size_t> tensor, int step) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    void sort(int column, Qt::SortOrder order) override;

private:
    static constexpr int none = -1;

    /// The first nodes are the checkpoint's tensors, in its order. Groups follow.
    struct Node {
        int firstTensor = 0;
        std::int64_t elements = 0;
        bool skipped = false;
        int group = none;
        int row = none;
        std::vector<int> children; ///< Those shown, in order.
        bool measured = false;
        bool standout = false;
        bool kept = false;     ///< `quantize` would leave it as it is under the current scheme.
        bool repeated = false; ///< See repeatsQuantization(). Such a tensor has no SQNR.
        std::optional<Severity> mark;
        double sqnr = 0;
        double peakRatio = 0; ///< Infinite if any value is not finite.
    };

    void loadCheckpoint();
    void applyFilter();
    void measure(std::size_t begin, std::size_t end);
    void summarizeGroups();
    void markStandouts();
    void refresh(std::size_t begin, std::size_t end);
    double sortKey(const Node& node) const;
    void sortRows(std::vector<int>& rows);
    void sortAll();
    QModelIndex indexOfNode(int node, int column) const;
    const std::vector<int>& rowsUnder(const QModelIndex& parent) const;
    QString nameOf(const Node& node) const;
    QString text(const Node& node, int column) const;
    QString tooltip(const Node& node) const;
    static QVariant bar(const Node& node, int column);

    const Session& m_session;
    std::shared_ptr<const TensorListing> m_listing = std::make_shared<TensorListing>();
    std::shared_ptr<const FindingList> m_findings; ///< Null until the checkpoint has been checked.
    std::vector<Node> m_nodes;
    std::size_t m_tensorCount = 0;
    std::vector<int> m_top;
    std::vector<int> m_topByName; ///< Sorting starts from here, so that it reads the nodes in order.
    QStringList m_filter;
    bool m_showSkipped = false;
    int m_sortColumn = Name;
    Qt::SortOrder m_sortOrder = Qt::AscendingOrder;
};

} // namespace quantloupe
