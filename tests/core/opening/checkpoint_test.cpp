#include "core/opening/checkpoint.h"
#include "core/opening/hub_cache.h"
#include "core/opening/model_config.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QProcess>
#include <QTest>
#include <nlohmann/json.hpp>

using namespace quantloupe;

namespace {

void writeNamed(const fs::path& file, const std::vector<std::string>& names)
{
    std::vector<test::RawTensor> tensors;
    tensors.reserve(names.size());
    for (const std::string& name : names)
        tensors.push_back(test::floatTensor(name, {1, 2}, {1, 2}));
    test::writeFile(file, test::safetensorsBytes(tensors));
}

QString namesIn(const std::string& checkpoint)
{
    const auto opened = Checkpoint::open(checkpoint);
    QStringList names;
    for (const auto& tensor : opened->tensors)
        names << QString::fromStdString(tensor->info().name);
    return names.join(' ');
}

QString refusalToOpen(const std::string& checkpoint)
{
    return test::refusal(Error::Kind::Input, [&] { Checkpoint::open(checkpoint); });
}

} // namespace

class CheckpointTest : public QObject {
    Q_OBJECT

private slots:
    void theIndexWinsThenTheUsualName()
    {
        const test::Scratch folder;
        writeNamed(folder / "consolidated.safetensors", {"consolidated"});
        writeNamed(folder / "model.fp16.safetensors", {"variant"});
        writeNamed(folder / "Model.SafeTensors", {"usual"});
        writeNamed(folder / "model-00001-of-00002.safetensors", {"leftover"});
        QCOMPARE(namesIn(folder.path()), "usual");
        VERIFY_CONTAINS(Checkpoint::open(folder.path())->findings.at(0).message.c_str(),
                        "consolidated.safetensors");

        writeNamed(folder / "a.safetensors", {"l.10"});
        writeNamed(folder / "b.safetensors", {"l.2"});
        test::writeFile(
            folder / "model.safetensors.index.json",
            "\xEF\xBB\xBF{\"weight_map\":\r\n{\"l.10\": \"a.safetensors\", \"l.2\": \"b.safetensors\"}}");
        QCOMPARE(namesIn(folder.path()), "l.2 l.10");
        QCOMPARE(namesIn(folder / "model.safetensors.index.json"), "l.2 l.10");
        QCOMPARE(namesIn(folder / "a.safetensors"), "l.10");
    }

    void numberedShardsNeedNoIndex()
    {
        const test::Scratch folder;
        writeNamed(folder / "model-00002-of-00002.safetensors", {"b"});
        VERIFY_CONTAINS(refusalToOpen(folder.path()), "model-00001-of-00002.safetensors is missing");
        writeNamed(folder / "model-00001-of-00002.safetensors", {"a"});
        QCOMPARE(namesIn(folder.path()), "a b");
        writeNamed(folder / "model-00001-of-00002.safetensors", {"a", "b"});
        VERIFY_CONTAINS(refusalToOpen(folder.path()), "is in both");
    }

    void shardsMayBeUnpaddedOrUnindexedOrAVariant()
    {
        const test::Scratch folder;
        for (int shard = 1; shard <= 10; ++shard)
            writeNamed(folder / ("model-" + std::to_string(shard) + "-of-10.safetensors"),
                       {std::to_string(shard)});
        QCOMPARE(namesIn(folder.path()), "1 2 3 4 5 6 7 8 9 10");
        writeNamed(folder / "model.fp16-01-of-02.safetensors", {"a"});
        writeNamed(folder / "model.fp16-02-of-02.safetensors", {"b"});
        QCOMPARE(namesIn(folder / "model.fp16-01-of-02.safetensors"), "a b");
        test::writeFile(folder / "model.safetensors.index.json",
                        R"({"weight_map": {"1": "model-1-of-10.safetensors"}})");
        QCOMPARE(std::string(spellingOf(Checkpoint::open(folder.path())->findings.at(0).code)),
                 "unindexed-shards");
    }

    void aNumberAboveItsCountIsNoShard()
    {
        for (const char* name :
             {"100000-of-2048.safetensors", "top-3-of-2.safetensors", "99999999999-of-2.safetensors"}) {
            const test::Scratch folder;
            writeNamed(folder / name, {"a"});
            QCOMPARE(namesIn(folder / name), "a");
            QCOMPARE(namesIn(folder.path()), "a");
            QVERIFY(Checkpoint::open(folder / name)->findings.empty());
            writeNamed(folder / "zoo-1-of-1.safetensors", {"b"});
            QCOMPARE(namesIn(folder.path()), "b");
        }
    }

    void aMissingShardIsToldBesideAnIndexWithNan()
    {
        const test::Scratch folder;
        writeNamed(folder / "a.safetensors", {"a"});
        test::writeFile(folder / "model.safetensors.index.json",
                        R"({"metadata": {"loss": NaN, "total_size": 20},
                            "weight_map": {"a": "a.safetensors", "b": "b.safetensors"}})");
        VERIFY_CONTAINS(Checkpoint::salvage(folder.path())->findings.at(0).message.c_str(),
                        "b.safetensors is missing: 12 bytes");
    }

    void aComponentsConfigMayHaveAnyLetterCase()
    {
        const test::Scratch folder;
        test::writeFile(folder / "model_index.json", R"({"unet": [], "vae": []})");
        writeNamed(folder / "unet/model.safetensors", {"a"});
        test::writeFile(folder / "vae/Config.JSON", "{}");
        QCOMPARE(std::string(spellingOf(Checkpoint::open(folder.path())->findings.at(0).code)),
                 "missing-component");
    }

    void aBadFirstChoiceNamesTheOthers()
    {
        const test::Scratch folder;
        writeNamed(folder / "model.safetensors", {"a"});
        test::writeFile(folder / "model.safetensors.index.json", "<html>Not here</html>");
        VERIFY_CONTAINS(refusalToOpen(folder.path()), "HTML page");
        VERIFY_CONTAINS(refusalToOpen(folder.path()), "also holds model.safetensors");
    }

    void aLoneShardMayLackItsScales()
    {
        const test::Scratch folder;
        const auto shard = folder / "model-00001-of-00002.safetensors";
        test::writeFile(shard, test::safetensorsBytes({{"p.weight", "F8_E4M3", {1, 1}, "x"}}));
        const auto checkpoint = Checkpoint::open(shard);
        QCOMPARE(std::string(spellingOf(checkpoint->findings.at(0).code)), "lone-shard");
        QCOMPARE(std::string(spellingOf(checkpoint->findings.at(1).code)), "missing-scale");
    }

    void aWrongIndexIsNamed()
    {
        const test::Scratch folder;
        writeNamed(folder / "a.safetensors", {"a"});
        const auto withIndex = [&](const std::string& text) {
            test::writeFile(folder / "model.safetensors.index.json", text);
            return refusalToOpen(folder.path());
        };
        VERIFY_CONTAINS(withIndex(R"({"weight_map": {"a": "gone.safetensors"}})"),
                        "gone.safetensors is missing");
        VERIFY_CONTAINS(withIndex(R"({"weight_map": {"z": "a.safetensors"}})"), "no shard holds it");
        VERIFY_CONTAINS(withIndex(R"({"weight_map": {"a": "../a.safetensors"}})"), "a file in its folder");
        VERIFY_CONTAINS(withIndex(R"({"weight_map": {"a": 1}})"), "a file in its folder");
        VERIFY_CONTAINS(withIndex("{}"), "weight_map");
        VERIFY_CONTAINS(withIndex(R"({"weight_map": {)"), "not valid JSON");
    }

    void whatATrainerLeavesIsNoModel()
    {
        const test::Scratch folder;
        for (const char* name :
             {"training_args.bin", "optimizer.pt", "rng_state.pth", "._model.safetensors", "README.md"})
            test::writeFile(folder / name, "not weights");
        VERIFY_CONTAINS(refusalToOpen(folder.path()), "holds no checkpoint");
        writeNamed(folder / "模型 ü.weights", {"odd"});
        QCOMPARE(namesIn(folder.path()), "odd");
        QVERIFY(Checkpoint::open(folder.path())->findings.empty());
    }

    void anIndexMayHavePythonsNumbersAndAnotherLetterCase()
    {
        const test::Scratch folder;
        writeNamed(folder / "PART.safetensors", {"a"});
        test::writeFile(folder / "MODEL.safetensors.index.JSON",
                        R"({"metadata": {"loss": NaN}, "weight_map": {"a": "part.safetensors"}})");
        QCOMPARE(namesIn(folder.path()), "a");
    }

    void aPipelinesNamesHaveTheirComponentsFirst()
    {
        const test::Scratch folder;
        test::writeFile(folder / "model_index.json",
                        R"({"scheduler": [], "text_encoder": [], "unet": [], "vae": [], "prior": []})");
        writeNamed(folder / "checkpoint-500/model.safetensors", {"stray"});
        test::writeFile(folder / "scheduler/scheduler_config.json", "{}");
        writeNamed(folder / "everything.safetensors", {"again"});
        writeNamed(folder / "text_encoder/model.fp16.safetensors", {"w"});
        writeNamed(folder / "vae/diffusion_pytorch_model.safetensors", {"w"});
        writeNamed(folder / "vae/diffusion_pytorch_model.fp16.safetensors", {"variant"});
        test::writeFile(folder / "unet/config.json",
                        R"({"quantization_config": {"quant_method": "fp8", "weight_block_size": [1, 1]}})");
        test::writeFile(folder / "unet/diffusion_pytorch_model.safetensors",
                        test::safetensorsBytes({{"p.weight", "F8_E4M3", {1, 2}, "xy"},
                                                test::floatTensor("p.weight_scale_inv", {1, 2}, {1, 2})}));
        QCOMPARE(namesIn(folder.path()), "text_encoder.w unet.p.weight vae.w");
        const auto pipeline = Checkpoint::open(folder.path());
        QCOMPARE(pipeline->findings.size(), 1U);
        VERIFY_CONTAINS(pipeline->findings[0].message.c_str(), "everything.safetensors");
        QCOMPARE(namesIn(folder / "vae"), "w");
        QVERIFY(pipeline->metadata.contains("unet.quantization_config"));
        test::writeFile(folder / "prior/config.json", "{}");
        QCOMPARE(std::string(spellingOf(Checkpoint::open(folder.path())->findings.at(0).code)),
                 "missing-component");
    }

    void settingsInAFileOfTheirOwnCount()
    {
        const test::Scratch folder;
        test::writeFile(folder / "HF_Quant_Config.json", R"({"quantization": {"quant_algo": "FP8"}})");
        QCOMPARE(readModelConfig(folder.path(), {}).dump(),
                 R"({"quantization_config":{"quant_algo":"FP8","quant_method":"modelopt"}})");
        test::writeFile(folder / "config.json", R"({"quantization_config": {"bits": 4}})");
        QCOMPARE(quantizationSettings(readModelConfig(folder.path(), {})).dump(), R"({"bits":4})");
    }

    void whatIsNoCheckpointIsNamed_data()
    {
        QTest::addColumn<QByteArray>("bytes");
        QTest::newRow("not the 1.00 GiB") << QByteArray(
            "version https://git-lfs.github.com/spec/v1\r\noid sha256:0\r\nsize 1073741824\r\n");
        QTest::newRow("HTML page (\"403 Forbidden\")")
            << QByteArray("\n<!DOCTYPE html><html><TITLE>403 Forbidden</TITLE>");
        QTest::newRow("Entry not found") << QByteArray("Entry not found");
        QTest::newRow("gated repo") << QByteArray(R"({"error": "Access to this gated repo is restricted"})");
        QTest::newRow("zeros") << QByteArray(5000, 0);
        QTest::newRow("gzip") << QByteArray("\x1F\x8B\x08 and the rest of it");
    }

    void whatIsNoCheckpointIsNamed()
    {
        QFETCH(QByteArray, bytes);
        const test::Scratch folder;
        test::writeFile(folder / "model.safetensors", bytes.toStdString());
        VERIFY_CONTAINS(refusalToOpen(folder.path()), QTest::currentDataTag());
        VERIFY_CONTAINS(refusalToOpen(folder / "model.safetensors"), QTest::currentDataTag());
    }

    void absentThingsAreNamed()
    {
        const test::Scratch folder;
        VERIFY_CONTAINS(refusalToOpen(folder.path()), "holds no checkpoint");
        VERIFY_CONTAINS(refusalToOpen(folder / "gone"), "no file or folder");
        VERIFY_CONTAINS(refusalToOpen("nobody/nothing"), "Hugging Face cache");
        VERIFY_CONTAINS(refusalToOpen(QProcess::nullDevice().toStdString()), "not a regular file");
    }

    void findsModelsInTheCache()
    {
        if (!test::canMakeLinks())
            QSKIP("No link can be made here.");
        const test::Scratch home;
        qputenv("HF_HUB_CACHE", (home / "hub").c_str());
        const auto model = home / "hub/models--Acme--Tiny";
        writeNamed(model / "blobs/1f", {"new"});
        writeNamed(model / "snapshots/01d/model.safetensors", {"old"});
        fs::create_directories(model / "snapshots/abc");
        test::makeLink("../../blobs/1f", model / "snapshots/abc/model.safetensors");
        test::writeFile(model / "refs/main", "abc\n");

        QCOMPARE(namesIn("Acme/Tiny"), "new");
        QCOMPARE(namesIn("acme/tiny@01d"), "old");
        VERIFY_CONTAINS(refusalToOpen("Acme/Tiny@v2"), "2 revisions");
        QCOMPARE(cachedModels().at(0).name, "Acme/Tiny");
        QCOMPARE(cachedModels().at(0).bytes, fs::file_size(model / "blobs/1f"));
        QCOMPARE(namesIn(model), "new");
        QCOMPARE(Checkpoint::open(model)->title, "Acme/Tiny");
        QCOMPARE(Checkpoint::open(model / "snapshots/01d")->title, "Acme/Tiny@01d");
        QCOMPARE(Checkpoint::open(model / "snapshots/abc/")->title, "Acme/Tiny@abc");
        fs::rename(model / "blobs/1f", model / "blobs/1f.incomplete");
        VERIFY_CONTAINS(refusalToOpen("Acme/Tiny"), "download is unfinished");
        QVERIFY(cachedModels().empty());
        qunsetenv("HF_HUB_CACHE");
    }

    void globsThatLeaveNothingAreAMistake()
    {
        const auto demo = Checkpoint::open("demo");
        QCOMPARE((TensorFilter{{"*.q_proj.*"}, {"*.[1-7].*"}}.select(*demo).size()), 1U);
        const auto select = [&] { TensorFilter{{"q_proj"}}.select(*demo); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Usage, select), "whole name");
    }
};

QUANTLOUPE_SUITE(CheckpointTest)
#include "checkpoint_test.moc"
