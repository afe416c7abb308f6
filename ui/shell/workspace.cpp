#include "ui/shell/workspace.h"

#include "core/base/text.h"
#include "ui/models/wording.h"
#include "ui/session/session.h"
#include "ui/widgets/tensor_browser.h"

#include <QBoxLayout>
#include <QSplitter>
#include <QStackedWidget>

namespace quantloupe {
namespace {

/// The gravest finding, and how many more there are.
QString findingsText(const std::vector<Finding>& findings)
{
    const auto gravest = std::ranges::max_element(findings, {}, &Finding::severity);
    if (gravest == findings.end())
        return {};
    QString text = qt(gravest->message);
    if (gravest->tensor && !contains(gravest->message, *gravest->tensor))
        text.prepend(qt(*gravest->tensor) + ": ");
    if (findings.size() > 1)
        text += " (And " + qt(countText(findings.size() - 1, "more finding")) + ".)";
    return text;
}

} // namespace

Workspace::Workspace(Session& session)
    : m_session(session), m_findings(new Banner("findingBanner")), m_verdict(paragraph({}, "verdict")),
      m_browser(new TensorBrowser(session)), m_pages(new QStackedWidget), m_splitter(new QSplitter)
{
    m_verdict->setObjectName("verdict");
    m_verdict->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_verdict->setContentsMargins(4, 0, 4, 0);

    m_splitter->setObjectName("sides");
    m_splitter->setHandleWidth(gutter);
    m_splitter->setChildrenCollapsible(false);
    m_splitter->addWidget(m_browser);
    m_splitter->addWidget(m_pages);
    m_splitter->setSizes({3800, 6200});

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    layout->addWidget(m_findings);
    layout->addWidget(m_verdict);
    layout->addWidget(m_splitter, 1);

    connect(&session, &Session::statusChanged, this, &Workspace::showVerdict);
    connect(&session, &Session::checkpointChanged, this,
            [this] { m_findings->showMessage(findingsText(m_session.checkpoint()->findings)); });
    connect(&session, &Session::resultsArrived, this, [this] {
        if (m_session.sweep() == Session::Sweep::Done)
            m_findings->showMessage(findingsText(m_session.analysis().findings));
    });
}

void Workspace::showVerdict()
{
    const QString sentence = qt(m_session.verdict().sentence);
    if (m_session.sweep() == Session::Sweep::Done)
        m_verdict->setText(sentence);
    else if (!m_session.analysis().tensors.empty())
        m_verdict->setText("So far, " + sentence);
    else
        m_verdict->setText("No tensor has been measured yet.");
}

} // namespace quantloupe
