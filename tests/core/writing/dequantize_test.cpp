#include "core/base/error.h"
#include "core/compute/backends.h"
#include "core/opening/model_files.h"
#include "core/writing/dequantize.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>
#include <nlohmann/json.hpp>

using namespace quantloupe;

class DequantizeTest : public QObject {
    Q_OBJECT

    const test::Scratch m_source;

    DequantizeResult run(const DequantizeRequest& request, std::stop_token stop = {}) const
    {
        return dequantize(*Checkpoint::open(m_source.path()), request,
                          {openBackend({"cpu"}), 0, std::move(stop)});
    }

    static QString listing(const fs::path& folder)
    {
        QStringList names;
        for (const auto& entry : folderEntries(folder))
            names << entry.filename().c_str();
        return names.join(' ');
    }

private slots:
    void initTestCase()
    {
        test::writeFile(m_source / "model.safetensors",
                        test::safetensorsBytes({{"p.weight", "F8_E4M3", {1, 3}, "\x38\x7E\xB0"},
                                                test::floatTensor("p.weight_scale_inv", {1, 1}, {256}),
                                                test::floatTensor("router.bias", {1}, {1.0000001F}),
                                                {"steps", "I8", {1}, "\x07"}}));
        test::writeFile(m_source / "config.json", R"({"torch_dtype": "bfloat16", "limit": Infinity,
            "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}})");
        test::writeFile(m_source / "tokenizer.json", "tokens");
        test::writeFile(m_source / "1_Pooling/config.json", "{}");
        test::writeFile(m_source / "onnx/model.onnx", "old");
        test::writeFile(m_source / "training_args.bin", "old");
        test::writeFile(m_source / "hf_quant_config.json", "{}");
    }

    void writesAPlainModel()
    {
        const test::Scratch folder;
        const DequantizeResult result = run({{folder / "new/out/."}});
        QCOMPARE(listing(folder / "new"), "out");
        QCOMPARE(listing(folder / "new/out"), "1_Pooling config.json model.safetensors tokenizer.json");
        for (const WrittenFile& file : result.written.files)
            QCOMPARE(fs::file_size(folder / "new/out" / file.name), file.bytes);

        const auto tensors = test::readSafetensors(folder / "new/out/model.safetensors");
        QCOMPARE(tensors.size(), 3U);
        QCOMPARE(tensors.at("p.weight").bytes,
                 test::floatTensor("", {}, {256, 114688, -128}, DType::BF16).bytes);
        QCOMPARE(tensors.at("router.bias").bytes, test::bytesOf<float>({1.0000001F}));
        QCOMPARE(test::readFile(folder / "new/out/config.json"),
                 "{\n  \"limit\": Infinity,\n  \"torch_dtype\": \"bfloat16\"\n}\n");
    }

    void normsThatMlxShiftedAreRefused()
    {
        const test::Scratch folder;
        test::writeFile(folder / "in/config.json", R"({"model_type": "qwen3_next"})");
        const std::string header = R"({"__metadata__": {"format": "mlx"},
            "model.norm.weight": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}})";
        test::writeFile(folder / "in/model.safetensors",
                        test::safetensorsBytes(header, test::bytesOf<float>({1})));
        const auto input = Checkpoint::open(folder / "in");
        QVERIFY_THROWS_EXCEPTION(Error, dequantize(*input, {{folder / "out"}}, {openBackend({"cpu"})}));
        QVERIFY(!fs::exists(folder / "out"));
    }

    void gpt2sTurnedWeightsAreTurnedBack()
    {
        const test::Scratch folder;
        test::writeFile(folder / "in/config.json",
                        R"({"model_type": "gpt2", "quantization_config": {"quant_method": "bitsandbytes"}})");
        test::writeFile(folder / "in/model.safetensors",
                        test::safetensorsBytes({{"c_fc.weight", "I8", {2, 3}, "\1\2\3\4\5\6"},
                                                test::floatTensor("c_fc.SCB", {2}, {127, 127})}));
        dequantize(*Checkpoint::open(folder / "in"), {{folder / "out"}, DType::F32}, {openBackend({"cpu"})});
        const test::RawTensor weight =
            test::readSafetensors(folder / "out/model.safetensors").at("c_fc.weight");
        QCOMPARE(weight.shape, (Shape{3, 2}));
        QCOMPARE(weight.as<float>(), (std::vector<float>{1, 4, 2, 5, 3, 6}));
    }

    void aDtypeConvertsEveryFloatOrRefusesToOverflow()
    {
        const test::Scratch folder;
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, [&] { run({{folder / "out"}, DType::F16}); }),
                        "p.weight as F16: 1 finite value would become infinite");
        run({{folder / "out"}, DType::F32});
        const auto tensors = test::readSafetensors(folder / "out/model.safetensors");
        QCOMPARE(tensors.at("p.weight").dtype, "F32");
        QCOMPARE(tensors.at("steps").dtype, "I8");
        VERIFY_CONTAINS(test::readFile(folder / "out/config.json").c_str(), "\"float32\"");
    }

    void replacesOnlyWithForceAndOnlyTheCheckpoint()
    {
        const test::Scratch folder;
        run({{.output = folder.path(), .maxShardBytes = 5}});
        QCOMPARE(Checkpoint::open(folder.path())->files.size(), 2U);
        test::writeFile(folder / "notes.txt", "mine");
        VERIFY_CONTAINS(test::refusal(Error::Kind::Output, [&] { run({{folder.path()}}); }), "--force");
        run({{.output = folder.path(), .force = true}});
        QCOMPARE(listing(folder.path()), "1_Pooling config.json model.safetensors notes.txt tokenizer.json");
    }

    void filesOfTheUserInTheWorkFolderStay()
    {
        for (const std::string name :
             {"notes.txt", "my-runs/1.data", "0123456789abcdef-0123456789abcdef/notes.txt"}) {
            const test::Scratch folder;
            const fs::path mine = folder / ("out.quantloupe-partial/" + name);
            test::writeFile(mine, "mine");
            const auto write = [&] { run({{.output = folder / "out", .force = true}}); };
            VERIFY_CONTAINS(test::refusal(Error::Kind::Output, write), "did not put there");
            QCOMPARE(test::readFile(mine), "mine");
            QCOMPARE(listing(folder.path()), "out.quantloupe-partial");
        }
    }

    void aFailedReplacementKeepsTheOldCheckpoint()
    {
        const test::Scratch folder;
        test::writeFile(folder / "model.safetensors", "old");
        test::writeFile(folder / "1_Pooling", "a file, where a folder must go");
        const auto replace = [&] { run({{.output = folder.path(), .force = true}}); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Output, replace), "1_Pooling");
        QCOMPARE(listing(folder.path()), "1_Pooling model.safetensors output.quantloupe-partial");
        QCOMPARE(test::readFile(folder / "model.safetensors"), "old");
    }

    void aConfigIsFoundInAnyLetterCase()
    {
        const test::Scratch folder;
        fs::copy(m_source.path(), folder / "in", fs::copy_options::recursive);
        fs::rename(folder / "in/config.json", folder / "in/Config.JSON");
        const auto write = [&](const std::string& output) {
            return dequantize(*Checkpoint::open(folder / "in"), {{.output = folder / output, .force = true}},
                              {openBackend({"cpu"})});
        };
        VERIFY_CONTAINS(write("out").written.findings.back().message.c_str(), "not copied: onnx");
        QCOMPARE(listing(folder / "out"), "1_Pooling config.json model.safetensors tokenizer.json");
        VERIFY_CONTAINS(test::refusal(Error::Kind::Output, [&] { write("in/1_Pooling"); }), "a part of it");
    }

    void anInputThatChangesMeanwhileIsRefused()
    {
        const test::Scratch folder;
        Execution execution{openBackend({"cpu"})};
        execution.onProgress = [&](Progress) {
            const fs::path file = m_source / "model.safetensors";
            last_write_time(file, last_write_time(file) - std::chrono::seconds(2));
        };
        const auto write = [&] {
            dequantize(*Checkpoint::open(m_source.path()), {{folder / "out"}}, execution);
        };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, write), "changed while");
        QCOMPARE(listing(folder.path()), "");
    }

    void neverTouchesItsInput()
    {
        const auto overInput = [&] { run({{.output = m_source / ".", .force = true}}); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Output, overInput), "holds the input");
        const auto overPart = [&] { run({{.output = m_source / "1_Pooling", .force = true}}); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Output, overPart), "a part of it");
        const auto overFile = [&] { run({{.output = m_source / "model.safetensors", .force = true}}); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Output, overFile), "not a folder");
    }

    void aDryOrCancelledRunLeavesNothing()
    {
        const test::Scratch folder;
        QVERIFY(run({{.output = folder / "out", .dryRun = true}}).written.bytes > 0);
        std::stop_source stop;
        stop.request_stop();
        QVERIFY_THROWS_EXCEPTION(Cancelled, run({{folder / "new/out"}}, stop.get_token()));
        QCOMPARE(listing(folder.path()), "");
    }
};

QUANTLOUPE_SUITE(DequantizeTest)
#include "dequantize_test.moc"
