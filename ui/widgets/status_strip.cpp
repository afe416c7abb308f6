#include "ui/widgets/status_strip.h"

#include "core/base/text.h"
#include "ui/session/checker.h"
#include "ui/session/session.h"
#include "ui/style/wording.h"
#include "ui/widgets/parts.h"

#include <QProgressBar>
#include <QPushButton>

namespace quantloupe {
namespace {

constexpr int progressSteps = 1000;

QString activityText(const Session& session)
{
    const Analysis& analysis = session.analysis();
    const QString tensors = qt(countText(analysis.tensors.size(), "tensor"));
    if (session.opening())
        return "Reading headers…";
    const WindowMode::Labels& labels = session.mode().labels();
    if (!labels.status.isEmpty())
        return labels.status;
    switch (session.analysisState()) {
    case AnalysisState::Running:
        return labels.measuring + "… " + qt(countText(analysis.tensors.size())) + " of " +
               qt(countText(session.mode().resultCount(), "tensor"));
    case AnalysisState::Stopped:
        return "Stopped after " + tensors;
    case AnalysisState::Done:
        return labels.measured + ' ' + tensors + " on " + qt(analysis.backend) +
               (std::ranges::count(analysis.findings, FindingCode::GpuFailed, &Finding::code) > 0
                    ? ", because the GPU failed"
                    : "");
    case AnalysisState::None:
        break;
    }
    return {};
}

QString checkingText(const Checker& checker)
{
    if (checker.state() == Checker::State::Running)
        return QString("  ·  Checking… %1%").arg(checker.percentDone());
    return checker.state() == Checker::State::Stopped ? "  ·  The check is unfinished" : "";
}

} // namespace

StatusStrip::StatusStrip(Session& session, Checker& checker)
{
    auto* activity = new ElidedLabel("caption");
    auto* bar = new QProgressBar;
    auto* cancel = new QPushButton("Cancel");
    auto* restart = new QPushButton("Analyse again");
    activity->setObjectName("activity");
    cancel->setObjectName("cancel");
    restart->setObjectName("restart");
    bar->setAccessibleName("Progress");
    bar->setTextVisible(false);
    bar->setFixedWidth(240);
    setSizeGripEnabled(false);
    setContentsMargins(gutter, 0, gutter, 0);
    setFixedHeight(30);
    addWidget(activity, 1);
    addPermanentWidget(bar);
    addPermanentWidget(cancel);
    addPermanentWidget(restart);

    const auto refresh = [=, &session, &checker] {
        const bool working = session.opening() || session.analysisState() == AnalysisState::Running;
        const auto [done, total] = session.progress();
        activity->setText(activityText(session) + checkingText(checker));
        bar->setMaximum(session.opening() ? 0 : progressSteps);
        bar->setValue(total == 0 ? 0 : static_cast<int>(done * progressSteps / total));
        bar->setVisible(working);
        cancel->setVisible(working || checker.state() == Checker::State::Running);
        restart->setVisible(!working && session.analysisState() == AnalysisState::Stopped);
    };
    connect(&session, &Session::statusChanged, this, refresh);
    connect(&checker, &Checker::statusChanged, this, refresh);
    connect(cancel, &QPushButton::clicked, &session, &Session::cancel);
    connect(restart, &QPushButton::clicked, &session, &Session::restart);
    connect(restart, &QPushButton::clicked, &checker, [&checker] {
        if (checker.state() == Checker::State::Stopped)
            checker.restart();
    });
    refresh();
}

} // namespace quantloupe
