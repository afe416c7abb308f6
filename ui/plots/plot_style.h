#pragma once

// Included only by the sources in this folder, which are compiled as one: qcustomplot.h is slow to parse.

#include <qcustomplot.h>

namespace quantloupe {

/// Fills `owner` with a new plot.
QCustomPlot* embedPlot(QWidget* owner);

/// Gives the plot and its main axes the current theme.
void stylePlot(QCustomPlot& plot);
void styleAxis(QCPAxis& axis);

/// A log axis, labelled at 1, 2 and 5 or at decades, as its range and length allow.
void makeLogarithmic(QCPAxis& axis);

/// Perceptually uniform, from dark to bright.
QCPColorGradient sequentialGradient();

} // namespace quantloupe
