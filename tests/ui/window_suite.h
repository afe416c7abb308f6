#pragma once

#include "tests/support/files.h"
#include "ui/main_window.h"

#include <QAction>
#include <QFileDialog>
#include <QLabel>
#include <QTest>

namespace quantloupe::test {

/// The base of a suite whose tests each drive a new window.
class WindowSuite : public QObject {
protected:
    template <typename Widget>
    Widget* find(const char* name = nullptr) const
    {
        return m_window->findChild<Widget*>(name);
    }

    Session& session() const { return m_window->session(); }
    QString textOf(const char* label) const { return find<QLabel>(label)->text(); }
    QString errorText() const { return find<QWidget>("errorBanner")->findChild<QLabel*>()->text(); }

    void createWindow()
    {
        m_window = std::make_unique<MainWindow>();
        m_window->resize(1280, 720);
        m_window->show();
    }

    void settle() const
    {
        QCoreApplication::processEvents();
        QTRY_VERIFY_WITH_TIMEOUT(!m_window->busy(), 60000);
        QTest::qWait(20);
    }

    /// The names are of files in the scratch folder.
    void open(const std::string& name, const std::string& original = {}) const
    {
        session().open(m_scratch / name, {}, original.empty() ? "" : m_scratch / original);
        settle();
    }

    void writeModel(const std::string& name, const std::vector<RawTensor>& tensors) const
    {
        writeFile(m_scratch / name, safetensorsBytes(tensors));
    }

    void startExport(const std::string& name) const
    {
        find<QAction>("exportReport")->trigger();
        const std::unique_ptr<QFileDialog> dialog(find<QFileDialog>("exportDialog"));
        QVERIFY2(dialog, qPrintable(errorText()));
        emit dialog->fileSelected((m_scratch / name).c_str());
    }

    /// Exports the page on show, and returns what the file holds.
    QString exported(const std::string& name) const
    {
        startExport(name);
        settle();
        return QString::fromStdString(readFile(m_scratch / name));
    }

    Scratch m_scratch;
    std::unique_ptr<MainWindow> m_window;
};

} // namespace quantloupe::test
