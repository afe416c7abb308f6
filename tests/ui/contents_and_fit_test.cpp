#include "core/base/text.h"
#include "tests/support/suite.h"
#include "tests/ui/window_suite.h"
#include "ui/pages/contents_page.h"

#include <nlohmann/json.hpp>

#include <QApplication>
#include <QClipboard>
#include <QComboBox>
#include <QLineEdit>
#include <QPushButton>
#include <QSignalSpy>
#include <QSpinBox>
#include <QTreeWidget>

namespace quantloupe::test {

class ContentsAndFitTest : public WindowSuite {
    Q_OBJECT

    /// The row that starts with `name`, with bars between its cells.
    QString rowOf(const char* table, const QString& name) const
    {
        const QAbstractItemModel& model = *find<QTreeView>(table)->model();
        QStringList cells;
        for (const QModelIndex& first :
             model.match(model.index(0, 0), Qt::DisplayRole, name, 1, Qt::MatchExactly)) {
            for (int column = 0; column < model.columnCount(); ++column)
                cells << first.siblingAtColumn(column).data().toString();
        }
        return cells.join('|');
    }

    void showPage(const char* name) const
    {
        m_window->showView(name);
        settle();
    }

    QString copiedBy(const char* button) const
    {
        QTest::mouseClick(find<QPushButton>(button), Qt::LeftButton);
        settle();
        return QApplication::clipboard()->text();
    }

    void chooseGpu(const char* name) const
    {
        auto* target = find<QComboBox>("fitTarget");
        target->setCurrentIndex(target->findData(name));
        settle();
    }

    /// 32, 64 and 128 KiB of matrices, and the KV cache of Llama 3 8B.
    void writeLlama(const nlohmann::json& more = nlohmann::json::object()) const
    {
        writeModel("m/model.safetensors",
                   {floatTensor("model.embed_tokens.weight", {128, 128}, gaussian(16384, 1), DType::BF16),
                    floatTensor("model.layers.0.self_attn.q_proj.weight", {256, 128}, gaussian(32768, 2),
                                DType::BF16),
                    floatTensor("model.layers.0.mlp.up_proj.weight", {256, 128}, gaussian(32768, 3))});
        nlohmann::json config{{"model_type", "llama"},     {"num_hidden_layers", 32},
                              {"num_attention_heads", 32}, {"num_key_value_heads", 8},
                              {"head_dim", 128},           {"max_position_embeddings", 131072}};
        config.update(more);
        writeFile(m_scratch / "m/config.json", config.dump());
    }

private slots:
    void init() { createWindow(); }
    void cleanup() { m_window.reset(); }

    void judgesSchemesWithNothingOpen()
    {
        showPage("hardware");
        chooseGpu("H100");
        VERIFY_CONTAINS(rowOf("fitTable", "fp8"), "fp8|natively|");
        chooseGpu("T4");
        VERIFY_CONTAINS(rowOf("fitTable", "fp8"), "fp8|widened|");
        VERIFY_CONTAINS(rowOf("fitTable", "mxfp4"), "mxfp4|no|");
        QVERIFY(!find<QSpinBox>("servedContext")->isEnabled());
        QCOMPARE(copiedBy("copyFitCommand"), "quantloupe hardware --gpu T4");
    }

    void fitsTheOpenModel()
    {
        writeLlama();
        open("m");
        showPage("hardware");
        chooseGpu("T4");
        // 15 GiB less the reserve is 12.5 GiB. A token takes 128 KiB, and the weights take less than two.
        VERIFY_CONTAINS(rowOf("fitTable", "as stored"), "|224 KiB|1.00 GiB|11.5 GiB left|102,398|");
        QTest::keyClick(find<QSpinBox>("servedContext"), Qt::Key_Up);
        find<QSpinBox>("sequences")->setValue(8);
        settle();
        VERIFY_CONTAINS(rowOf("fitTable", "as stored"), "|16.0 GiB|3.50 GiB short|12,799|");
        VERIFY_CONTAINS(textOf("fitAdvice"), "fits with 12,799 tokens");
        find<QComboBox>("cacheType")->setCurrentText("fp8");
        find<QSpinBox>("gpus")->setValue(2);
        QVERIFY(session().addScheme("int4:group32"));
        settle();
        VERIFY_CONTAINS(textOf("fitAdvice"), "fits on 2 × T4 as it is, with 17.0 GiB to spare");
        VERIFY_CONTAINS(rowOf("fitTable", "int4:group32"), "|widened|");
        const QString command = copiedBy("copyFitCommand");
        VERIFY_CONTAINS(command,
                        "/m --gpu T4 --gpus 2 --context 16384 --sequences 8 --kv-cache fp8 --scheme ");
        VERIFY_CONTAINS(command, "int4:group32");
    }

    void listsRolesTypesAndFilesOnlyWhenShown()
    {
        writeLlama();
        open("m");
        QCOMPARE(find<QTreeView>("roleTable")->model()->rowCount(), 0);
        showPage("contents");
        VERIFY_CONTAINS(textOf("contentsSummary"), "81,920 parameters in 3 tensors. They take 224 KiB.");
        QCOMPARE(rowOf("roleTable", "feed-forward"), "feed-forward|1|32,768|32.00|128 KiB|57.1%");
        QCOMPARE(rowOf("roleTable", "embeddings"), "embeddings|1|16,384|16.00|32.0 KiB|14.3%");
        QCOMPARE(rowOf("storageTable", "BF16"), "BF16|2|49,152|16.00|96.0 KiB|42.9%");
        VERIFY_CONTAINS(rowOf("fileTable", "model.safetensors"),
                        bytesText(readFile(m_scratch / "m/model.safetensors").size()).c_str());
        QVERIFY(!find<QPushButton>("contentsOriginal")->isVisible());
        QCOMPARE(copiedBy("copyInspectCommand"), QString("quantloupe inspect ") + (m_scratch / "m").c_str());
    }

    void searchesAndCopiesALongConfig()
    {
        std::vector<std::string> tokens(150'000, "t");
        tokens[149'999] = "<b>Needle</b>\n\x1b";
        writeLlama({{"tokens", tokens}});
        open("m");
        showPage("contents");
        auto* tree = find<QTreeWidget>("settingsTree");
        QVERIFY(tree->findItems("tokens", Qt::MatchRecursive).at(0)->childCount() < 1000);
        QCOMPARE(nlohmann::json::parse(copiedBy("copySettings").toStdString())["config"]["tokens"].size(),
                 150'000);
        QTest::keyClicks(find<QLineEdit>("settingsSearch"), "needle");
        settle();
        QVERIFY(tree->findItems("head_dim", Qt::MatchRecursive).isEmpty());
        QTreeWidgetItem* found = tree->findItems("149999", Qt::MatchRecursive).at(0);
        VERIFY_CONTAINS(found->text(1), "<b>Needle</b>");
        QVERIFY(!found->toolTip(1).contains("<b>"));
        QTest::mouseClick(tree->viewport(), Qt::LeftButton, {}, tree->visualItemRect(found).center());
        QCOMPARE(copiedBy("copySettings"), "<b>Needle</b>\n\\x1b");
    }

    void aQuantizedCopyAsksForItsOriginal()
    {
        const fs::path copy = fixture("fp8-block");
        if (copy.empty())
            QSKIP("The fixtures are absent.");
        session().open(copy / "checkpoint");
        settle();
        showPage("contents");
        VERIFY_CONTAINS(textOf("contentsQuantized"), "F8_E4M3 fp8-block");
        VERIFY_CONTAINS(textOf("contentsQuantized"), "vLLM");
        const QSignalSpy requests(find<ContentsPage>(), &ContentsPage::originalRequested);
        QTest::mouseClick(find<QPushButton>("contentsOriginal"), Qt::LeftButton);
        QCOMPARE(requests.size(), 1);

        session().openOriginal(fixture("source-bf16") / "checkpoint");
        settle();
        showPage("contents");
        QVERIFY(find<QLabel>("contentsQuantized")->isVisible());
        QVERIFY(!find<QPushButton>("contentsOriginal")->isVisible());
        showPage("hardware");
        chooseGpu("H100");
        VERIFY_CONTAINS(rowOf("fitTable", "original"), "It is not quantized.");
        VERIFY_CONTAINS(rowOf("fitTable", session().checkpoint()->title.c_str()), "|natively|");
        QVERIFY(copiedBy("copyFitCommand")
                    .contains(QRegularExpression("source-bf16/.*fp8-block/checkpoint --gpu H100")));
    }
};

QUANTLOUPE_SUITE(ContentsAndFitTest)

} // namespace quantloupe::test

#include "contents_and_fit_test.moc"
