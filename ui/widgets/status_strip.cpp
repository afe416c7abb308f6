#include "ui/widgets/status_strip.h"

#include "core/base/text.h"
#include "ui/session/checker.h"
#include "ui/session/evaluator.h"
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

/// A run of the model, which goes on whatever page is shown.
struct ModelRun {
    QString text;
    int percent = 0;
};

std::optional<ModelRun> modelRunOf(const Session& session, const Evaluator& evaluator)
{
    if (const ImportanceKeeper& keeper = session.importanceKeeper(); keeper.collecting())
        return ModelRun{"Collecting importance", keeper.percentDone()};
    if (evaluator.busy())
        return ModelRun{"Running the model", evaluator.percentDone()};
    return std::nullopt;
}

QString importanceStatusText(const Session& session)
{
    if (!session.importance())
        return {};
    const fs::path file = session.importanceKeeper().chosenFile();
    return file.empty() ? "  ·  With collected importance"
                        : "  ·  With importance from " + qt(file.filename().string());
}

} // namespace

StatusStrip::StatusStrip(Session& session, Checker& checker, const Evaluator& evaluator)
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

    const auto refresh = [=, &session, &checker, &evaluator] {
        const bool measuring = session.opening() || session.analysisState() == AnalysisState::Running;
        const auto run = modelRunOf(session, evaluator);
        const auto [done, total] = session.progress();
        QString text = activityText(session) + checkingText(checker) + importanceStatusText(session);
        bar->setMaximum(session.opening() ? 0 : progressSteps);
        if (run) {
            text += QString("  ·  %1… %2%").arg(run->text).arg(run->percent);
            bar->setValue(run->percent * progressSteps / 100);
        } else {
            bar->setValue(total == 0 ? 0 : static_cast<int>(done * progressSteps / total));
        }
        activity->setText(text);
        bar->setVisible(measuring || run);
        cancel->setVisible(measuring || run || checker.state() == Checker::State::Running);
        restart->setVisible(!measuring && session.analysisState() == AnalysisState::Stopped);
    };
    connect(&evaluator, &Evaluator::changed, this, refresh);
    connect(&evaluator, &Evaluator::progressed, this, refresh);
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
