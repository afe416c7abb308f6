#include "app/cli/progress_bar.h"

#include "app/cli/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace quantloupe::cli {
namespace {

constexpr std::chrono::milliseconds redrawInterval(125);
constexpr int longestBar = 40;
/// " 100%  59 min 59 s left", and the terminal's last column, which would wrap.
constexpr int figuresWidth = 24;

} // namespace

ProgressBar::~ProgressBar()
{
    if (m_lastDrawn != m_start)
        m_console.overwrite({});
}

void ProgressBar::update(Progress progress)
{
    const Clock::time_point now = Clock::now();
    if (!m_console.interactive() || progress.done == 0 || now - m_lastDrawn < redrawInterval)
        return;
    m_lastDrawn = now;

    const double share =
        std::min(1.0, static_cast<double>(progress.done) / static_cast<double>(progress.total));
    const double left = std::ceil(std::chrono::duration<double>(now - m_start).count() * (1 - share) / share);
    const Span activity(m_activity + " ");
    const int length = std::min(m_console.width() - activity.width() - figuresWidth, longestBar);
    const std::string percent = fmt::format(" {:3}%", static_cast<int>(share * 100));
    if (length < 0) {
        m_console.overwrite({percent});
        return;
    }
    const int filled = static_cast<int>(share * length);
    m_console.overwrite(
        {activity,
         {repeated("━", filled), Style::Accent},
         {repeated("─", length - filled), Style::Dim},
         percent,
         {fmt::format("  {} left", left < 10 ? fmt::format("{} s", left) : durationText(left)), Style::Dim}});
}

} // namespace quantloupe::cli
