#include "ui/main_window.h"

#include "core/base/text.h"
#include "core/compute/backends.h"
#include "core/compute/hardware.h"
#include "ui/models/wording.h"
#include "ui/pages/hardware_page.h"
#include "ui/pages/start_page.h"
#include "ui/pages/tensor_page.h"
#include "ui/style/theme.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/scheme_picker.h"
#include "ui/widgets/status_strip.h"
#include "ui/widgets/tensor_browser.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QMenuBar>
#include <QMimeData>
#include <QSplitter>
#include <QStackedWidget>
#include <QTabBar>

namespace quantloupe {
namespace {

QString checkpointFileFilter()
{
    QStringList globs{"*.index.json"};
    for (const ContainerFormat& format : containerFormats())
        for (const std::string_view extension : format.extensions)
            globs << '*' + qt(extension);
    return "Checkpoints (" + globs.join(' ') + ");;All files (*)";
}

/// The gravest finding, and how many more there are.
QString findingsText(const std::vector<Finding>& findings)
{
    const auto gravest = std::ranges::max_element(findings, {}, &Finding::severity);
    if (gravest == findings.end() || gravest->severity == Severity::Note)
        return {};
    QString text = qt(gravest->message);
    if (gravest->tensor && !contains(gravest->message, *gravest->tensor))
        text.prepend(qt(*gravest->tensor) + ": ");
    if (findings.size() > 1)
        text += " (And " + qt(countText(findings.size() - 1, "more finding")) + ".)";
    return text;
}

QString droppedPath(const QDropEvent& event)
{
    return event.mimeData()->urls().value(0).toLocalFile();
}

} // namespace

MainWindow::MainWindow()
    : m_error(new Banner("errorBanner")), m_findings(new Banner("findingBanner")),
      m_screens(new QStackedWidget), m_hardware(new HardwarePage)
{
    m_start = new StartPage(createMenus());
    m_workspace = createWorkspace();
    for (QWidget* screen : std::initializer_list<QWidget*>{m_start, m_workspace, m_hardware})
        m_screens->addWidget(screen);

    auto* content = new QVBoxLayout;
    content->setContentsMargins(gutter, gutter, gutter, 0);
    content->setSpacing(gutter);
    content->addWidget(m_error);
    content->addWidget(m_screens, 1);
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(createHeader());
    layout->addLayout(content, 1);
    setStatusBar(new StatusStrip(m_session));
    setWindowTitle("quantloupe");
    setAcceptDrops(true);
    centralWidget()->setFocus();

    const auto showError = [this](const Error& error) { m_error->showMessage(error.what()); };
    connect(&m_session, &Session::failed, this, showError);
    connect(&m_surveyLane, &JobLane::failed, this, showError);
    connect(&m_session, &Session::requested, m_error, &QWidget::hide);
    connect(&m_session, &Session::checkpointChanged, this, &MainWindow::showCheckpoint);
    connect(&m_session, &Session::settingsChanged, this, &MainWindow::showDevice);
    connect(&m_session, &Session::statusChanged, this, &MainWindow::showVerdict);
    connect(&m_session, &Session::resultsArrived, this, [this] {
        if (m_session.sweep() == Session::Sweep::Done)
            m_findings->showMessage(findingsText(m_session.analysis().findings));
    });
    connect(m_start, &StartPage::modelChosen, this, &MainWindow::open);
    surveyMachine();
}

MainWindow::~MainWindow()
{
    // Widgets refer to the session, and QWidget would delete them only after it.
    delete takeCentralWidget();
    setStatusBar(nullptr);
}

QStringList MainWindow::viewNames()
{
    return {"tensor", "hardware"};
}

void MainWindow::showView(const QString& name)
{
    m_tabs->setCurrentIndex(static_cast<int>(viewNames().indexOf(name)));
}

QList<QAction*> MainWindow::createMenus()
{
    QMenu* file = menuBar()->addMenu("&File");
    QAction* openFile = file->addAction("&Open file…", QKeySequence::Open, this, [this] {
        open(QFileDialog::getOpenFileName(this, "Open a checkpoint", {}, checkpointFileFilter()));
    });
    QAction* openFolder = file->addAction("Open &folder…", QKeySequence("Ctrl+Shift+O"), this, [this] {
        open(QFileDialog::getExistingDirectory(this, "Open a checkpoint's folder"));
    });
    QAction* openDemo = file->addAction("Open &demo", this, [this] { open("demo"); });
    openDemo->setObjectName("openDemo");
    file->addSeparator();
    file->addAction("&Quit", QKeySequence("Ctrl+Q"), this, &QWidget::close);

    QMenu* analysis = menuBar()->addMenu("&Analysis");
    analysis->addAction("Analyse &again", QKeySequence("F5"), &m_session, &Session::restart);
    analysis->addAction("&Cancel", QKeySequence("Esc"), &m_session, &Session::cancel);

    QMenu* view = menuBar()->addMenu("&View");
    view->addAction("&Filter tensors", QKeySequence::Find, this, [this] { m_browser->focusFilter(); });
    QAction* dark = view->addAction("&Dark theme");
    dark->setCheckable(true);
    dark->setChecked(theme().dark);
    connect(dark, &QAction::toggled, this, applyTheme);
    return {openFile, openFolder, openDemo};
}

QWidget* MainWindow::createHeader()
{
    m_title = new ElidedLabel("title", Qt::ElideMiddle);
    m_title->setText("quantloupe");
    m_subtitle = new ElidedLabel("caption");
    m_subtitle->setText("No checkpoint is open");
    auto* names = new QVBoxLayout;
    names->setSpacing(1);
    names->addWidget(m_title);
    names->addWidget(m_subtitle);

    m_tabs = new QTabBar;
    m_tabs->setObjectName("pages");
    m_tabs->ensurePolished(); // Tabs are measured as they are added.
    m_tabs->setAccessibleName("Pages");
    m_tabs->setUsesScrollButtons(false);
    for (const QString& name : viewNames())
        m_tabs->addTab(name.front().toUpper() + name.mid(1));
    connect(m_tabs, &QTabBar::currentChanged, this, &MainWindow::showPage);

    m_device = new QComboBox;
    m_device->setObjectName("device");
    m_device->setAccessibleName("Device");
    m_device->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(m_device, &QComboBox::activated, this,
            [this] { m_session.setDevice(m_device->currentData().toString().toStdString()); });
    showDevice();

    auto* header = new QFrame;
    header->setObjectName("header");
    auto* layout = new QHBoxLayout(header);
    layout->setContentsMargins(gutter + 4, 4, gutter, 10);
    layout->setSpacing(gutter);
    layout->addLayout(names);
    layout->addSpacing(gutter);
    layout->addWidget(m_tabs, 0, Qt::AlignVCenter);
    layout->addStretch();
    layout->addWidget(new SchemePicker(m_session));
    layout->addWidget(m_device);
    return header;
}

QWidget* MainWindow::createWorkspace()
{
    m_verdict = paragraph({}, "verdict");
    m_verdict->setObjectName("verdict");
    m_verdict->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_verdict->setContentsMargins(4, 0, 4, 0);
    m_browser = new TensorBrowser(m_session);

    auto* sides = new QSplitter;
    sides->setHandleWidth(gutter);
    sides->setChildrenCollapsible(false);
    sides->addWidget(m_browser);
    sides->addWidget(new TensorPage(m_session));
    sides->setSizes({4000, 6000});

    auto* workspace = new QWidget;
    auto* layout = new QVBoxLayout(workspace);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    layout->addWidget(m_findings);
    layout->addWidget(m_verdict);
    layout->addWidget(sides, 1);
    return workspace;
}

void MainWindow::surveyMachine()
{
    m_surveyLane.start([this](const std::stop_token&) {
        return [this, hardware = describeHardware(), models = cachedModels()] {
            m_hardware->showHardware(hardware);
            m_start->showCachedModels(models);
            m_device->clear();
            m_device->addItem("Device: auto", "auto");
            for (const DeviceDescription& device : hardware.devices) {
                const QString name = qt(deviceText(device.device));
                m_device->addItem("Device: " + name, name);
                m_device->setItemData(m_device->count() - 1, plainTooltip(qt(device.name)), Qt::ToolTipRole);
            }
            showDevice();
        };
    });
}

void MainWindow::open(const QString& name)
{
    if (name.isEmpty())
        return;
    showView("tensor");
    m_session.open(QFile::encodeName(name).toStdString());
}

void MainWindow::showCheckpoint()
{
    const Checkpoint& checkpoint = *m_session.checkpoint();
    setWindowTitle(qt(checkpoint.title) + " – quantloupe");
    m_title->setText(qt(checkpoint.title));
    const QStringList facts{qt(checkpoint.container), qt(countText(checkpoint.tensors.size(), "tensor")),
                            qt(bytesText(checkpoint.fileBytes))};
    m_subtitle->setText(facts.join("  ·  "));
    m_findings->showMessage(findingsText(checkpoint.findings));
    showPage();
}

void MainWindow::showDevice()
{
    const QString name = qt(m_session.device());
    if (m_device->findData(name) < 0)
        m_device->addItem("Device: " + name, name);
    m_device->setCurrentIndex(m_device->findData(name));
}

void MainWindow::showPage()
{
    if (viewNames().at(m_tabs->currentIndex()) == "hardware")
        m_screens->setCurrentWidget(m_hardware);
    else
        m_screens->setCurrentWidget(m_session.checkpoint() ? m_workspace : m_start);
}

void MainWindow::showVerdict()
{
    const QString sentence = qt(m_session.verdict().sentence);
    if (m_session.sweep() == Session::Sweep::Done)
        m_verdict->setText(sentence);
    else if (!m_session.analysis().tensors.empty())
        m_verdict->setText("So far, " + sentence);
    else
        m_verdict->setText("No tensor has been measured yet.");
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event)
{
    if (!droppedPath(*event).isEmpty())
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event)
{
    open(droppedPath(*event));
}

} // namespace quantloupe
