#include "tests/support/small_llama.h"
#include "tests/support/suite.h"
#include "tests/ui/user_suite.h"
#include "ui/models/copies_model.h"

#include <QComboBox>
#include <QDialogButtonBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTextBrowser>

using namespace quantloupe;
using namespace quantloupe::test;

class CopiesTest : public UserSuite {
    Q_OBJECT

    QStringList listedCopies() const
    {
        QStringList names;
        for (const Copy& copy : m_window->copies().list())
            names << fs::path(copy.input.name).filename().c_str();
        return names;
    }

    void setRules(const char* field, const QString& text) const
    {
        find<QAction>("chooseTensors")->trigger();
        auto* dialog = visible<QDialog>("rulesDialog");
        dialog->findChild<QPlainTextEdit*>(field)->setPlainText(text);
        QTest::mouseClick(dialog->findChild<QDialogButtonBox*>()->button(QDialogButtonBox::Ok),
                          Qt::LeftButton);
        settle();
    }

private slots:
    void initTestCase()
    {
        SmallLlama model;
        model.save(m_scratch / "original");
        model.dtype = DType::BF16;
        model.save(m_scratch / "bf16");
        model.dtype = DType::F16;
        model.save(m_scratch / "f16");
        model.weights.at("model.layers.1.mlp.up_proj.weight").values[3] = NAN;
        model.save(m_scratch / "nan");
        writeModel("other.safetensors", {floatTensor("a.weight", {8, 8}, gaussian(64, 1))});
        writeModel("renamed.safetensors", {floatTensor("zzz.weight", {8, 8}, gaussian(64, 1), DType::BF16),
                                           floatTensor("yyy.weight", {8, 8}, gaussian(64, 2), DType::BF16)});
    }

    void init() { createWindow(); }
    void cleanup() { m_window.reset(); }

    void anOriginalStaysUntilAnotherModelIsOpened()
    {
        open("bf16", "original");
        const auto original = session().reference().opened;
        open("f16");
        QVERIFY(session().mode().showsRealError());
        QCOMPARE(session().reference().opened, original);
        QCOMPARE(listedCopies(), (QStringList{"bf16", "f16"}));

        auto* shown = visible<QComboBox>("shownCheckpoint");
        QCOMPARE(shown->currentText(), "f16");
        QTest::keyClick(shown, Qt::Key_Home);
        settle();
        QCOMPARE(session().checkpoint(), original);
        QVERIFY(!session().mode().showsRealError());
        QCOMPARE(listedCopies(), (QStringList{"bf16", "f16"}));

        open("other.safetensors");
        QVERIFY(!session().mode().showsRealError());
        QVERIFY(session().originalName().empty());
        QCOMPARE(listedCopies(), QStringList());
    }

    void eachBadCopySaysWhatIsWrong()
    {
        open("original");
        clickPage("copies");
        clickButton("addCopyFiles");
        chooseFiles({"nan", "other.safetensors", "absent.gguf", "original", "bf16", "bf16/"});
        QCOMPARE(m_window->copies().list().size(), 5U);
        VERIFY_CONTAINS(cellOf("copies", 0, CopiesModel::Verdict), "error");
        const std::vector<Copy>& copies = m_window->copies().list();
        VERIFY_CONTAINS(copies[1].failure.c_str(), "is not a copy of original");
        VERIFY_CONTAINS(copies[2].failure.c_str(), "absent.gguf");
        VERIFY_CONTAINS(copies[3].failure.c_str(), "the original itself");
        QCOMPARE(textOf("recommendation"), "Take bf16.");

        clickButton("showCopyTensors");
        QCOMPARE(shownPage(), "overview");
        QCOMPARE(session().checkpoint()->title, "bf16");
        clickPage("copies");
        clickButton("removeCopy");
        QCOMPARE(textOf("recommendation"), "No copy is sound.");
        QCOMPARE(session().checkpoint()->title, "original");
    }

    void filtersAndMapsActAsOnTheCommandLine()
    {
        open("original");
        setRules("include", " *.mlp.*\n\n*q_proj* ");
        QCOMPARE(session().analysis().tensors.size(),
                 commandJson("analyze original --include *.mlp.* --include *q_proj*")["tensors"].size());
        setRules("include", "nothing");
        VERIFY_CONTAINS(errorText(), "leave no tensor");
        QCOMPARE(session().analysis().tensors.size(), 8U);

        open("other.safetensors");
        QCOMPARE(session().analysis().tensors.size(), 1U);
        open("renamed.safetensors", "other.safetensors");
        QCOMPARE(session().analysis().tensors.size(), 0U);
        setRules("maps", "zzz=a");
        QCOMPARE(session().analysis().tensors.size(), 1U);
    }

    void helpOpensTheManualAndFollowsItsLinks()
    {
        find<QAction>("manual")->trigger();
        auto* text = find<QTextBrowser>("manualText");
        QVERIFY(text->toPlainText().startsWith("The window"));
        text->setSource(QUrl("findings.md#nan-code"));
        QVERIFY(text->toPlainText().startsWith("Findings"));
    }
};

QUANTLOUPE_SUITE(CopiesTest)
#include "copies_test.moc"
