#pragma once

#include "ui/session/planning.h"
#include "ui/widgets/parts.h"

class QPushButton;

namespace quantloupe {

class LayerMapPlot;

/// The map of a plan, in which a click pins a scheme.
class PlanMapCard : public Card {
public:
    explicit PlanMapCard(Planning& planning);

    QWidget* plot() const;

private:
    const TensorGrid& grid() const;
    void showExperts(std::optional<std::size_t> row);
    void offerSchemes(std::size_t cell);

    Planning& m_planning;
    std::shared_ptr<const PlanSolution> m_shown;
    std::optional<std::size_t> m_expertRow;
    LayerMapPlot* m_map;
    QLabel* m_title;
    QPushButton* m_back;
    QPushButton* m_clear;
};

} // namespace quantloupe
