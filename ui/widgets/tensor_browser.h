#pragma once

#include "ui/widgets/parts.h"

class QCheckBox;
class QLineEdit;
class QTreeView;

namespace quantloupe {

class Checker;
class Session;
class TensorTreeModel;

/// The tensor tree with its filter. Its current row and the session's selection follow each other.
class TensorBrowser : public Card {
public:
    TensorBrowser(Session& session, const Checker& checker);

    void focusFilter();
    /// Does nothing while it is hidden.
    void focusTree();
    /// Selects the next (1) or previous (-1) tensor as they are listed.
    void step(int direction);

private:
    void showCheckpoint();
    void showRows();
    void showSelection();

    Session& m_session;
    TensorTreeModel* m_model;
    QLineEdit* m_filter;
    QCheckBox* m_skipped;
    QTreeView* m_tree;
    QLabel* m_nothing;
    bool m_following = false; ///< The current row is being set from the session.
};

} // namespace quantloupe
