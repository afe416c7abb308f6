#pragma once

#include "core/platform/file_system.h"

#include "ui/models/plot_table.h"

#include <functional>
#include <vector>

class QWidget;

namespace quantloupe {

using OpenInputs = std::function<std::vector<fs::path>()>;

/// Says what `window` has open, which nothing that is saved from it may replace.
void declareOpenInputs(QWidget& window, const OpenInputs& inputs);

/// Saves `bytes` where the user says, or tells why it cannot.
void askWhereToSave(QWidget* owner, const QString& name, const QString& suffix,
                    const std::function<QByteArray()>& bytes);

/// Lets `plot` be copied and saved as PNG, PDF and CSV, from its context menu, which also lists any action
/// added to it later, and by keys while it has the focus. `name` is suggested for files.
void makeExportable(QWidget* plot, const QString& name, const std::function<PlotTable()>& table);

} // namespace quantloupe
