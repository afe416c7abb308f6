#pragma once

#include "ui/widgets/parts.h"

class QGridLayout;
class QPushButton;

namespace quantloupe {

class FindingsModel;

/// All that is known of one finding, or of one cause.
class FindingCard : public Card {
public:
    FindingCard();

    void showRow(const FindingsModel& model, const QModelIndex& row);
    QPushButton* showButton() const { return m_show; }

private:
    /// A line that is hidden while it has nothing to say.
    struct Field {
        QLabel* caption = nullptr;
        QLabel* value = nullptr;

        void setText(const QString& text) const;
    };

    static Field addField(QGridLayout& grid, const char* caption, const char* name);

    QLabel* m_title;
    QLabel* m_code;
    QLabel* m_message;
    Field m_tensor;
    Field m_place;
    Field m_expected;
    Field m_found;
    Field m_remedy;
    QPushButton* m_show;
};

} // namespace quantloupe
