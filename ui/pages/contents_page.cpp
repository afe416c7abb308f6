#include "ui/pages/contents_page.h"

#include "core/base/text.h"
#include "core/jobs/inspect_job.h"
#include "core/report/contents.h"
#include "core/report/number_text.h"
#include "ui/models/roles.h"
#include "ui/pages/settings_card.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/copy_command.h"
#include "ui/widgets/figure_table.h"

#include <QAction>
#include <QBoxLayout>
#include <QPushButton>
#include <QScrollArea>

namespace quantloupe {
namespace {

constexpr std::size_t mostFilesListed = 1000;

FigureTable* createShareTable(const char* name, const char* title)
{
    return new FigureTable(
        name, {{title, Qt::AlignLeft}, {"Tensors"}, {"Weights"}, {"Bits"}, {"Size"}, {"Share of bytes"}}, 5);
}

void showContentsShares(FigureTable& table, std::vector<ContentsShare> shares, const ContentsShare& all)
{
    std::ranges::stable_sort(shares, std::greater(),
                             [](const ContentsShare& share) { return share.total.bytes; });
    const auto whole = static_cast<double>(std::max<std::uint64_t>(all.total.bytes, 1));
    table.clear();
    for (const ContentsShare& share : shares) {
        const auto bytes = static_cast<double>(share.total.bytes);
        table
            .addRow({qt(share.name), qt(countText(share.total.tensors)), qt(countText(share.total.weights)),
                     qt(decimalText(share.bitsPerWeight(), 2)), qt(bytesText(share.total.bytes)),
                     qt(shareText(bytes, whole))})
            .back()
            ->setData(bytes / whole, BarRole);
    }
    table.fitToRows();
}

/// The name and the size of each.
QList<QStringList> rowsOfFiles(const Checkpoint& checkpoint)
{
    QList<QStringList> rows;
    for (const fs::path& file :
         std::span(checkpoint.files).first(std::min(checkpoint.files.size(), mostFilesListed))) {
        std::error_code unknown;
        const std::uintmax_t bytes = fs::file_size(file, unknown);
        const fs::path name = checkpoint.components.size() > 1
                                  ? file.parent_path().filename() / file.filename()
                                  : file.filename();
        rows.push_back({qt(name.string()), unknown ? qt(noNumber) : qt(bytesText(bytes))});
    }
    if (checkpoint.files.size() > mostFilesListed)
        rows.push_back({qt(countText(checkpoint.files.size() - mostFilesListed, "more file")), QString()});
    return rows;
}

} // namespace

struct ContentsPage::Inspection {
    std::shared_ptr<const Checkpoint> checkpoint;
    Contents contents;
    QList<QStringList> files;
};

ContentsPage::ContentsPage(Session& session)
    : m_session(session), m_summary(paragraph({}, "verdict")), m_quantized(paragraph({})),
      m_originalOffer(new QWidget), m_facts(new QGridLayout), m_roles(createShareTable("roleTable", "Role")),
      m_storages(createShareTable("storageTable", "Stored as")),
      m_files(new FigureTable("fileTable", {{"File of weights", Qt::AlignLeft}, {"Size"}}, 0, 12)),
      m_settings(new SettingsCard(session))
{
    QAction* copyCommand = addCopyCommandAction(this, [this] {
        return m_session.checkpoint() ? quotedCommand({"inspect", m_session.mode().name()}) : QString();
    });
    auto* copy = new QPushButton("Copy command line");
    copy->setObjectName("copyInspectCommand");
    connect(copy, &QPushButton::clicked, copyCommand, &QAction::trigger);
    m_summary->setObjectName("contentsSummary");
    m_summary->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* header = new QHBoxLayout;
    header->setContentsMargins(4, 0, 0, 0);
    header->addWidget(m_summary, 1);
    header->addWidget(copy);
    auto* columns = new QHBoxLayout;
    columns->addWidget(createFigures(), 5);
    columns->addWidget(m_settings, 4);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    layout->addLayout(header);
    layout->addWidget(createQuantizedCard());
    layout->addLayout(columns, 1);

    connect(&session, &Session::checkpointChanged, this, &ContentsPage::inspect);
    connect(&session, &Session::comparisonChanged, this, &ContentsPage::offerOriginal);
    connect(&session, &Session::statusChanged, this, [this] {
        if (isVisible() && !m_isCurrent && !m_lane.busy())
            m_summary->setText("The contents were not listed. Come back to this page to try again.");
    });
    session.track(m_lane);
}

QWidget* ContentsPage::createQuantizedCard()
{
    m_quantized->setObjectName("contentsQuantized");
    m_quantized->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* open = new QPushButton("Open its original…");
    open->setObjectName("contentsOriginal");
    open->setProperty("look", "primary");
    connect(open, &QPushButton::clicked, this, &ContentsPage::originalRequested);
    auto* offer = new QHBoxLayout(m_originalOffer);
    offer->setContentsMargins(gutter, 0, 0, 0);
    offer->addWidget(plainLabel("To see what it lost:", "muted"));
    offer->addWidget(open);
    auto* row = new QHBoxLayout;
    row->addWidget(m_quantized, 1);
    row->addWidget(m_originalOffer);
    auto* card = new Card;
    card->body()->addLayout(row);
    card->hide();
    m_quantizedCard = card;
    return card;
}

QWidget* ContentsPage::createFigures()
{
    m_facts->setVerticalSpacing(0);
    auto* facts = new Card(gutter + 4);
    facts->setObjectName("modelFacts");
    facts->body()->addLayout(m_facts);
    m_figures = new QWidget;
    auto* column = new QVBoxLayout(m_figures);
    column->setContentsMargins({});
    column->setSpacing(gutter);
    column->addWidget(facts);
    for (FigureTable* table : {m_roles, m_storages, m_files}) {
        auto* card = new Card(8);
        card->body()->addWidget(table);
        column->addWidget(card);
    }
    column->addStretch(1);
    auto* area = new QScrollArea;
    area->setWidgetResizable(true);
    area->setFocusPolicy(Qt::NoFocus);
    area->setWidget(m_figures);
    return area;
}

void ContentsPage::showEvent(QShowEvent* /*event*/)
{
    if (!m_isCurrent)
        inspect();
}

void ContentsPage::inspect()
{
    m_isCurrent = false;
    m_lane.cancel();
    m_summary->setText("Listing the contents…");
    m_quantizedCard->hide();
    m_figures->hide();
    m_settings->showCheckpoint(nullptr);
    if (!isVisible() || !m_session.checkpoint() ||
        !m_session.mode().offers(WindowMode::Feature::ContentsPage))
        return;
    m_lane.start(
        [this, job = InspectJob{.checkpoint = m_session.mode().input()}](const std::stop_token& stop) {
            const JobContext context{.stop = stop};
            const InspectOutcome outcome = runJob(job, context);
            const Checkpoint& checkpoint = *outcome.checkpoint;
            const Inspection inspection{outcome.checkpoint, Contents::of(checkpoint, outcome.tensors),
                                        rowsOfFiles(checkpoint)};
            return [this, inspection] { showInspection(inspection); };
        });
}

void ContentsPage::showInspection(const Inspection& inspection)
{
    const Contents& contents = inspection.contents;
    const StorageTotal& total = contents.all.total;
    m_isCurrent = true;
    m_summary->setText(QString("%1 has %2 in %3. They take %4.")
                           .arg(qt(inspection.checkpoint->title), qt(countText(total.weights, "parameter")),
                                qt(countText(total.tensors, "tensor")), qt(bytesText(total.bytes))));
    m_quantized->setText(qt(contents.quantization + " " + contents.loading));
    m_quantizedCard->setVisible(!contents.quantization.empty());
    offerOriginal();
    showFacts(inspection);
    showContentsShares(*m_roles, contents.byRole, contents.all);
    showContentsShares(*m_storages, contents.byStorage, contents.all);
    m_files->clear();
    for (const QStringList& row : inspection.files)
        m_files->addRow(row);
    m_files->fitToRows();
    m_files->parentWidget()->setVisible(!inspection.files.isEmpty());
    m_figures->show();
    m_settings->showCheckpoint(inspection.checkpoint);
}

void ContentsPage::showFacts(const Inspection& inspection)
{
    constexpr int factsInRow = 5;
    while (const std::unique_ptr<QLayoutItem> item{m_facts->takeAt(0)})
        delete item->widget();
    auto facts = inspection.contents.facts;
    facts.emplace_back("Bits per weight", decimalText(inspection.contents.all.bitsPerWeight(), 2));
    facts.emplace_back("Container", inspection.checkpoint->container);
    int place = 0;
    for (const auto& [title, value] : facts) {
        const int row = 2 * (place / factsInRow);
        const int column = place++ % factsInRow;
        QLabel* caption = plainLabel(qt(title), "caption");
        caption->setContentsMargins(0, row > 0 ? gutter : 0, 0, 0);
        caption->setIndent(0);
        auto* figure = new ElidedLabel("title");
        figure->setText(qt(value));
        figure->setAccessibleName(qt(title));
        m_facts->addWidget(caption, row, column);
        m_facts->addWidget(figure, row + 1, column);
        m_facts->setColumnStretch(column, 1);
    }
}

void ContentsPage::offerOriginal()
{
    m_originalOffer->setVisible(m_session.originalName().empty());
}

} // namespace quantloupe
