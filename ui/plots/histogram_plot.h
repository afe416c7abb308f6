#pragma once

#include "core/analysis/statistics.h"

#include <QWidget>

class QCustomPlot;

namespace quantloupe {

/// Histograms of |error|, log against log, one for each scheme and in its colour.
class HistogramPlot : public QWidget {
    Q_OBJECT

public:
    explicit HistogramPlot(QWidget* parent = nullptr);

    void setHistograms(std::vector<Histogram> histograms, std::size_t current);
    /// The lower edge and the count of each bin that is drawn. A log axis has no place for the first bin.
    QList<QPointF> plottedBins(int scheme) const;

protected:
    void changeEvent(QEvent* event) override;

private:
    void rebuild();

    QCustomPlot* m_plot;
    std::vector<Histogram> m_histograms;
    std::size_t m_current = 0;
};

} // namespace quantloupe
