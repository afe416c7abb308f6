#include "core/compute/backends.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"
#include "ui/models/command_line.h"
#include "ui/pages/hardware_page.h"
#include "ui/pages/overview_page.h"
#include "ui/plots/layer_map_plot.h"
#include "ui/plots/speed_plot.h"
#include "ui/plots/tradeoff_plot.h"
#include "ui/session/session.h"

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QProcess>
#include <QPushButton>
#include <QSignalSpy>
#include <QTest>
#include <QTextDocument>
#include <QToolTip>

#include <cmath>

using namespace quantloupe;
using namespace quantloupe::test;

class OverviewTest : public QObject {
    Q_OBJECT

    static constexpr QRgb brightest = 0xFFFDE725;

    template <typename Widget>
    Widget* find(const char* name = nullptr) const
    {
        return m_page->findChild<Widget*>(name);
    }

    LayerMapPlot* map() const { return find<LayerMapPlot>(); }
    QString summary() const { return find<QLabel>("overviewSummary")->text(); }
    std::string selected() const
    {
        return m_session->checkpoint()->tensors[*m_session->selectedTensor()]->info().name;
    }
    QRgb colourOf(std::size_t cell) const
    {
        // Clear of the outline at the edge, and of the number in the middle.
        const QRect rect = map()->rectOf(cell);
        return map()->grab().toImage().pixel((rect.topLeft() + rect.center()) / 2);
    }

    void settle() const
    {
        QTRY_VERIFY_WITH_TIMEOUT(!m_session->busy() && !m_page->busy(), 60000);
        QTest::qWait(20);
    }

    void open(const std::vector<RawTensor>& tensors, const std::string& file = "model.safetensors")
    {
        writeFile(m_scratch / file, safetensorsBytes(tensors));
        m_session->open(m_scratch / file);
        settle();
    }

    /// Under int8:channel the scale is 1, and the errors are 0 and `error`.
    static RawTensor erring(const std::string& name, float error)
    {
        return floatTensor(name, {1, 2}, {127, 1 + error});
    }
    static double dbOf(double error)
    {
        return 10 * std::log10(((127 * 127) + std::pow(1 + error, 2)) / (error * error));
    }

    void click(QWidget* plot, QPoint place) const
    {
        QTest::mouseClick(m_page->windowHandle(), Qt::LeftButton, {}, plot->mapTo(m_page.get(), place));
        settle();
    }

    void save(const char* action, const fs::path& path) const
    {
        map()->findChild<QAction*>(action)->trigger();
        auto* name = map()->findChild<QLineEdit*>("fileNameEdit");
        name->setText(path.c_str());
        QTest::keyClick(name, Qt::Key_Return);
        QTRY_VERIFY(map()->findChild<QFileDialog*>() == nullptr);
    }

    Scratch m_scratch;
    std::unique_ptr<Session> m_session;
    std::unique_ptr<OverviewPage> m_page;

private slots:
    void init()
    {
        m_session = std::make_unique<Session>();
        m_session->setSchemes(parseSchemes("int8:channel,int4:channel"));
        m_page = std::make_unique<OverviewPage>(*m_session);
        m_page->resize(780, 640);
        m_page->show();
        QVERIFY(QTest::qWaitForWindowActive(m_page.get()));
    }

    void cleanup()
    {
        m_page.reset();
        m_session.reset();
    }

    void coloursCellsAndOpensTheirTensors()
    {
        open({erring("h.0.attn.q", 0.0625F), erring("h.1.attn.q", 0.25F), erring("h.0.attn.k", 0.0625F),
              erring("h.1.attn.k", NAN)});
        QCOMPARE(map()->map().cells[0].value, dbOf(0.0625));
        QCOMPARE(map()->map().cells[1].value, dbOf(0.25));
        QCOMPARE(colourOf(1), brightest);
        QCOMPARE(colourOf(3), 0xFFFF2D78);

        QTest::keyClicks(find<QComboBox>("overviewMetric"), "Max");
        settle();
        QCOMPARE(map()->map().cells[1].value, 0.25);

        const QSignalSpy opened(m_page.get(), &OverviewPage::tensorOpened);
        click(map(), map()->rectOf(1).center());
        QCOMPARE(selected(), "h.1.attn.q");
        for (const auto key : {Qt::Key_Down, Qt::Key_Left, Qt::Key_Return})
            QTest::keyClick(map(), key);
        QCOMPARE(selected(), "h.0.attn.k");
        QCOMPARE(opened.size(), 2);
    }

    void oneBadExpertShowsAmongMoreThanThereArePixels()
    {
        std::vector<RawTensor> tensors;
        for (int index = 0; index < 2000; ++index) {
            const QString name = QString("h.%1.experts.%2.up").arg(index % 2).arg(index / 2);
            tensors.push_back(erring(name.toStdString(), index == 1555 ? 0.25F : 0.0625F));
        }
        open(tensors);
        QCOMPARE(map()->map().cells[1].value, dbOf(0.25));
        m_session->selector().selectTensor(0);
        click(map(), map()->rectOf(1).center());
        QCOMPARE(selected(), "h.1.experts.777.up");
        QTest::keyClick(find<QComboBox>("overviewScope"), Qt::Key_Down);
        settle();
        QCOMPARE(map()->map().cells.size(), 2000U);
        QCOMPARE(colourOf(1555), brightest);
        m_session->selector().selectTensor(0);
        click(map(), map()->rectOf(1555).center());
        QCOMPARE(selected(), "h.1.experts.777.up");
        QTest::keyClick(map(), Qt::Key_Backspace);
        settle();
        QCOMPARE(map()->map().cells.size(), 2U);
    }

    void noiseIsNoRanking()
    {
        std::vector<RawTensor> tensors;
        tensors.reserve(6);
        for (unsigned layer = 0; layer < 6; ++layer)
            tensors.push_back(
                floatTensor("h." + std::to_string(layer) + ".up", {128, 256}, gaussian(128 * 256, layer)));
        m_session->setSchemes(parseSchemes("fp8"));
        open(tensors);
        VERIFY_CONTAINS(summary(), "The layers hardly differ");
        QVERIFY(map()->map().gravest - map()->map().mildest > 5.9);

        m_session->restart();
        m_session->cancel();
        settle();
        for (std::size_t layer = 0; layer < 6; ++layer)
            QCOMPARE(map()->map().cells[layer].pending, m_session->resultOf(layer) == nullptr);
    }

    void roundingIsNoLoss()
    {
        open({erring("h.0.up", 0x1p-20F), erring("h.1.up", 0x1p-12F), erring("h.2.up", 0)});
        VERIFY_CONTAINS(summary(), "Nothing is lost");
        QCOMPARE(colourOf(1), colourOf(2));
    }

    void aRightClickOffersExports()
    {
        open({erring("h.0.up", 0.25F)});
        QStringList offered;
        QTimer looking;
        looking.callOnTimeout([&] {
            if (QWidget* menu = QApplication::activePopupWidget()) {
                for (const QAction* action : menu->actions())
                    offered << action->objectName();
                menu->close();
            }
        });
        looking.start(10);
        QTest::mouseClick(m_page->windowHandle(), Qt::RightButton, {},
                          map()->mapTo(m_page.get(), map()->rect().center()));
        QTRY_COMPARE(offered.join(' '), "copyImage copyCsv savePng savePdf saveCsv copyCommand");
    }

    void comparesSchemesAndChoosesOne()
    {
        open({erring("a", 0.25F), erring("b", 0.125F), erring("c", 0.0625F)});
        auto* plot = find<TradeoffPlot>();
        plot->findChild<QAction*>("copyCsv")->trigger();
        const QStringList row = QApplication::clipboard()->text().split("\r\n")[1].split(',');
        QCOMPARE(row[1], "24"); // Two codes share a scale of 32 bits.
        QCOMPARE(row[2].toDouble(), *m_session->analysis().totals()[0].errors.sqnrDb());
        QCOMPARE(row[3].toDouble(), dbOf(0.25));
        QCOMPARE(row[5].toDouble(), dbOf(0.125));
        QCOMPARE(row[7].toDouble(), dbOf(0.0625));
        click(plot, plot->pointOf(1));
        QCOMPARE(m_session->currentScheme(), 1U);
        QCOMPARE(map()->map().cells[0].value, *m_session->resultOf(0)->results[1].errors.sqnrDb());
    }

    void namesStayText()
    {
        const std::string name = "=<b>x</b>&amp;,\"y\"";
        open({erring(name, 0.25F)});
        QCOMPARE(map()->map().grid->rows.front(), name);
        QTest::mouseMove(m_page->windowHandle(), map()->mapTo(m_page.get(), map()->rectOf(0).center()));
        QTextDocument tooltip;
        tooltip.setHtml(QToolTip::text());
        VERIFY_CONTAINS(tooltip.toPlainText(), (name + "\n1 × 2\nSQNR: 54.1 dB").c_str());
        QCOMPARE(find<QLabel>("overviewSummary")->textFormat(), Qt::PlainText);
        map()->setFocus();
        QTest::keyClick(map(), Qt::Key_C, Qt::ControlModifier | Qt::AltModifier);
        VERIFY_CONTAINS(QApplication::clipboard()->text(), ",\"'=<b>x</b>&amp;,\"\"y\"\"\",54.1");
        QCOMPARE(csvOf({{"a"}, {{"-1", -1.5, "+a", "@b", QVariant(), "é"}}}), "a\r\n'-1,-1.5,'+a,'@b,,é\r\n");
    }

    void savesFilesOrSaysWhyNot()
    {
        open({erring("h.0.up", 0.25F), erring("h.1.up", 0.0625F)});
        save("savePng", m_scratch / "map");
        const QImage image((m_scratch / "map.png").c_str());
        QCOMPARE(image.size(), 2 * map()->size());
        QCOMPARE(image.pixel(2 * (map()->rectOf(0).topLeft() + QPoint(9, 9))), brightest);
        save("savePdf", m_scratch / "map.pdf");
        QVERIFY(readFile(m_scratch / "map.pdf").starts_with("%PDF"));
        save("saveCsv", m_scratch / "map.csv");
        const QStringList lines = QString::fromStdString(readFile(m_scratch / "map.csv")).split("\r\n");
        QCOMPARE(lines[2].section(',', 0, 3), "1,up,1,h.1.up");
        QCOMPARE(lines[2].section(',', 4, 4).toDouble(), map()->map().cells[1].value);

        save("saveCsv", m_scratch / "map.png" / "inside.csv");
        VERIFY_CONTAINS(find<QMessageBox>()->text(), "map.png");
    }

    void aShellReadsTheCommandLineBack()
    {
        open({erring("-w[0]*'$x", 0.25F)}, "it's $HOME.safetensors");
        m_session->setDevice("cpu");
        QProcess shell;
        shell.start("sh", {"-c", "quantloupe() { printf '%s\\n' \"$@\"; }; " +
                                     sessionCommandLine(*m_session, TensorSelection{0})});
        QVERIFY(shell.waitForFinished());
        QCOMPARE(QString(shell.readAll()).split('\n'),
                 (QStringList{"analyze", (m_scratch / "it's $HOME.safetensors").c_str(), "--scheme",
                              "int8:channel,int4:channel", "--device", "cpu", "--include", "\\-w\\[0]\\*'$x",
                              ""}));
        QTest::keyClick(map(), Qt::Key_C, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(QApplication::clipboard()->text(), sessionCommandLine(*m_session));
    }

    void saysWhenThereIsNothingToMap()
    {
        open({floatTensor("bias", {2}, {1, 2})});
        VERIFY_CONTAINS(summary(), "no matrix");
        QTest::keyClick(map(), Qt::Key_Return);
        click(map(), map()->rect().center());
        QVERIFY(!m_session->selectedTensor());
    }

    void measuresTheHardwareOnRequest()
    {
        HardwareDescription hardware{{describeDevice(thisCpu())}, "No driver is installed."};
        hardware.devices.front().ranking = {"fp8"};
        hardware.devices.push_back(hardware.devices.front());
        hardware.devices.back().device = parseDevice("cuda:9").value_or(Device{}); // It does not open.
        Session session;
        HardwarePage page(session);
        page.showHardware(hardware);
        page.show();
        QCOMPARE(page.findChild<QLabel*>("gpuNote")->text(), "No driver is installed.");
        auto* measure = page.findChild<QPushButton*>("measure");
        for (const char* next : {"Stop measuring", "Measure speeds", "Stop measuring"}) {
            QTest::mouseClick(measure, Qt::LeftButton);
            QCOMPARE(measure->text(), next);
        }
        QTRY_VERIFY_WITH_TIMEOUT(page.findChild<SpeedPlot*>(), 120000);
        QCOMPARE(page.findChildren<SpeedPlot*>().size(), 1);
        page.findChild<QAction*>("copyCsv")->trigger();
        const QString row = QApplication::clipboard()->text().split("\r\n")[1];
        QVERIFY2(row.startsWith("fp8,") && row.section(',', 1, 1).toDouble() > 0, qPrintable(row));
        QTest::mouseClick(measure, Qt::LeftButton); // The page closes while this runs.
    }
};

QUANTLOUPE_SUITE(OverviewTest)
#include "overview_test.moc"
