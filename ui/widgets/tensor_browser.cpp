#include "ui/widgets/tensor_browser.h"

#include "core/analysis/analyze.h"
#include "core/base/text.h"
#include "ui/models/quantized_wording.h"
#include "ui/models/tensor_tree_model.h"
#include "ui/session/checker.h"
#include "ui/session/session.h"
#include "ui/style/wording.h"
#include "ui/widgets/cell_delegate.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QTreeView>

namespace quantloupe {

TensorBrowser::TensorBrowser(Session& session, const Checker& checker)
    : Card(8), m_session(session), m_model(new TensorTreeModel(session, this)), m_filter(new QLineEdit),
      m_skipped(new QCheckBox), m_tree(createTable(m_model, {"30522 × 4096", quantizedMark, "Peak/RMS"})),
      m_nothing(paragraph("No tensor matches.", "muted"))
{
    m_filter->setObjectName("filter");
    m_filter->setAccessibleName("Filter tensors");
    m_filter->setPlaceholderText("Filter tensors");
    m_filter->setToolTip("Keeps the names that hold all of these words. Press / to come here.");
    m_skipped->setToolTip("Also list what schemes do not apply to, such as biases and norms.");
    m_tree->setObjectName("tensors");
    m_tree->setAccessibleName("Tensors");
    m_tree->setTextElideMode(Qt::ElideLeft); // Names differ most at their ends.
    m_tree->setIndentation(14);
    m_tree->sortByColumn(TensorTreeModel::Name, Qt::AscendingOrder);
    m_tree->setSortingEnabled(true);
    m_nothing->setAlignment(Qt::AlignCenter);
    (new QVBoxLayout(m_tree->viewport()))->addWidget(m_nothing);

    auto* controls = new QHBoxLayout;
    controls->setContentsMargins(2, 2, 4, 0);
    controls->setSpacing(gutter);
    controls->addWidget(m_filter, 1);
    controls->addWidget(m_skipped);
    body()->addLayout(controls);
    body()->addWidget(m_tree);

    connect(m_filter, &QLineEdit::textChanged, m_model, &TensorTreeModel::setFilter);
    connect(m_filter, &QLineEdit::returnPressed, this, [this] {
        if (!m_tree->currentIndex().isValid())
            step(1);
        focusTree();
    });
    connect(m_skipped, &QCheckBox::toggled, m_model, &TensorTreeModel::setShowSkipped);
    connect(m_model, &QAbstractItemModel::modelReset, this, &TensorBrowser::showRows);
    connect(m_tree->selectionModel(), &QItemSelectionModel::currentChanged, this,
            [this](const QModelIndex& row) {
                if (const auto tensor = m_model->tensorAt(row); tensor && !m_following)
                    m_session.selector().selectTensor(*tensor);
            });
    connect(&session, &Session::checkpointChanged, this, &TensorBrowser::showCheckpoint);
    connect(&checker, &Checker::listChanged, this,
            [this, &checker] { m_model->markFindings(checker.list()); });
    connect(&session, &Session::selectionChanged, this, &TensorBrowser::showSelection);
    connect(&session, &Session::resultsCleared, this, [this] {
        // A comparison skips no vector.
        m_skipped->setText(qt(countText(m_session.listing()->skippedCount)) +
                           (m_session.mode().showsRealError() ? " more" : " skipped"));
    });
}

void TensorBrowser::focusFilter()
{
    m_filter->setFocus();
    m_filter->selectAll();
}

void TensorBrowser::focusTree()
{
    // A tree that gains the focus makes its first row current, which is not the user's choice.
    const QScopedValueRollback following(m_following, true);
    if (isVisible())
        m_tree->setFocus();
}

void TensorBrowser::step(int direction)
{
    if (const auto tensor = m_model->neighbour(m_session.selectedTensor(), direction)) {
        m_tree->setCurrentIndex(m_model->indexOf(*tensor));
        m_session.selector().selectTensor(*tensor);
    }
}

void TensorBrowser::showCheckpoint()
{
    m_filter->clear();
    const TensorListing& listing = *m_session.listing();
    constexpr qsizetype shortestShape = 7;
    constexpr qsizetype longestShape = 28;
    fitColumn(*m_tree, TensorTreeModel::Dimensions,
              listing.longestShape.leftJustified(shortestShape, '0').left(longestShape));
    m_skipped->setVisible(listing.skippedCount > 0);
    const auto selected = m_session.selectedTensor();
    m_skipped->setChecked(!selected || skipReason(m_session.checkpoint()->tensors[*selected]->info()));
}

void TensorBrowser::showRows()
{
    m_tree->setRootIsDecorated(!m_session.listing()->groups.empty());
    m_nothing->setVisible(m_model->rowCount() == 0);
    showSelection();
}

void TensorBrowser::showSelection()
{
    const auto selected = m_session.selectedTensor();
    const QModelIndex row = selected ? m_model->indexOf(*selected) : QModelIndex();
    if (!row.isValid() || m_model->tensorAt(m_tree->currentIndex()) == selected)
        return;
    const QScopedValueRollback following(m_following, true);
    m_tree->setCurrentIndex(row);
    m_tree->scrollTo(row, QAbstractItemView::PositionAtCenter);
}

} // namespace quantloupe
