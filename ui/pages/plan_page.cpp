#include "ui/pages/plan_page.h"

#include "core/base/text.h"
#include "core/importance/importance_file.h"
#include "core/jobs/calibration.h"
#include "core/jobs/transfer.h"
#include "core/planning/plan_importance.h"
#include "core/report/plan_json.h"
#include "core/report/plan_recipe.h"
#include "core/report/plan_tensor_types.h"
#include "core/writing/layouts/rows.h"
#include "ui/models/budgets.h"
#include "ui/models/command_line.h"
#include "ui/models/plan_views.h"
#include "ui/pages/plan_importance_row.h"
#include "ui/pages/plan_map_card.h"
#include "ui/pages/plan_settings_bar.h"
#include "ui/plots/frontier_plot.h"
#include "ui/plots/plot_export.h"
#include "ui/session/copies.h"
#include "ui/session/evaluator.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/copy_command.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QProgressBar>
#include <QPushButton>
#include <QStackedWidget>

namespace quantloupe {
namespace {

QByteArray bytesOfPlan(const Plan& plan, void (*write)(const Plan&, const TextSink&))
{
    QByteArray bytes;
    write(plan, [&bytes](std::string_view piece) { bytes += QByteArrayView(piece); });
    return bytes;
}

/// Collected importance is saved beside the plan, where `quantize --plan` finds it.
void savePlanWithImportance(const Session& session, Plan plan, const fs::path& file)
{
    const auto& importance = session.importance();
    const Destination destination{
        .path = file,
        .inUse = inputPaths({session.reference(), session.mode().input()}, {.opened = importance}),
        .force = true};
    requireDestination(destination);
    if (importance && importance->sha256() == plan.importanceSha256) {
        if (session.importanceKeeper().chosenFile().empty()) {
            Destination beside = destination;
            beside.path.replace_extension(".importance.safetensors");
            beside.isOfSameKind = isImportanceFile;
            saveImportance(*importance, beside);
            plan.importanceFile = beside.path.filename().string();
        } else {
            locateImportanceFrom(file, *importance, plan);
        }
    }
    writeToDestination(destination, bytesOfPlan(plan, writePlanJson).toStdString());
}

void askForPlanFile(QWidget* page, QFileDialog::AcceptMode mode,
                    const std::function<void(const fs::path&)>& use)
{
    const bool saves = mode == QFileDialog::AcceptSave;
    auto* dialog = new QFileDialog(page, saves ? "Save the plan" : "Open a plan", saves ? "plan.json" : "",
                                   "Plans (*.json);;All files (*)");
    dialog->setObjectName("planFileDialog");
    dialog->setAcceptMode(mode);
    dialog->setFileMode(saves ? QFileDialog::AnyFile : QFileDialog::ExistingFile);
    dialog->setDefaultSuffix(saves ? "json" : "");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &QFileDialog::fileSelected, page,
                     [use](const QString& path) { use(QFile::encodeName(path).toStdString()); });
    dialog->open();
}

} // namespace

PlanPage::PlanPage(Session& session, Planning& planning, Copies& copies, Evaluator& evaluator)
    : m_session(session), m_planning(planning), m_copies(copies), m_evaluator(evaluator),
      m_screens(new QStackedWidget), m_verdict(paragraph({}, "verdict")), m_switch(new QPushButton),
      m_notes(paragraph({}, "note")), m_proof(paragraph({}, "verdict")), m_measure(new QPushButton),
      m_frontier(new FrontierPlot), m_map(new PlanMapCard(planning))
{
    m_verdict->setObjectName("planVerdict");
    m_notes->setObjectName("planNotes");
    m_proof->setObjectName("planProof");
    for (QLabel* label : {m_verdict, m_notes, m_proof}) {
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
        label->setContentsMargins(4, 0, 4, 0);
    }
    auto* solved = new QWidget;
    auto* plots = new QHBoxLayout(solved);
    plots->setContentsMargins({});
    plots->setSpacing(gutter);
    plots->addWidget(createFrontierCard(), 2);
    plots->addWidget(m_map, 3);
    m_screens->addWidget(createWaitingCard());
    m_screens->addWidget(solved);

    auto* settings = new PlanSettingsBar(session, planning, copies);
    auto* importance = new PlanImportanceRow(session);
    createActions();
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(8);
    layout->addWidget(settings);
    layout->addWidget(importance);
    layout->addLayout(createVerdict());
    layout->addWidget(m_screens, 1);
    layout->addWidget(m_notes);
    layout->addWidget(createProof());
    layout->addLayout(createButtons());
    connect(&session, &Session::referenceChanged, this, [=, this] {
        for (QWidget* widget : std::initializer_list<QWidget*>{settings, importance})
            widget->setHidden(!m_session.mode().offers(WindowMode::Feature::Measure));
    });
    connect(&planning, &Planning::changed, this, &PlanPage::refresh);
    connect(&copies, &Copies::changed, this, &PlanPage::refreshProof);
    connect(&evaluator, &Evaluator::changed, this, &PlanPage::refreshProof);
    connect(&evaluator, &Evaluator::progressed, this, &PlanPage::refreshProof);
    refresh();
}

QLayout* PlanPage::createVerdict()
{
    m_switch->setObjectName("planSwitch");
    m_switch->setProperty("look", "primary");
    connect(m_switch, &QPushButton::clicked, this, [this] {
        PlanSettings settings = m_planning.settings();
        settings.target =
            findPlanObstacle(m_planning).value_or(PlanObstacle()).otherTarget.value_or(settings.target);
        setFocus();
        m_planning.setSettings(settings);
    });
    auto* row = new QHBoxLayout;
    row->addWidget(m_verdict, 1);
    row->addWidget(m_switch);
    return row;
}

QString PlanPage::activityText() const
{
    switch (m_planning.state()) {
    case Planning::State::None:
        return m_session.openingImportance() ? "The plan waits for the importance." : "";
    case Planning::State::Measuring:
        return QString("Measuring every scheme on every layer… %1%").arg(m_planning.percentDone());
    case Planning::State::Stopped:
        return "There is no plan: the weights have not been measured.";
    case Planning::State::Refused:
        return "There is no plan with these settings.";
    case Planning::State::Measured:
        break;
    }
    return "Choosing the schemes…";
}

QWidget* PlanPage::createWaitingCard()
{
    QLabel* activity = plainLabel({}, "verdict");
    auto* bar = new QProgressBar;
    auto* button = new QPushButton;
    activity->setObjectName("planActivity");
    button->setObjectName("planCancel");
    bar->setAccessibleName("Progress");
    bar->setTextVisible(false);
    bar->setFixedWidth(320);
    connect(button, &QPushButton::clicked, this, [this] {
        emit m_session.requested();
        if (m_planning.state() == Planning::State::Stopped)
            m_planning.measure();
        else
            m_planning.cancel();
    });
    const auto showActivity = [=, this] {
        const bool measures = m_planning.state() == Planning::State::Measuring;
        const ImportanceKeeper& keeper = m_session.importanceKeeper();
        activity->setText(activityText());
        bar->setValue(measures ? m_planning.percentDone() : keeper.percentDone());
        bar->setVisible(measures || keeper.collecting());
        button->setText(measures ? "Cancel" : "Measure the weights");
        if (!measures && m_session.checkpoint() && isRemote(*m_session.reference().opened)) {
            const WeightReading once{.checkpoint = m_session.reference().opened.get()};
            button->setText("Stream " + qt(bytesText(bytesToFetch({once}))) + " and plan");
        }
        button->setVisible(measures || m_planning.state() == Planning::State::Stopped);
    };
    connect(&m_planning, &Planning::changed, this, showActivity);
    connect(&m_session, &Session::statusChanged, this, showActivity);
    auto* card = new Card;
    card->body()->setSpacing(gutter);
    card->body()->addStretch();
    for (QWidget* widget : std::initializer_list<QWidget*>{activity, bar, button})
        card->body()->addWidget(widget, 0, Qt::AlignHCenter);
    card->body()->addStretch();
    return card;
}

QWidget* PlanPage::createFrontierCard()
{
    makeExportable(m_frontier, "frontier", [this] {
        return m_planning.solution() ? frontierTable(*m_planning.solution()) : PlotTable();
    });
    connect(m_frontier, &FrontierPlot::budgetMoved, this,
            [this](const Budget& budget) { m_planning.setBudget(budget); });
    auto* card = new Card;
    card->body()->addWidget(m_frontier, 1);
    card->body()->addWidget(paragraph(
        "Curve: the best plans. Dots: one scheme, in the layers that it fits. Drag the line.", "caption"));
    m_frontierCard = card;
    return card;
}

QWidget* PlanPage::createProof()
{
    m_measure->setObjectName("planMeasure");
    connect(m_measure, &QPushButton::clicked, this,
            [this] { m_evaluator.run({{CandidateKind::Copy, m_planning.written().back().copy}}); });
    auto* compare = new QPushButton("Compare copies");
    compare->setObjectName("planShowCopies");
    connect(compare, &QPushButton::clicked, this, [this] { emit m_session.viewRequested("copies"); });
    m_proofRow = new QWidget;
    auto* row = new QHBoxLayout(m_proofRow);
    row->setContentsMargins({});
    row->addWidget(m_proof, 1);
    row->addWidget(m_measure);
    row->addWidget(compare);
    return m_proofRow;
}

void PlanPage::createActions()
{
    const auto add = [this](const char* name, const char* text, const char* tip, const auto& act) {
        QAction* action = addAction(text, this, act);
        action->setObjectName(name);
        action->setToolTip(tip);
    };
    add("openPlan", "&Open plan…", "Show a saved plan, which you can then write", [this] {
        askForPlanFile(this, QFileDialog::AcceptOpen,
                       [this](const auto& file) { m_planning.openFile(file); });
    });
    add("savePlan", "&Save plan…", "Save it as JSON, which you can edit and open again", [this] {
        askForPlanFile(this, QFileDialog::AcceptSave, [this, plan = m_planning.plan()](const auto& file) {
            try {
                savePlanWithImportance(m_session, *plan, file);
            } catch (const Error& error) {
                emit m_session.failed(error);
            }
        });
    });
    add("exportRecipe", "&Export recipe…", "The same choices for llm-compressor's GPTQ", [this] {
        askWhereToSave(this, "recipe", "yaml",
                       [plan = m_planning.plan()] { return bytesOfPlan(*plan, writeLlmCompressorRecipe); });
    });
    add("exportTensorTypes", "Export &tensor types…", "The same choices for llama-quantize", [this] {
        askWhereToSave(this, "types", "txt",
                       [plan = m_planning.plan(), model = m_session.reference().opened] {
                           return QByteArray::fromStdString(tensorTypesOfPlan(*plan, *model));
                       });
    });
    QAction* copy = addCopyCommandAction(this, [this] { return planCommandLine(m_session, m_planning); });
    copy->setToolTip("Copy the command that makes this plan. It has no pins: to keep those, save the plan.");
    m_frontier->addAction(copy);
    m_map->plot()->addAction(copy);
    add("quantizePlan", "&Write this plan…", "Write a quantized copy, and measure it",
        [this] { emit quantizeRequested(); });
}

/// To the last solution, lest the buttons flicker while the budget is dragged.
bool PlanPage::applies(const QAction& action) const
{
    const QString name = action.objectName();
    const bool hasWeights = m_session.checkpoint() && m_session.mode().offers(WindowMode::Feature::Write);
    if (name == "openPlan")
        return hasWeights;
    const auto& solution = m_planning.solution();
    if (!solution || !solution->plan)
        return false;
    const bool isGguf = solution->plan->layout == ggufOutputLayout().name;
    if (name == "exportRecipe")
        return !isGguf;
    if (name == "exportTensorTypes")
        return isGguf && hasWeights;
    if (name == "copyCommand")
        return solution->pins->empty();
    return name != "quantizePlan" || hasWeights;
}

QLayout* PlanPage::createButtons()
{
    auto* row = new QHBoxLayout;
    for (QAction* action : actions()) {
        const QString name = action->objectName();
        auto* button = new QPushButton(action->text().remove('&'));
        button->setObjectName(name + "Button");
        button->setToolTip(action->toolTip());
        if (name == "quantizePlan") {
            button->setProperty("look", "primary");
            row->addStretch();
        }
        row->addWidget(button);
        connect(button, &QPushButton::clicked, action, &QAction::trigger);
        connect(&m_planning, &Planning::changed, button, [=, this] {
            const bool isOn = applies(*action);
            action->setEnabled(isOn && (name == "openPlan" || m_planning.plan()));
            button->setEnabled(isOn);
            button->setVisible(isOn || !name.startsWith("export"));
        });
        action->setEnabled(false);
    }
    return row;
}

void PlanPage::refresh()
{
    const auto& solution = m_planning.solution();
    // Qt would hand the focus of what it hides to the next widget, which may be a text field.
    const int screen = solution ? 1 : 0;
    if (screen != m_screens->currentIndex() && m_screens->isAncestorOf(window()->focusWidget()))
        setFocus();
    m_screens->setCurrentIndex(screen);
    const bool hasFrontier = solution && solution->basis->planner;
    m_frontierCard->setVisible(hasFrontier);
    if (window()->focusWidget() == this)
        focusBudgetLine();
    m_frontier->setSolution(hasFrontier ? solution : nullptr, m_planning.budget().value_or(Budget()),
                            m_planning.unit());

    const PlanObstacle obstacle = findPlanObstacle(m_planning).value_or(PlanObstacle());
    m_verdict->setText(solution && solution->plan ? planVerdict(*solution, m_planning.unit())
                                                  : obstacle.text);
    m_switch->setVisible(obstacle.otherTarget.has_value());
    m_switch->setText("Plan for " + runtimeText(obstacle.otherTarget.value_or("")));
    if (!solution || solution->plan)
        m_notes->setText(solution ? notesText(solution->plan->findings) : QString());
    for (QLabel* label : {m_verdict, m_notes})
        label->setHidden(label->text().isEmpty());
    refreshProof();
}

void PlanPage::refreshProof()
{
    const std::vector<WrittenPlan>& written = m_planning.written();
    std::vector<FrontierPlot::Measured> measured;
    for (const auto& [plan, copy] : written) {
        if (const CandidateResult* result = resultOfCopy(m_evaluator, copy); result != nullptr && result->kl)
            measured.push_back({plan, result->kl->mean});
    }
    m_frontier->setMeasured(std::move(measured));
    const bool hasCopy = !written.empty() && m_copies.find(written.back().copy) != nullptr;
    m_proofRow->setVisible(hasCopy);
    if (!hasCopy)
        return;
    const auto& [plan, copy] = written.back();
    m_proof->setText(QString("Wrote %1, of %2. %3")
                         .arg(qt(QDir(QFile::decodeName(copy.c_str())).dirName().toStdString()),
                              sizeText(plan->bytes, m_planning.unit()),
                              proofText(estimatedKlOf(*plan), m_evaluator, copy)));
    const std::optional<double> seconds = m_evaluator.estimatedSeconds(1);
    m_measure->setVisible(seconds && !m_evaluator.busy() && resultOfCopy(m_evaluator, copy) == nullptr);
    m_measure->setText("Measure its KL (" + durationText(seconds.value_or(0)) + ')');
}

void PlanPage::focusBudgetLine()
{
    const bool hasFrontier = m_planning.solution() && m_planning.solution()->basis->planner;
    (hasFrontier ? m_frontier : static_cast<QWidget*>(this))->setFocus();
}

void PlanPage::showEvent(QShowEvent* event)
{
    m_planning.setWanted(true);
    QWidget::showEvent(event);
}

void PlanPage::hideEvent(QHideEvent* event)
{
    m_planning.setWanted(false);
    QWidget::hideEvent(event);
}

} // namespace quantloupe
