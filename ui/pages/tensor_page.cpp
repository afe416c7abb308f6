#include "ui/pages/tensor_page.h"

#include "core/analysis/analyze.h"
#include "core/base/text.h"
#include "ui/models/command_line.h"
#include "ui/models/comparison_wording.h"
#include "ui/models/matrix_view.h"
#include "ui/models/quantized_wording.h"
#include "ui/pages/histogram_card.h"
#include "ui/pages/map_card.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/copy_command.h"

#include <QBoxLayout>
#include <QSplitter>
#include <QStackedWidget>

namespace quantloupe {
namespace {

constexpr int patienceMs = 250;
enum TensorContent : std::uint8_t { Plots, Notice };

QString factsText(const TensorInfo& info, const TensorDetail* detail)
{
    if (info.dtype.empty()) // Not in a saved report.
        return info.shape.empty() ? QString() : dimensionsText(info.shape);
    QStringList facts{dimensionsText(info.shape), qt(info.dtype)};
    if (info.quantized)
        facts << qt(info.layout);
    facts << qt(bytesText(info.storedBytes));
    if (info.inputsFirst)
        facts << "shown transposed";
    if (detail != nullptr) {
        const ValueStats& values = detail->analysis.values;
        if (detail->original)
            facts << "original " + qt(detail->original->info().dtype);
        if (values.nonfinite > 0)
            facts << qt(countText(values.nonfinite)) + " NaN or infinite";
        if (const auto rms = values.rms())
            facts << "from " + magnitudeText(values.min) + " to " + magnitudeText(values.max)
                  << "RMS " + magnitudeText(*rms);
    }
    return facts.join("  ·  ");
}

} // namespace

TensorPage::TensorPage(Session& session)
    : m_session(session), m_name(new ElidedLabel("title", Qt::ElideMiddle)),
      m_facts(new ElidedLabel("muted")), m_comparison(new ElidedLabel("")), m_content(new QStackedWidget),
      m_notice(paragraph({}, "muted"))
{
    m_name->setObjectName("tensorName");
    m_comparison->setObjectName("comparison");
    m_notice->setObjectName("notice");
    m_notice->setAlignment(Qt::AlignCenter);

    auto* view = new MatrixView(session, this);
    QAction* copyCommand = addCopyCommandAction(
        this, [&session] { return sessionCommandLine(session, session.selectedTensor()); });
    auto* map = new MapCard(session, *view, copyCommand);
    addActions(map->actions());

    auto* plots = new QSplitter(Qt::Vertical);
    plots->setObjectName("tensorPlots");
    plots->setHandleWidth(gutter);
    plots->setChildrenCollapsible(false);
    plots->addWidget(map);
    plots->addWidget(new HistogramCard(session, *view, copyCommand));
    plots->setSizes({6500, 3500});
    auto* noticeCard = new Card;
    noticeCard->body()->addWidget(m_notice);
    m_content->insertWidget(Plots, plots);
    m_content->insertWidget(Notice, noticeCard);
    m_content->setCurrentIndex(Notice);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addWidget(m_name);
    layout->addWidget(m_facts);
    layout->addWidget(m_comparison);
    layout->addSpacing(8);
    layout->addWidget(m_content, 1);

    m_patience.setSingleShot(true);
    m_patience.setInterval(patienceMs);
    connect(&m_patience, &QTimer::timeout, this, [this] { showNotice("Reading this tensor…"); });
    connect(&session, &Session::detailChanged, this, &TensorPage::refresh);
}

void TensorPage::refresh()
{
    const auto selected = m_session.selectedTensor();
    m_comparison->setText(m_session.comparing() ? comparisonText(m_session) : quantizedTensorText(m_session));
    // The line keeps its room from tensor to tensor, so that the map does not move.
    m_comparison->setVisible(m_session.comparing() || !quantizedCheckpointText(m_session).isEmpty());
    if (!selected) {
        m_name->clear();
        m_facts->clear();
        showNotice(m_session.saved() ? "No numbers or maps of tensors were saved."
                                     : "This checkpoint has no matrix that a scheme applies to.");
        return;
    }
    const TensorInfo& info = m_session.checkpoint()->tensors[*selected]->info();
    const TensorDetail* detail = m_session.detail();
    m_name->setText(qt(info.name));
    // A saved comparison is named after the copy, but describes the original's tensors.
    const bool ofOriginal = m_session.saved() && m_session.comparing() && !info.dtype.empty();
    m_facts->setText((ofOriginal ? "Original: " : "") + factsText(info, detail));
    if (detail == nullptr) {
        const TensorPair* pair = m_session.selectedPair();
        if (const auto reason = skipReason(info); reason && (pair == nullptr || !linesUp(*pair)))
            showNotice("Skipped: " + qt(*reason) + '.');
        else if (!m_session.computingDetail())
            showNotice("Stopped before this tensor was read.");
        else if (!m_patience.isActive())
            m_patience.start();
        return;
    }

    m_patience.stop();
    m_content->setCurrentIndex(Plots);
}

void TensorPage::showNotice(const QString& text)
{
    m_patience.stop();
    m_notice->setText(text);
    m_content->setCurrentIndex(Notice);
}

} // namespace quantloupe
