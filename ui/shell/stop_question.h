#pragma once

#include <QString>

#include <functional>

class QWidget;

namespace quantloupe {

/// What is asked before closing a window would stop a job that writes files.
struct StopQuestion {
    QString text;
    QString stopLabel; ///< Of the button that stops the job.
    std::function<bool()> isRunning;
    std::function<void()> stop;
};

/// Returns at once. The default answer lets the job go on, and the question goes away when the job ends.
void askBeforeStopping(QWidget& window, const StopQuestion& question);

} // namespace quantloupe
