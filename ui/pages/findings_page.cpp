#include "ui/pages/findings_page.h"

#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "core/report/findings_markdown.h"
#include "ui/models/command_line.h"
#include "ui/models/findings_model.h"
#include "ui/models/window_advice.h"
#include "ui/pages/finding_card.h"
#include "ui/session/checker.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/copy_command.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QProgressBar>
#include <QPushButton>
#include <QShortcut>
#include <QSplitter>
#include <QStackedWidget>
#include <QToolTip>
#include <QTreeView>

namespace quantloupe {
namespace {

enum FindingsContent : std::uint8_t { Lists, Calm };

/// Larger causes start folded, so that the others stay in view.
constexpr std::size_t mostFindingsUnfolded = 8;

QString checkActivityText(const Checker& checker)
{
    const CheckResult& result = checker.list()->result;
    if (checker.state() == Checker::State::Running)
        return QString("Reading every value… %1%").arg(checker.percentDone());
    if (checker.state() == Checker::State::Stopped)
        return "Stopped before every value was read";
    if (result.headersOnly)
        return "Checked the headers alone";
    return "Checked " + qt(countText(result.tensors, "tensor")) + ", " + qt(bytesText(result.bytesScanned));
}

QPushButton* createActionButton(QAction* action, const QString& text)
{
    auto* button = new QPushButton(text);
    button->setToolTip(action->toolTip());
    QObject::connect(button, &QPushButton::clicked, action, &QAction::trigger);
    QObject::connect(action, &QAction::enabledChanged, button, &QWidget::setEnabled);
    return button;
}

} // namespace

FindingsPage::FindingsPage(Session& session, Checker& checker)
    : m_session(session), m_checker(checker), m_model(new FindingsModel(this)),
      m_list(createTable(m_model, {"rows 10240–10367, columns 10240–10367"})), m_card(new FindingCard),
      m_content(new QStackedWidget), m_verdict(paragraph({}, "title")),
      m_comparison(paragraph({}, "verdict")), m_activity(new ElidedLabel("muted")),
      m_progress(new QProgressBar), m_run(new QPushButton), m_calmMark(plainLabel("✓", "calm")),
      m_calm(paragraph({}, "muted")), m_notChecked(paragraph({}, "muted")), m_parallel(paragraph({}, "muted"))
{
    setObjectName("findingsPage");
    m_content->insertWidget(Lists, createLists());
    m_content->insertWidget(Calm, createCalmCard());
    m_limits = createLimitsCard();
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    layout->addWidget(createSummary());
    layout->addWidget(m_content, 1);
    layout->addWidget(m_limits);

    m_copyIssue->setEnabled(false);

    connect(&checker, &Checker::listChanged, this, &FindingsPage::showList);
    connect(&checker, &Checker::statusChanged, this, &FindingsPage::showStatus);
    connect(&session, &Session::checkpointChanged, this, [this] { m_visited = false; });
}

QWidget* FindingsPage::createSummary()
{
    m_verdict->setObjectName("checkVerdict");
    m_comparison->setObjectName("comparisonVerdict");
    for (QLabel* label : {m_verdict, m_comparison})
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_activity->setObjectName("checkActivity");
    m_progress->setAccessibleName("Progress of the check");
    m_progress->setTextVisible(false);
    m_progress->setFixedWidth(160);
    m_run->setObjectName("runCheck");
    connect(m_run, &QPushButton::clicked, this, [this] {
        if (m_checker.state() == Checker::State::Running)
            m_checker.cancel();
        else
            m_checker.restart();
    });

    addAction("Check &again", &m_checker, &Checker::restart);
    m_copyIssue = addAction("Copy as &issue", QKeySequence("Ctrl+Shift+I"), this, &FindingsPage::copyIssue);
    m_copyIssue->setObjectName("copyIssue");
    m_copyIssue->setToolTip("Copy the findings as Markdown for a bug report, without your folders' names");
    QAction* copyCommand = addCopyCommandAction(this, [this] { return checkCommandLine(m_session); });

    auto* status = new QHBoxLayout;
    status->setSpacing(gutter);
    status->addWidget(m_activity);
    status->addWidget(m_progress);
    status->addStretch();
    auto* words = new QVBoxLayout;
    words->setSpacing(4);
    words->addWidget(m_verdict);
    words->addWidget(m_comparison);
    words->addLayout(status);

    auto* summary = new QWidget;
    auto* layout = new QHBoxLayout(summary);
    layout->setContentsMargins(4, 0, 0, 0);
    layout->setSpacing(8);
    layout->addLayout(words, 1);
    layout->addSpacing(2 * gutter);
    for (QPushButton* button : {m_run, createActionButton(copyCommand, "Copy command"),
                                createActionButton(m_copyIssue, "Copy as issue")})
        layout->addWidget(button, 0, Qt::AlignTop);
    return summary;
}

QWidget* FindingsPage::createLists()
{
    m_list->setObjectName("findings");
    m_list->setAccessibleName("Findings");
    m_list->setRootIsDecorated(true);
    m_list->setIndentation(18);
    m_list->setTextElideMode(Qt::ElideMiddle);
    connect(m_list->selectionModel(), &QItemSelectionModel::currentChanged, this,
            [this](const QModelIndex& row) {
                m_visited = true;
                if (row.isValid())
                    m_card->showRow(*m_model, row);
            });
    connect(m_list, &QTreeView::doubleClicked, this, [this](const QModelIndex& row) {
        if (m_model->findingAt(row))
            openCurrent();
    });
    for (const Qt::Key key : {Qt::Key_Return, Qt::Key_Enter})
        new QShortcut(key, m_list, this, &FindingsPage::openCurrent, Qt::WidgetShortcut);
    connect(m_card->showButton(), &QPushButton::clicked, this, &FindingsPage::openCurrent);

    auto* listCard = new Card(8);
    listCard->body()->addWidget(m_list);
    auto* sides = new QSplitter;
    sides->setHandleWidth(gutter);
    sides->setChildrenCollapsible(false);
    sides->addWidget(listCard);
    sides->addWidget(m_card);
    sides->setSizes({5700, 4300});
    return sides;
}

QWidget* FindingsPage::createCalmCard()
{
    m_calm->setObjectName("noFindings");
    m_calm->setAlignment(Qt::AlignCenter);
    auto* card = new Card;
    card->body()->addStretch();
    card->body()->addWidget(m_calmMark, 0, Qt::AlignCenter);
    card->body()->addWidget(m_calm);
    card->body()->addStretch();
    return card;
}

QWidget* FindingsPage::createLimitsCard()
{
    m_notChecked->setObjectName("notChecked");
    m_parallel->setObjectName("tensorParallel");
    auto* columns = new QHBoxLayout;
    columns->setSpacing(2 * gutter);
    for (const auto& [title, label, share] :
         {std::tuple{"Not checked", m_notChecked, 57}, std::tuple{"Tensor parallelism", m_parallel, 43}}) {
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
        label->setAlignment(Qt::AlignTop);
        auto* column = new QVBoxLayout;
        column->setSpacing(4);
        column->addWidget(plainLabel(title, "heading"));
        column->addWidget(label, 1);
        columns->addLayout(column, share);
    }
    auto* card = new Card;
    card->body()->addLayout(columns);
    return card;
}

void FindingsPage::showList()
{
    // The list grows twice, with the values and with the comparison, under a user who may be reading it.
    const auto current = m_model->findingAt(m_list->currentIndex());
    const std::optional<Finding> read =
        current && m_visited ? std::optional(m_model->list().findings()[*current]) : std::nullopt;
    m_model->setList(m_checker.list(), m_session.checkpoint());
    const FindingList& list = m_model->list();
    for (int group = 0; group < m_model->rowCount(); ++group) {
        const QModelIndex cause = m_model->index(group, 0);
        const std::vector<std::size_t>& members = list.groups[group].members;
        m_list->setExpanded(cause, members.size() <= mostFindingsUnfolded);
        for (int row = 0; m_list->isExpanded(cause) && row < std::ssize(members); ++row)
            m_list->setFirstColumnSpanned(row, cause, !list.findings()[members[row]].place);
    }

    const auto again = std::ranges::find_if(list.findings(), [&](const Finding& finding) {
        return read && finding.code == read->code && finding.tensor == read->tensor &&
               finding.message == read->message;
    });
    const QModelIndex first = m_model->index(0, 0);
    if (again != list.findings().end())
        makeCurrent(again - list.findings().begin());
    else
        m_list->setCurrentIndex(m_list->isExpanded(first) ? m_model->index(0, 0, first) : first);
    m_visited = again != list.findings().end();

    const bool hadFocus = window()->focusWidget() == this; // Even in a window that is not active.
    m_content->setCurrentIndex(list.order.empty() ? Calm : Lists);
    if (hadFocus)
        focusList();
    m_comparison->setText(qt(list.comparisonVerdict));
    m_comparison->setVisible(!list.comparisonVerdict.empty());
    m_copyIssue->setEnabled(!list.verdict.empty());
    showLimits();
    showStatus();
}

void FindingsPage::showLimits()
{
    const CheckResult& result = m_model->list().result;
    QStringList lines;
    for (const std::string& sentence : result.notChecked)
        lines << windowAdvice(sentence);
    m_notChecked->setText(lines.join('\n'));
    m_parallel->setText(result.tensorParallelSizes
                            ? qt(tensorParallelText(*result.tensorParallelSizes))
                            : "The weights have no blocks or groups that would limit it.");
    m_limits->setVisible(!lines.isEmpty());
}

void FindingsPage::showStatus()
{
    const bool running = m_checker.state() == Checker::State::Running;
    const bool done = m_checker.state() == Checker::State::Done;
    const QString verdict = qt(m_model->list().verdict);
    m_verdict->setText(!verdict.isEmpty() ? verdict : running ? "Checking the headers…" : "Not checked yet.");
    const WindowMode& mode = m_session.mode();
    const bool checked = mode.offers(WindowMode::Feature::CheckResult);
    m_activity->setText(checked ? checkActivityText(m_checker) : QString());
    m_run->setEnabled(mode.offers(WindowMode::Feature::Measure));
    m_run->setToolTip(mode.whyNot(WindowMode::Feature::Measure));
    m_progress->setValue(m_checker.percentDone());
    m_progress->setVisible(running);
    m_run->setText(running ? "Cancel" : "Check again");
    const bool headersOnly = m_model->list().result.headersOnly;
    m_calmMark->setVisible(done && checked && !headersOnly);
    if (!checked)
        m_calm->setText(mode.whyNot(WindowMode::Feature::CheckResult));
    else if (!done)
        m_calm->setText("Nothing found so far.");
    else
        m_calm->setText(headersOnly ? "Nothing to mend in the headers. The values have not been read."
                                    : "Nothing to mend in the files, the structure or the values.");
}

void FindingsPage::focusList()
{
    // The page holds the focus for a list that is still empty.
    if (m_content->currentIndex() == Lists)
        m_list->setFocus();
    else
        setFocus();
}

void FindingsPage::makeCurrent(std::size_t finding)
{
    m_list->setCurrentIndex(m_model->indexOf(finding));
    m_list->scrollTo(m_list->currentIndex());
    m_visited = true;
}

void FindingsPage::step(int direction)
{
    const FindingList& list = m_model->list();
    const auto count = std::ssize(list.order);
    std::ptrdiff_t next = direction > 0 ? 0 : count - 1;
    if (const QModelIndex row = m_list->currentIndex(); row.isValid() && (m_visited || isVisible())) {
        const auto current = m_model->findingAt(row);
        next = std::ranges::find(list.order, current.value_or(m_model->groupAt(row).members.front())) -
               list.order.begin() + (current || direction < 0 ? direction : 0);
    }
    for (std::ptrdiff_t tried = 0; tried < count; ++tried, next += direction) {
        const std::size_t finding = list.order[((next % count) + count) % count];
        if (isVisible() || list.tensorOf[finding]) {
            makeCurrent(finding);
            if (!isVisible())
                openCurrent();
            return;
        }
    }
    emit needed();
}

void FindingsPage::openCurrent()
{
    const QModelIndex row = m_list->currentIndex();
    if (!row.isValid())
        return;
    const FindingList& list = m_model->list();
    const std::size_t index = m_model->findingAt(row).value_or(m_model->groupAt(row).members.front());
    const std::optional<std::size_t> tensor = list.tensorOf[index];
    if (!tensor)
        return;
    makeCurrent(index);
    const Finding& finding = list.findings()[index];
    const Extent whole = m_session.checkpoint()->tensors[*tensor]->info().viewExtent();
    if (index < list.firstCompared ||
        !m_session.selector().showComparedPlace(finding.tensor.value_or(""), finding.place))
        m_session.selector().showPlace(*tensor, finding.place.value_or(Rect::whole(whole)));
    const std::size_t number = std::ranges::find(list.order, index) - list.order.begin() + 1;
    emit findingOpened(qt("Finding " + countText(number) + " of " + countText(list.order.size()) + "  ·  ") +
                       qt(kindOf(finding.code).title) + "  ·  " + qt(finding.message));
}

void FindingsPage::copyIssue()
{
    const FindingList& list = m_model->list();
    std::vector<fs::path> paths;
    for (const Checkpoint* checkpoint : m_session.mode().openCheckpoints())
        std::ranges::copy(checkpoint->files, std::back_inserter(paths));
    const std::string verdict = list.verdict + ' ' + list.comparisonVerdict;
    QApplication::clipboard()->setText(QString::fromStdString(checkMarkdown(list.result, verdict, paths)));
    QToolTip::showText(QCursor::pos(), "Copied as Markdown", this);
}

} // namespace quantloupe
