#pragma once

#include "core/devices/measure_speed.h"

#include <QWidget>

class QCustomPlot;

namespace quantloupe {

/// A bar for each speed that was measured on a device.
class SpeedPlot : public QWidget {
    Q_OBJECT

public:
    explicit SpeedPlot(const DeviceSpeeds& speeds);

protected:
    void changeEvent(QEvent* event) override;

private:
    void restyle();

    QCustomPlot* m_plot;
    std::vector<SchemeSpeed> m_jobs;
};

} // namespace quantloupe
