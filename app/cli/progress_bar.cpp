#include "app/cli/progress_bar.h"

#include "app/cli/wording.h"
#include "core/platform/terminal.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace quantloupe::cli {
namespace {

constexpr std::chrono::milliseconds redrawInterval(125);
constexpr std::chrono::seconds firstLogDelay(5);
constexpr std::chrono::seconds logInterval(10);
constexpr int longestBar = 40;
/// " 100%  59 min 59 s left", and the terminal's last column, which would wrap.
constexpr int figuresWidth = 24;

} // namespace

ProgressBar::~ProgressBar()
{
    if (m_console.interactive() && m_lastDrawn != m_start)
        m_console.overwrite({});
}

void ProgressBar::update(Progress progress)
{
    const Clock::time_point now = Clock::now();
    const std::chrono::milliseconds logWait = m_lastDrawn == m_start ? firstLogDelay : logInterval;
    if (progress.done == 0 || now - m_lastDrawn < (m_console.interactive() ? redrawInterval : logWait))
        return;
    m_lastDrawn = now;

    const double share =
        std::min(1.0, static_cast<double>(progress.done) / static_cast<double>(progress.total));
    const double left = std::ceil(std::chrono::duration<double>(now - m_start).count() * (1 - share) / share);
    const std::string timeLeft = (left < 10 ? fmt::format("{} s", left) : durationText(left)) + " left";
    if (m_console.interactive()) {
        drawBar(share, timeLeft);
        return;
    }
    // In one write, since the ranks of mpirun share a log.
    const Span line(fmt::format("{}{}{}: {}%, {}", m_activity, m_subject.empty() ? "" : " ", m_subject,
                                static_cast<int>(share * 100), timeLeft));
    writeToStandardError(line.text() + '\n');
}

void ProgressBar::drawBar(double share, const std::string& timeLeft)
{
    const Span activity(m_activity + " ");
    const int length = std::min(m_console.width() - activity.width() - figuresWidth, longestBar);
    const std::string percent = fmt::format(" {:3}%", static_cast<int>(share * 100));
    if (length < 0) {
        m_console.overwrite({percent});
        return;
    }
    const int filled = static_cast<int>(share * length);
    m_console.overwrite({activity,
                         {repeated("━", filled), Style::Accent},
                         {repeated("─", length - filled), Style::Dim},
                         percent,
                         {"  " + timeLeft, Style::Dim}});
}

} // namespace quantloupe::cli
