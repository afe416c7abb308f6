// `quantize` with one GGUF as its output: what the file holds, where it may go, and how it resumes.

#include "tests/app/runnable_model.h"
#include "tests/app/signal_at_change.h"
#include "tests/support/suite.h"

#include <QTest>

#include <csignal>
#include <set>

namespace quantloupe::test {
namespace {

GgufArray ggufOfFloats(const std::string& name, const Shape& shape)
{
    return {name, shape, 0, bytesOf(gaussian(elementCount(shape), static_cast<unsigned>(name.size())))};
}

/// An architecture that no table knows. Its last tensor needs padding.
std::string ggufToQuantize()
{
    return ggufBytes(
        {ggufPair("general.architecture", 8, ggufString("unheard-of")),
         ggufPair("tokenizer.ggml.model", 8, ggufString("gpt2"))},
        {ggufOfFloats("token_embd.weight", {4, 256}), ggufOfFloats("blk.0.ffn_up.weight", {3, 256}),
         ggufOfFloats("blk.0.ffn_down.weight", {8, 96}), ggufOfFloats("output_norm.weight", {3})});
}

std::string typesInGguf(const fs::path& path)
{
    const auto written = Checkpoint::open(path.string());
    std::string types;
    for (const auto& tensor : written->tensors)
        types += tensor->info().dtype + ' ';
    return types;
}

SmallLlama convertibleLlama()
{
    SmallLlama llama;
    llama.files["tokenizer.json"]["pre_tokenizer"] = {{"type", "ByteLevel"}, {"add_prefix_space", false}};
    return llama;
}

} // namespace

class GgufOutputTest : public QObject {
    Q_OBJECT

    static constexpr const char* command = "quantize in.gguf --scheme q8_0 -o out.gguf --device cpu --json";

private slots:
    void givesEachTensorItsType_data()
    {
        QTest::addColumn<QString>("options");
        QTest::addColumn<QString>("types"); // Of down, up, the norm and the embedding.
        QTest::newRow("by the name") << "--scheme q8_0 -o Out.GGUF" << "Q8_0 Q8_0 F32 Q8_0 ";
        QTest::newRow("by the scheme") << "--scheme q4_k -o out" << "Q5_0 Q4_K F32 Q6_K ";
        QTest::newRow("by the target") << "--scheme q4_0 --target llama.cpp -o out" << "Q4_0 Q4_0 F32 Q6_K ";
        QTest::newRow("a rule for the head")
            << "--scheme q8_0 --rule token*=q4_0 -o a.gguf" << "Q8_0 Q8_0 F32 Q4_0 ";
        QTest::newRow("a rule for all") << "--rule *=q4_0 --layout gguf -o out" << "Q4_0 Q4_0 F32 Q4_0 ";
        QTest::newRow("excluded") << "--scheme q8_0 --exclude *up* -o a.gguf" << "Q8_0 F32 F32 Q8_0 ";
        QTest::newRow("kept") << "--scheme keep -o a.gguf" << "F32 F32 F32 F32 ";
    }

    void givesEachTensorItsType()
    {
        QFETCH(QString, options);
        QFETCH(QString, types);
        Program program;
        writeFile(program / "in.gguf", ggufToQuantize());
        const nlohmann::json planned = program.run("quantize in.gguf --json --dry-run " + options).json();
        QCOMPARE(program.entries(), QStringList{"in.gguf"});
        const Outcome outcome = program.run("quantize in.gguf --json " + options);
        QCOMPARE(outcome.err, "");
        const fs::path output = program / options.section(' ', -1).toStdString();
        QCOMPARE(typesInGguf(output).c_str(), types);
        COMPARE_JSON(planned["bytes"], fs::file_size(output));
        COMPARE_JSON(outcome.json()["loaders"], nlohmann::json::array({"llama.cpp"}));
        QCOMPARE(outcome.out.contains("fallback types"), types.startsWith("Q5_0"));
        QCOMPARE(program.entries().size(), 2);
    }

    void refuses_data()
    {
        QTest::addColumn<QString>("options");
        QTest::addColumn<QString>("cause");
        QTest::newRow("a file") << "-o old.gguf" << "add --force";
        QTest::newRow("the input") << "-o ./in.gguf --force" << "is an input";
        QTest::newRow("a link to it") << "-o link.gguf --force" << "is an input";
        QTest::newRow("another kind of file") << "-o notes.txt --layout gguf --force" << "is no GGUF";
        QTest::newRow("a folder") << "-o folder.gguf --force" << "names a folder";
        QTest::newRow("a new folder") << "-o new/ --layout gguf" << "names a folder";
        QTest::newRow("a misleading name") << "-o out.safetensors --layout gguf" << "another kind of weights";
        QTest::newRow("parts") << "-o out.gguf --part 39/40" << "leave out --part";
        QTest::newRow("shards") << "-o out.gguf --shard-size 1GB" << "leave out --shard-size";
        QTest::newRow("a target") << "-o out.gguf --target vllm" << "not for vLLM";
        QTest::newRow("a layout") << "-o out --target llama.cpp --layout fp8" << "does not load the layout";
        QTest::newRow("a scheme") << "-o out.gguf --rule *up*=int8:channel" << "cannot hold int8:channel";
        QTest::newRow("a norm") << "-o out.gguf --rule *norm*=q8_0" << "a vector";
    }

    void refuses()
    {
        QFETCH(QString, options);
        QFETCH(QString, cause);
        Program program;
        writeFile(program / "in.gguf", ggufToQuantize());
        writeFile(program / "old.gguf", "old");
        writeFile(program / "notes.txt", "old");
        fs::create_directory(program / "folder.gguf");
        fs::create_symlink("in.gguf", program / "link.gguf");
        const QStringList before = program.entries();
        const Outcome outcome = program.run("quantize in.gguf --scheme q8_0 " + options);
        QVERIFY(outcome.status > 1);
        VERIFY_CONTAINS(outcome.err.simplified(), cause);
        QCOMPARE(program.entries(), before);
        QCOMPARE(readFile(program / "in.gguf"), ggufToQuantize());
        QCOMPARE(readFile(program / "old.gguf") + readFile(program / "notes.txt"), "oldold");
    }

    void replacesALinkAndKeepsPrivateModes()
    {
        Program program;
        program.setPrelude("umask 022");
        writeFile(program / "in.gguf", ggufToQuantize());
        writeFile(program / "blob", "old");
        fs::permissions(program / "blob", fs::perms(0640));
        fs::create_symlink("blob", program / "out.gguf");
        QCOMPARE(program.run(QString(command) + " --force").status, 0);
        QCOMPARE(readFile(program / "blob"), "old");
        QCOMPARE(fs::symlink_status(program / "out.gguf").permissions(), fs::perms(0640));

        fs::permissions(program / "in.gguf", fs::perms(0400));
        const Outcome outcome = program.run("quantize in.gguf --scheme q8_0 -o \"new/my model.gguf\"");
        QCOMPARE(fs::status(program / "new/my model.gguf").permissions(), fs::perms(0600));
        VERIFY_CONTAINS(outcome.out.simplified(), "llama-cli -m 'new/my model.gguf'");
    }

    void resumesAfterEveryChange_data()
    {
        QTest::addColumn<int>("signal");
        QTest::newRow("killed") << SIGKILL;
        QTest::newRow("Ctrl+C") << SIGINT;
    }

    void resumesAfterEveryChange()
    {
        QFETCH(int, signal);
        const QString line = QString(command) + " --force";
        Program reference;
        writeFile(reference / "in.gguf", ggufToQuantize());
        const nlohmann::json report = reference.run(line).json();
        const std::string whole = readFile(reference / "out.gguf");

        std::set<int> resumedCounts;
        for (int change = 1;; ++change) {
            Program program;
            writeFile(program / "in.gguf", ggufToQuantize());
            writeFile(program / "out.gguf", "old");
            signalAtChange(program, signal, change);
            const Outcome stopped = program.run(line);
            if (stopped.status == 0)
                break;
            QCOMPARE(stopped.status, 128 + signal);
            if (readFile(program / "out.gguf") == whole)
                continue;
            QCOMPARE(readFile(program / "out.gguf"), "old");

            signalAtChange(program, 0, 0);
            const nlohmann::json resumed = program.run(line).json();
            const int finished = resumed.value("resumed_tensors", 0);
            if (signal == SIGINT && finished > 0)
                VERIFY_CONTAINS(stopped.err, QString("%1 of 4 tensors").arg(finished));
            COMPARE_JSON(resumed["tensors"], report["tensors"]);
            QVERIFY(readFile(program / "out.gguf") == whole);
            QCOMPARE(program.entries().join(' '), "in.gguf out.gguf");
            resumedCounts.insert(finished);
        }
        QVERIFY(std::ranges::includes(resumedCounts, std::set{0, 1, 2, 3}));
    }

    void resumesOnlyWhatIsStillThere_data()
    {
        QTest::addColumn<int>("bytesLeft");
        QTest::addColumn<QString>("options");
        QTest::addColumn<int>("resumed");
        QTest::newRow("all") << 0 << "" << 2;
        QTest::newRow("a part") << 1600 << "" << 1;
        QTest::newRow("nothing") << 10 << "" << 0;
        QTest::newRow("other options") << 0 << " --rule *up*=q4_0" << 0;
    }

    void resumesOnlyWhatIsStillThere()
    {
        QFETCH(int, bytesLeft);
        QFETCH(QString, options);
        QFETCH(int, resumed);
        Program program;
        writeFile(program / "in.gguf", ggufToQuantize());
        program.setPrelude("ulimit -f 5"); // In blocks of 512 bytes.
        VERIFY_CONTAINS(program.run(command).err, "File too large. 2 of 4 tensors (");
        QCOMPARE(program.entries().join(' '), "in.gguf out.gguf.quantloupe-partial");
        for (const auto& entry : fs::recursive_directory_iterator(program / "out.gguf.quantloupe-partial")) {
            if (bytesLeft > 0 && entry.path().extension() == ".data")
                fs::resize_file(entry, bytesLeft);
        }
        program.setPrelude(":");
        QCOMPARE(program.run(command + options).json().value("resumed_tensors", 0), resumed);
        const std::string bytes = readFile(program / "out.gguf");
        QCOMPARE(program.run(command + options + " --force").status, 0);
        QVERIFY(readFile(program / "out.gguf") == bytes);
    }

    void convertsAsTheTestsOwnWriterDoes()
    {
        Program program;
        convertibleLlama().save(program / "m");
        const auto expected = convertibleLlama().saveGguf(program / "expected.gguf");
        QCOMPARE(program.run("quantize m --scheme keep -o out.gguf").err, "");
        const auto written = Checkpoint::open((program / "out.gguf").string());
        const auto bytesOfTensor = [](const Tensor* tensor) {
            return tensor->plain()->source->readText(tensor->plain()->offset, tensor->plain()->bytes());
        };
        QCOMPARE(written->tensors.size(), expected->tensors.size());
        for (const auto& tensor : expected->tensors) {
            const Tensor* ours = written->find(tensor->info().name);
            QVERIFY2(ours != nullptr && bytesOfTensor(ours) == bytesOfTensor(tensor.get()),
                     tensor->info().name.c_str());
        }
        QCOMPARE(written->metadata.at("tokenizer.ggml.eos_token_id"), "5");
        QCOMPARE(program.run("check out.gguf --fail-on warning").status, 0);

        const Outcome plain = program.run("dequantize out.gguf -o plain");
        VERIFY_CONTAINS(plain.out.simplified(), "transformers will not load");
        VERIFY_CONTAINS(plain.out.simplified(), "rows of Q and K");
    }

    void leavesOutAnUndeclaredBiasOnlyIfItIsZero()
    {
        for (const float value : {0.0F, 1.0F}) {
            SmallLlama llama = convertibleLlama();
            llama.otherArrays = {
                floatTensor("model.layers.0.self_attn.o_proj.bias", {64}, std::vector(64, value))};
            Program program;
            llama.save(program / "m");
            const Outcome outcome = program.run("quantize m --scheme q8_0 -o out.gguf");
            VERIFY_CONTAINS((outcome.out + outcome.err).simplified(),
                            value == 0 ? "and left out (1)" : "no place for");
        }
    }

    void refusesWhatItCannotConvert_data()
    {
        QTest::addColumn<QString>("change"); // A JSON patch of the config and the other files.
        QTest::addColumn<QString>("cause");
        const auto add = [](const char* change, const char* cause) {
            QTest::newRow(cause) << change << cause;
        };
        add(R"({"config": {"model_type": "gemma2"}})", "convert_hf_to_gguf.py m --outtype");
        add(R"({"config": {"hidden_act": "gelu_new"}})", "activation function");
        add(R"({"config": {"rope_scaling": {"type": "yarn", "factor": 2, "beta_slow": 99, "beta_fast": 200}}})",
            "YaRN");
        add(R"({"config": {"num_hidden_layers": 1}})", "no place for model.layers.1.");
        add(R"({"config": {"model_type": "qwen3", "head_dim": 8}})",
            "no tensor for layers.0.self_attn.q_norm");
        add(R"({"config": {"intermediate_size": 64}})", "its config calls for");
        add(R"({"tokenizer.json": null})", "no tokenizer.json");
        add(R"({"tokenizer.json": {"normalizer": {"type": "Lowercase"}}})", "Lowercase");
        add(R"({"tokenizer.json": {"pre_tokenizer": {"use_regex": false}}})", "splits words");
        add(R"({"tokenizer.json": {"model": {"vocab": {"d": 9}}}})", "beyond the 6 rows");
        add(R"({"tokenizer.json": {"model": {"merges": ["b c"]}}})", "needs a token that it lacks");
    }

    void refusesWhatItCannotConvert()
    {
        QFETCH(QString, change);
        QFETCH(QString, cause);
        SmallLlama llama = convertibleLlama();
        nlohmann::json files = llama.files;
        files["config"] = llama.config;
        files.merge_patch(nlohmann::json::parse(change.toStdString()));
        llama.config = files["config"];
        files.erase("config");
        llama.files = files;
        Program program;
        llama.save(program / "m");
        VERIFY_CONTAINS(program.run("quantize m --scheme q8_0 -o out.gguf").err.simplified(), cause);
        QCOMPARE(program.entries(), QStringList{"m"});
    }
};

QUANTLOUPE_SUITE(GgufOutputTest)

} // namespace quantloupe::test

#include "gguf_output_test.moc"
