#pragma once

#include <QScrollArea>

namespace quantloupe {

struct HardwareDescription;

/// A panel of capabilities for each device.
class HardwarePage : public QScrollArea {
public:
    HardwarePage();

    void showHardware(const HardwareDescription& hardware);
};

} // namespace quantloupe
