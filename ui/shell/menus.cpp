#include "ui/shell/menus.h"

#include "core/base/text.h"
#include "core/base/version.h"
#include "ui/session/session.h"
#include "ui/shell/key_help.h"
#include "ui/shell/preferences.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/tensor_browser.h"

#include <QActionGroup>
#include <QFileDialog>
#include <QMessageBox>
#include <QTabBar>

namespace quantloupe {
namespace {

QString checkpointFileFilter()
{
    QStringList globs{"*.index.json"};
    for (const ContainerFormat& format : containerFormats())
        for (const std::string_view extension : format.extensions)
            globs << '*' + qt(extension);
    globs << "*.h5";
    globs.removeDuplicates();
    return "Checkpoints and saved analyses (" + globs.join(' ') + ");;All files (*)";
}

} // namespace

Menus::Menus(Session& session, Preferences& preferences, QTabBar& tabs, TensorBrowser& browser)
    : m_session(session), m_preferences(preferences)
{
    addFileMenu();
    addViewMenu(tabs);
    addAnalysisMenu(browser);
    addHelpMenu();
}

void Menus::addFileMenu()
{
    QMenu* file = addMenu("&File");
    m_openers.checkpoint << file->addAction("&Open file…", QKeySequence::Open, this, [this] {
        emit openRequested(QFileDialog::getOpenFileName(window(), "Open a checkpoint", startFolder(),
                                                        checkpointFileFilter()));
    });
    m_openers.checkpoint << file->addAction("Open &folder…", QKeySequence("Ctrl+Shift+O"), this, [this] {
        emit openRequested(
            QFileDialog::getExistingDirectory(window(), "Open a checkpoint's folder", startFolder()));
    });
    QMenu* recent = file->addMenu("Open &recent");
    recent->setObjectName("recentMenu");
    connect(file, &QMenu::aboutToShow, this, [this, recent] { listRecent(*recent); });
    m_cached = file->addMenu("Open from the Hugging Face &cache");
    m_cached->setEnabled(false);
    QAction* demo = file->addAction("Open &demo", this, [this] { emit openRequested("demo"); });
    demo->setObjectName("openDemo");
    demo->setToolTip("A small synthetic model, with outlier channels to find.");
    QAction* faulty = file->addAction("Open fault&y demo", this, [this] {
        emit treeNeeded();
        m_session.open("demo-faulty", {}, "demo");
    });
    faulty->setObjectName("openFaultyDemo");
    faulty->setToolTip("An FP8 copy of the demo with faults to find, against its original.");
    m_openers.demos = {demo, faulty};
    file->addSeparator();
    addOriginalActions(*file);
    file->addSeparator();
    addWriteActions(*file);
    file->addSeparator();
    // QKeySequence::Quit is empty outside GNOME and KDE.
    file->addAction("&Quit", QKeySequence("Ctrl+Q"), this, [this] { window()->close(); });
}

void Menus::addOriginalActions(QMenu& menu)
{
    const auto open = [this](const QString& name) {
        if (!name.isEmpty())
            m_session.openOriginal(QFile::encodeName(name).toStdString());
    };
    QAction* file = menu.addAction("Open ori&ginal file…", QKeySequence("Ctrl+R"), this, [this, open] {
        open(QFileDialog::getOpenFileName(window(), "Open the original", startFolder(),
                                          checkpointFileFilter()));
    });
    QAction* folder =
        menu.addAction("Open origi&nal folder…", QKeySequence("Ctrl+Shift+R"), this, [this, open] {
            open(QFileDialog::getExistingDirectory(window(), "Open the original's folder", startFolder()));
        });
    QAction* close = menu.addAction("C&lose original", &m_session, &Session::closeOriginal);
    file->setIconText("Open file…");
    folder->setIconText("Open folder…");
    close->setIconText("Close");
    close->setObjectName("closeOriginal");
    close->setEnabled(false);
    connect(&m_session, &Session::comparisonChanged, close,
            [this, close] { close->setEnabled(!m_session.originalName().empty()); });
    connect(&m_session, &Session::checkpointChanged, this, [this, file, folder] {
        for (QAction* action : {file, folder})
            action->setEnabled(m_session.mode().offers(WindowMode::Feature::OpenOriginal));
    });
    m_openers.original = {file, folder, close};
}

void Menus::addWriteActions(QMenu& menu)
{
    QAction* report =
        menu.addAction("E&xport report…", QKeySequence("Ctrl+E"), this, &Menus::exportRequested);
    report->setObjectName("exportReport");
    QAction* quantize = menu.addAction("Quanti&ze…", QKeySequence("Ctrl+T"), this, &Menus::quantizeRequested);
    QAction* dequantize =
        menu.addAction("D&equantize…", QKeySequence("Ctrl+Shift+T"), this, &Menus::dequantizeRequested);
    quantize->setObjectName("quantize");
    dequantize->setObjectName("dequantize");
    for (QAction* action : {report, quantize, dequantize}) {
        action->setEnabled(false);
        connect(&m_session, &Session::checkpointChanged, action, [this, action, report] {
            action->setEnabled(action == report || m_session.mode().offers(WindowMode::Feature::Write));
        });
    }
}

void Menus::addViewMenu(QTabBar& tabs)
{
    QMenu* view = addMenu("&View");
    for (int page = 0; page < tabs.count(); ++page) {
        view->addAction('&' + tabs.tabText(page), QKeySequence(Qt::Key_1 + page), &tabs, [&tabs, page] {
            if (tabs.isTabEnabled(page))
                tabs.setCurrentIndex(page);
        });
    }
    view->addSeparator();
    QMenu* themes = view->addMenu("The&me");
    auto* choice = new QActionGroup(this);
    for (const QString& name : themeNames()) {
        QAction* action = themes->addAction(capitalized(name), this, [this, name] {
            applyThemeNamed(name);
            m_preferences.setTheme(name);
        });
        action->setObjectName(name + "Theme");
        action->setCheckable(true);
        action->setChecked(name == themeName());
        choice->addAction(action);
    }
    view->addAction("Full &screen", QKeySequence("F11"), this,
                    [this] { window()->setWindowState(window()->windowState() ^ Qt::WindowFullScreen); });
}

void Menus::addAnalysisMenu(TensorBrowser& browser)
{
    QMenu* analysis = addMenu("&Analysis");
    const auto addTreeAction = [&](const char* text, Qt::Key key, const auto& act) {
        return analysis->addAction(text, QKeySequence(key), &browser, [this, act] {
            emit treeNeeded();
            act();
        });
    };
    QAction* filter = addTreeAction("&Filter tensors", Qt::Key_Slash, [&browser] { browser.focusFilter(); });
    filter->setShortcuts({filter->shortcut(), QKeySequence::Find});
    QAction* next = addTreeAction("&Next tensor", Qt::Key_J, [&browser] { browser.step(1); });
    QAction* previous = addTreeAction("&Previous tensor", Qt::Key_K, [&browser] { browser.step(-1); });
    analysis->addSeparator();
    QAction* nextFinding = analysis->addAction("Next f&inding", QKeySequence(Qt::Key_N), this,
                                               [this] { emit findingRequested(1); });
    QAction* previousFinding = analysis->addAction("Previous fin&ding", QKeySequence("Shift+N"), this,
                                                   [this] { emit findingRequested(-1); });
    analysis->addSeparator();
    analysis->addAction("Next &scheme", QKeySequence(Qt::Key_BracketRight), this, [this] { stepScheme(1); });
    analysis->addAction("Previous sc&heme", QKeySequence(Qt::Key_BracketLeft), this,
                        [this] { stepScheme(-1); });
    analysis->addSeparator();
    QAction* again = analysis->addAction("Analyse &again", QKeySequence("F5"), &m_session, &Session::restart);
    QAction* cancel = analysis->addAction("&Cancel", QKeySequence("Esc"), &m_session, &Session::cancel);

    const auto enable = [=, this] {
        for (QAction* action : {filter, next, previous, nextFinding, previousFinding})
            action->setEnabled(m_session.checkpoint() != nullptr);
        again->setEnabled(m_session.checkpoint() && m_session.mode().offers(WindowMode::Feature::Measure));
        cancel->setEnabled(m_session.busy());
    };
    connect(&m_session, &Session::statusChanged, this, enable);
    enable();
}

void Menus::addHelpMenu()
{
    m_help = addMenu("&Help");
    QAction* keys = m_help->addAction("&Keys", this, [this] {
        auto* help = new KeyHelp(this);
        help->setAttribute(Qt::WA_DeleteOnClose);
        help->open();
    });
    keys->setShortcuts({QKeySequence(Qt::Key_Question), QKeySequence::HelpContents});
    m_help->addAction("&About quantloupe", this, [this] {
        QMessageBox::about(window(), "About quantloupe",
                           "quantloupe " + qt(version()) +
                               "\nShows what quantization loses in a checkpoint.");
    });
}

QMenu* Menus::addPageMenu(const QString& title, const QList<QAction*>& actions)
{
    auto* menu = new QMenu(QString(title).insert(title.startsWith('F') ? 1 : 0, '&'), this); // File has F.
    menu->addActions(actions);
    // They must work from the tree as well, which is outside the page.
    for (QAction* action : actions)
        action->setShortcutContext(Qt::WindowShortcut);
    insertMenu(m_help->menuAction(), menu);
    return menu;
}

void Menus::offerCachedModels(const std::vector<CachedModel>& models)
{
    for (const CachedModel& model : models)
        addOpener(*m_cached, qt(model.name), '\t' + qt(bytesText(model.bytes)));
    m_cached->setEnabled(!models.empty());
}

void Menus::addOpener(QMenu& menu, const QString& name, const QString& remark)
{
    // In a menu & marks a key, and a tab starts the second column.
    const QString text = name.simplified().replace('&', "&&");
    menu.addAction(text + remark, this, [this, name] { emit openRequested(name); });
}

void Menus::listRecent(QMenu& menu)
{
    menu.clear();
    for (const QString& name : m_preferences.recent())
        addOpener(menu, name);
    menu.setEnabled(!menu.isEmpty());
    menu.addSeparator();
    menu.addAction("&Clear the list", this, [this] {
        m_preferences.clearRecent();
        emit recentCleared();
    });
}

void Menus::stepScheme(int step)
{
    const std::size_t count = m_session.schemes().size();
    m_session.setCurrentScheme((m_session.currentScheme() + count + step) % count);
}

QString Menus::startFolder() const
{
    const QFileInfo latest(m_preferences.recent().value(0));
    return latest.isAbsolute() ? latest.path() : QString();
}

} // namespace quantloupe
