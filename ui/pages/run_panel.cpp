#include "ui/pages/run_panel.h"

#include "core/base/text.h"
#include "core/results/evaluation_verdict.h"
#include "ui/pages/run_options_dialog.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QMenu>
#include <QProgressBar>
#include <QPushButton>
#include <QScrollArea>
#include <QShowEvent>
#include <QStyle>

namespace quantloupe {
namespace {

constexpr int introductionWidth = 680;

/// For a button or a menu, which would take & for a shortcut.
QString candidateLabel(const CandidateKey& key, const QFontMetrics& metrics, int width)
{
    QString name = key.kind == CandidateKind::NoiseFloor ? "the noise floor" : qt(key.name);
    if (key.kind == CandidateKind::Plan)
        name = qt(fs::path(key.name).filename().string());
    return metrics.elidedText(name, Qt::ElideLeft, width).replace('&', "&&");
}

QString choiceLabel(const CandidateKey& key, const QFontMetrics& metrics)
{
    // In the order of CandidateKind.
    constexpr std::array<const char*, 4> kinds{"a copy", "simulated", "a plan, simulated",
                                               "what rounding to BF16 alone loses"};
    return candidateLabel(key, metrics, 440) + "  (" + kinds.at(static_cast<std::size_t>(key.kind)) + ")";
}

} // namespace

RunPanel::RunPanel(Session& session, Evaluator& evaluator)
    : m_session(session), m_evaluator(evaluator), m_choosing(new QWidget), m_ticks(new QVBoxLayout),
      m_explanation(paragraph({}, "verdict")), m_status(new ElidedLabel("muted")),
      m_progress(new QProgressBar), m_candidates(new QPushButton("Add candidates…")),
      m_options(new QPushButton("Options…")), m_run(new QPushButton), m_cancel(new QPushButton("Cancel"))
{
    auto* layout = new QVBoxLayout(this);
    layout->setSpacing(gutter);
    m_introduction = createIntroduction();
    layout->addWidget(m_introduction);
    layout->addLayout(createControls());

    connect(&session, &Session::referenceChanged, this, [this] { m_chosen.clear(); });
    for (const auto signal :
         {&Session::statusChanged, &Session::settingsChanged, &Session::checkpointChanged})
        connect(&session, signal, this, &RunPanel::refresh);
    connect(&evaluator, &Evaluator::changed, this, &RunPanel::refresh);
    connect(&evaluator, &Evaluator::progressed, this, &RunPanel::refresh);
    refresh();
}

QWidget* RunPanel::createIntroduction()
{
    m_explanation->setObjectName("runExplanation");
    m_explanation->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* plan = new QPushButton("Add a saved plan…");
    plan->setObjectName("addPlan");
    connect(plan, &QPushButton::clicked, this, &RunPanel::askForPlan);
    m_ticks->setSpacing(8);
    auto* choosing = new QVBoxLayout(m_choosing);
    choosing->setContentsMargins({});
    choosing->setSpacing(8);
    choosing->addWidget(plainLabel("Candidates", "heading"));
    choosing->addWidget(scrolling(m_ticks));
    choosing->addWidget(plan, 0, Qt::AlignLeft);

    auto* introduction = new QWidget;
    auto* layout = new QVBoxLayout(introduction);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    layout->addWidget(plainLabel("Is the quantized model worse?", "title"));
    layout->addWidget(m_explanation);
    layout->addWidget(m_choosing);
    m_openOriginal = createOriginalOpener();
    layout->addWidget(m_openOriginal, 0, Qt::AlignLeft);
    return introduction;
}

QPushButton* RunPanel::createOriginalOpener()
{
    auto* button = new QPushButton("Open its original…");
    button->setObjectName("originalForRun");
    button->setProperty("look", "primary");
    auto* menu = new QMenu(button);
    const auto offer = [&](const char* text, QFileDialog::FileMode mode) {
        menu->addAction(text, this, [this, mode] {
            askForPaths(this, "Open the original", mode, {},
                        [this](const auto& paths) { m_session.openOriginal(paths.front().string()); });
        });
    };
    offer("A file…", QFileDialog::ExistingFile);
    offer("A folder…", QFileDialog::Directory);
    connect(button, &QPushButton::clicked, menu,
            [button, menu] { menu->popup(button->mapToGlobal(button->rect().bottomLeft())); });
    return button;
}

QLayout* RunPanel::createControls()
{
    m_status->setObjectName("runStatus");
    m_progress->setAccessibleName("Progress");
    m_progress->setTextVisible(false);
    m_progress->setFixedWidth(220);
    m_candidates->setObjectName("addCandidates");
    m_options->setObjectName("runOptions");
    m_options->setToolTip("Choose the text and its length, and round activations or the KV cache");
    m_run->setObjectName("runModel");
    m_run->setProperty("look", "primary");
    m_cancel->setObjectName("cancelRun");
    auto* menu = new QMenu(m_candidates);
    connect(m_candidates, &QPushButton::clicked, this, [this, menu] {
        fillMenu(*menu);
        menu->popup(m_candidates->mapToGlobal(m_candidates->rect().bottomLeft()));
    });
    connect(m_options, &QPushButton::clicked, this, &RunPanel::askForOptions);
    connect(m_run, &QPushButton::clicked, this, &RunPanel::run);
    connect(m_cancel, &QPushButton::clicked, &m_evaluator, &Evaluator::cancel);

    auto* row = new QHBoxLayout;
    row->setSpacing(8);
    row->addWidget(m_progress);
    row->addWidget(m_status, 1);
    for (QPushButton* button : {m_candidates, m_options, m_run, m_cancel})
        row->addWidget(button);
    return row;
}

/// Unless the user has said otherwise, the copies are ticked, or the schemes if there are no copies.
std::vector<RunPanel::Choice> RunPanel::choices() const
{
    const std::vector<CandidateKey> keys = m_evaluator.candidates();
    std::vector<Choice> all;
    all.reserve(keys.size());
    for (const CandidateKey& key : keys)
        all.push_back({key, key.kind == keys.front().kind});
    const CandidateKey floor{.kind = CandidateKind::NoiseFloor};
    all.push_back({floor, false});
    for (const Choice& chosen : m_chosen) {
        if (const auto found = std::ranges::find(all, chosen.key, &Choice::key); found != all.end())
            *found = chosen;
        else if (chosen.key.kind == CandidateKind::Plan)
            all.insert(all.end() - 1, chosen);
    }
    return all;
}

bool RunPanel::hasRun(const CandidateKey& key) const
{
    return m_evaluator.resultOf(key) != nullptr || m_evaluator.isUnderWay(key);
}

std::vector<CandidateKey> RunPanel::pending() const
{
    std::vector<CandidateKey> keys;
    for (const auto& [key, isTicked] : choices()) {
        if (isTicked && !hasRun(key))
            keys.push_back(key);
    }
    return keys;
}

void RunPanel::tick(const CandidateKey& key, bool isTicked)
{
    if (const auto found = std::ranges::find(m_chosen, key, &Choice::key); found != m_chosen.end())
        found->isTicked = isTicked;
    else
        m_chosen.push_back({key, isTicked});
    refresh();
}

void RunPanel::run()
{
    m_runIsWanted = m_session.opening() || m_session.importanceKeeper().surveying();
    if (!m_runIsWanted && m_session.checkpoint() && !m_session.mode().storedEvaluation() &&
        whyNotRunnable().isEmpty())
        m_evaluator.run(pending());
}

void RunPanel::askForOptions()
{
    (new RunOptionsDialog(m_evaluator, this))->open();
}

void RunPanel::askForPlan()
{
    askForPaths(this, "Choose a saved plan", QFileDialog::ExistingFile, "Plans (*.json);;All files (*)",
                [this](const auto& paths) { tick({CandidateKind::Plan, paths.front().string()}, true); });
}

void RunPanel::fillMenu(QMenu& menu)
{
    menu.clear();
    for (const Choice& choice : choices()) {
        if (hasRun(choice.key))
            continue;
        QAction* action = menu.addAction(choiceLabel(choice.key, fontMetrics()));
        action->setCheckable(true);
        action->setChecked(choice.isTicked);
        connect(action, &QAction::toggled, this, [this, key = choice.key](bool on) { tick(key, on); });
    }
    menu.addSeparator();
    menu.addAction("A saved plan…", this, &RunPanel::askForPlan);
}

bool RunPanel::needsOriginal() const
{
    return m_session.checkpoint() && m_session.listing()->quantizedCount > 0 &&
           m_session.originalName().empty() &&
           std::ranges::count(m_evaluator.candidates(), CandidateKind::Copy, &CandidateKey::kind) == 0;
}

QString RunPanel::whyNotRunnable() const
{
    if (needsOriginal())
        return "This checkpoint is quantized already. To see what it has lost, it must be run beside its "
               "original.";
    const std::string& why = m_session.importanceKeeper().whyNotRunnable();
    return qt(why);
}

QString RunPanel::runText() const
{
    const std::vector<CandidateKey> keys = pending();
    QString text = "Run the model";
    if (isCompact() && !keys.empty()) {
        text = "Run " + (keys.size() == 1 ? candidateLabel(keys.front(), fontMetrics(), 200)
                                          : qt(countText(keys.size(), "more candidate")));
    }
    const std::optional<double> seconds = m_evaluator.estimatedSeconds(keys.size());
    // How many tokens a file of ids holds is not known until it is read.
    const bool isKnown = seconds && !keys.empty() && m_evaluator.options().text.tokenIds.empty();
    return isKnown ? text + " (" + durationText(*seconds) + ")" : text;
}

QString RunPanel::statusText() const
{
    if (m_evaluator.busy()) {
        if (const std::optional<double> left = m_evaluator.secondsLeft())
            return QString("Running the model: %1%, %2 left")
                .arg(m_evaluator.percentDone())
                .arg(durationText(*left));
        return m_session.importanceKeeper().collecting()
                   ? "The run starts when importance has been collected."
                   : "Starting the run…";
    }
    QString stopped = m_evaluator.state() == Evaluator::State::Stopped ? "The run was stopped. " : "";
    if (m_evaluator.evaluation())
        return stopped + "Measured on " + qt(evaluatedTextText(*m_evaluator.evaluation())) + '.';
    const TextOptions& text = m_evaluator.options().text;
    const std::int64_t tokens = text.tokens.value_or(defaultTokens(TextUse::Evaluation));
    if (!stopped.isEmpty())
        return stopped;
    return (text.tokenIds.empty() ? qt(countText(tokens, "token")) : "The tokens") + " of " +
           textSourceText(text);
}

void RunPanel::showTicks()
{
    const std::vector<Choice> all = choices();
    if (!std::ranges::equal(all, m_listed, {}, &Choice::key)) {
        qDeleteAll(m_choosing->findChildren<QCheckBox*>());
        m_listed.clear();
        for (const Choice& choice : all) {
            auto* box = new QCheckBox(choiceLabel(choice.key, fontMetrics()));
            box->setObjectName("candidateTick");
            connect(box, &QCheckBox::clicked, this, [this, key = choice.key](bool on) { tick(key, on); });
            m_ticks->addWidget(box);
            m_listed.push_back(choice.key);
        }
    }
    constexpr int mostRows = 8;
    const int rowHeight = m_ticks->itemAt(0)->widget()->sizeHint().height() + m_ticks->spacing();
    m_choosing->findChild<QScrollArea*>()->setFixedHeight(std::min(m_ticks->count(), mostRows) * rowHeight);
    for (int row = 0; row < m_ticks->count(); ++row)
        qobject_cast<QCheckBox*>(m_ticks->itemAt(row)->widget())->setChecked(all.at(row).isTicked);
}

void RunPanel::showEvent(QShowEvent* event)
{
    if (!isCompact() && !event->spontaneous() && m_run->isVisibleTo(this))
        m_run->setFocus();
    QFrame::showEvent(event);
}

void RunPanel::refresh()
{
    if (m_runIsWanted)
        run();
    const QString whyNot = whyNotRunnable();
    const bool compact = isCompact();
    const bool mayRun = whyNot.isEmpty() && !m_session.mode().storedEvaluation();
    if (const QString look = compact ? "" : "card"; property("look") != look) {
        setProperty("look", look);
        style()->unpolish(this);
        style()->polish(this);
        layout()->setContentsMargins(compact ? QMargins(4, 0, 0, 0) : QMargins(24, 20, 24, 20));
        setMinimumWidth(compact ? 0 : introductionWidth);
        setMaximumWidth(compact ? QWIDGETSIZE_MAX : introductionWidth);
    }
    m_introduction->setHidden(compact);
    m_explanation->setText(mayRun ? "Run the original and each candidate on a text, to see how far their "
                                    "predictions differ, and in which layers and tokens."
                                  : whyNot);
    m_openOriginal->setVisible(needsOriginal());
    m_choosing->setVisible(mayRun);
    showTicks();

    const bool busy = m_evaluator.busy();
    m_status->setText(statusText());
    m_status->setVisible(mayRun || compact);
    m_progress->setValue(m_evaluator.percentDone());
    m_progress->setVisible(busy);
    m_cancel->setVisible(busy);
    m_candidates->setVisible(mayRun && compact && !busy);
    m_options->setVisible(mayRun && !busy);
    m_run->setText(runText());
    m_run->setEnabled(!pending().empty());
    m_run->setVisible(mayRun && !busy && (!compact || m_run->isEnabled()));
}

} // namespace quantloupe
