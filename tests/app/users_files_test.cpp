// What `quantize` and `dequantize` take from the input's folder, and what --force does to the output's.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

using TextFiles = std::map<std::string, std::string>;

/// Of the right form, and in two halves so that no scanner takes it for a real one.
std::string madeUpToken()
{
    return std::string("hf_") + "aBcDeFgHiJkLmNoPqRsTuVwXyZaBcDeFgH";
}

void writeTextFiles(const fs::path& folder, const TextFiles& files)
{
    for (const auto& [name, text] : files)
        writeFile(folder / name, text);
}

void writeModelWith(const fs::path& folder, const TextFiles& files)
{
    writeFile(folder / "model.safetensors",
              safetensorsBytes({floatTensor("layers.0.down_proj.weight", {4, 128}, gaussian(512, 1)),
                                floatTensor("layers.1.down_proj.weight", {4, 128}, gaussian(512, 2))}));
    writeTextFiles(folder, files);
}

TextFiles textFilesUnder(const fs::path& folder)
{
    TextFiles files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file())
            files[entry.path().lexically_relative(folder)] = readFile(entry.path());
    }
    return files;
}

QString namesUnder(const fs::path& folder)
{
    QStringList names;
    for (const auto& file : textFilesUnder(folder))
        names << file.first.c_str();
    return names.join(' ');
}

QString leftOutText(const Outcome& outcome)
{
    QStringList entries;
    const nlohmann::json document = outcome.json();
    for (const nlohmann::json& file : document.value("left_out", nlohmann::json::array()))
        entries << (file["name"].get<std::string>() + ':' + file["reason"].get<std::string>()).c_str();
    return entries.join(' ');
}

QString modeOf(const fs::path& path)
{
    return QString::number(static_cast<int>(fs::status(path).permissions()), 8);
}

} // namespace

class UsersFilesTest : public QObject {
    Q_OBJECT

    /// The command of the current row of global data.
    static Outcome write(Program& program, const QString& words)
    {
        QFETCH_GLOBAL(QString, start);
        return program.run(start + " --device cpu " + words);
    }

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<QString>("start");
        QTest::newRow("dequantize") << "dequantize";
        QTest::newRow("quantize") << "quantize --scheme int8:channel";
    }

    void secretsAndTrainingDataAreLeftOutAndListed()
    {
        Program program;
        writeModelWith(program / "m",
                       {{"config.json", R"({"a": "train.jsonl", "validation_file": "notes.txt"})"},
                        {"tokenizer.json", "{}"},
                        {"LICENSE.txt", "MIT"},
                        {"README.md", "![a](assets/a.png) token=hf_" + std::string(34, 'x')},
                        {"assets/a.png", ""},
                        {"assets/b.png", ""},
                        {"hf_token.txt", "x"},
                        {"train.jsonl", "{}"},
                        {"wandb/config.json", "{}"},
                        {"checkpoint-5/tokenizer.json", "{}"},
                        {"notes.txt", "mine"},
                        {"upload.py", ""},
                        {"hub_processor_config.json", madeUpToken()},
                        {"key_processor_config.json", "-----BEGIN PRIVATE KEY-----\r\nAAAA\r\n"},
                        {".env", "A=1"}});
        writeFile(program / "home/id_rsa", "key");
        fs::create_symlink(program / "home/id_rsa", program / "m/NOTICE");
        const Outcome outcome = write(program, "m -o out --json");
        QCOMPARE(namesUnder(program / "out"),
                 "LICENSE.txt README.md assets/a.png config.json model.safetensors tokenizer.json");
        QCOMPARE(
            leftOutText(outcome),
            ".env:hidden NOTICE:private assets/b.png:not-needed checkpoint-5/:private hf_token.txt:private "
            "notes.txt:not-needed train.jsonl:private upload.py:not-needed wandb/:private "
            "hub_processor_config.json:private key_processor_config.json:private");
        const QString summary = write(program, "m -o again --dry-run").out;
        for (const char* name : {"hf_token.txt", "wandb/", "notes.txt", ".env"})
            VERIFY_CONTAINS(summary, name);
    }

    void aTokenInAFileThatLoadersNeedStopsTheJob()
    {
        for (const char* name : {"tokenizer_config.json", "config.json"}) {
            Program program;
            writeModelWith(program / "m", {{"config.json", "{}"}});
            writeFile(program / "m" / name, nlohmann::json{{"use_auth_token", madeUpToken()}}.dump());
            const Outcome outcome = write(program, "m -o out");
            QCOMPARE(outcome.status, 3);
            VERIFY_CONTAINS(outcome.err, QString("m/%1 holds an access token").arg(name));
            QCOMPARE(program.entries(), QStringList{"m"});
        }
    }

    void remoteCodeAndModulesAreCopiedAtAnyDepth()
    {
        Program program;
        const TextFiles needed{
            {"net.py", "from . import (\n    helper,\n)\nfrom .ops.cuda.attention import A\n"},
            {"helper.py", "FILTERS = 'mel_filters.npz'"},
            {"mel_filters.npz", "numbers"},
            {"ops/__init__.py", ""},
            {"ops/cuda/attention.py", "SOURCE = 'kernel.cu'"},
            {"ops/cuda/kernel.cu", ""},
            {"modules.json", R"([{"path": "1_Pooling"}, {"path": "head"}])"},
            {"1_Pooling/config.json", "{}"},
            {"head/config.json", "{}"},
            {"head/model.safetensors", "dense"},
            {"additional_chat_templates/tools.jinja", "{{ tools }}"}};
        writeModelWith(program / "m", needed);
        writeTextFiles(program / "m", {{"config.json", R"({"auto_map": {"AutoModel": "net.Net"}})"},
                                       {"train.py", ""},
                                       {"ops/__pycache__/a.pyc", ""},
                                       {"wandb/run/code/main.py", ""},
                                       {"onnx/model.onnx", ""},
                                       {"pytorch_model.bin", ""}});
        fs::create_directory_symlink("..", program / "m/ops/cuda/ops");
        QCOMPARE(leftOutText(write(program, "m -o out --json")),
                 "onnx/:other-weights ops/__pycache__/:not-needed ops/cuda/ops/:not-needed "
                 "pytorch_model.bin:other-weights train.py:private wandb/:private");
        TextFiles copied = textFilesUnder(program / "out");
        QCOMPARE(copied.erase("config.json") + copied.erase("model.safetensors"), 2U);
        QVERIFY2(copied == needed, qPrintable(namesUnder(program / "out")));
    }

    void sizeAndAMissingConfigAreNoObstacle()
    {
        Program program;
        writeModelWith(program / "m", {{"tokenizer.json", ""}, {"params.json", "{}"}, {"holiday.jpg", ""}});
        fs::resize_file(program / "m/tokenizer.json", 300'000'000);
        const nlohmann::json files = write(program, "m -o out --dry-run --json").json()["files"];
        COMPARE_JSON(files.at(1)["name"], "params.json");
        COMPARE_JSON(files.at(2), (nlohmann::json{{"name", "tokenizer.json"}, {"bytes", 300'000'000}}));
    }

    void modesAreNeverWidened()
    {
        Program program;
        writeModelWith(program / "m", {{"config.json", R"({"a": 1})"},
                                       {"tokenizer.json", "{}"},
                                       {"vocab.txt", ""},
                                       {"merges.txt", ""},
                                       {"1_Pooling/config.json", "{}"}});
        for (const auto& [name, mode] : std::map<std::string, int>{{"model.safetensors", 0640},
                                                                   {"config.json", 0600},
                                                                   {"tokenizer.json", 0600},
                                                                   {"vocab.txt", 0777},
                                                                   {"merges.txt", 0644},
                                                                   {"1_Pooling", 0700}})
            fs::permissions(program / "m" / name, static_cast<fs::perms>(mode));
        program.setPrelude("umask 022");
        QCOMPARE(write(program, "m -o out").status, 0);
        QCOMPARE(modeOf(program / "out/model.safetensors"), "640");
        for (const char* name : {"config.json", "tokenizer.json", "1_Pooling/config.json"})
            QCOMPARE(modeOf(program / "out" / name), "600");
        QCOMPARE(modeOf(program / "out/vocab.txt"), "644");

        fs::permissions(program / "out/merges.txt", fs::perms::owner_read | fs::perms::owner_write);
        QCOMPARE(write(program, "m -o out --force").status, 0);
        QCOMPARE(modeOf(program / "out/merges.txt"), "600");
    }

    void forceLeavesWhatAFreshRunWould()
    {
        Program program;
        writeModelWith(program / "a", {{"config.json", R"({"auto_map": {"AutoModel": "modeling_a.A"}})"},
                                       {"modeling_a.py", "a"},
                                       {"chat_template.jinja", "a"},
                                       {"generation_config.json", "{}"},
                                       {"1_Pooling/config.json", "{}"},
                                       {"tokenizer.json", "a"},
                                       {"LICENSE", "a"},
                                       {"README.md", "a"}});
        writeModelWith(program / "b",
                       {{"config.json", R"({"b": 1})"}, {"tokenizer.json", "b"}, {"README.md", "b"}});
        QCOMPARE(write(program, "a -o out --shard-size 100").status, 0);
        QCOMPARE(write(program, "b -o out --force").status, 0);
        QCOMPARE(write(program, "b -o fresh").status, 0);
        QCOMPARE(namesUnder(program / "out"), namesUnder(program / "fresh"));
        QVERIFY(textFilesUnder(program / "out") == textFilesUnder(program / "fresh"));
        QVERIFY(!fs::exists(program / "out/1_Pooling"));
        QCOMPARE(program.entries(), (QStringList{"a", "b", "fresh", "out"}));
    }

    void forceLosesNothingOfTheUsers()
    {
        Program program;
        writeModelWith(program / "m", {{"config.json", R"({"a": 1})"},
                                       {"tokenizer.json", "tokens"},
                                       {"README.md", "card"},
                                       {"LICENSE", "terms"}});
        QCOMPARE(write(program, "m -o out").status, 0);
        TextFiles expected = textFilesUnder(program / "out");
        const TextFiles own{{"README.md", "CARD"},
                            {"LICENSE", "my terms"},
                            {"model-00001-of-00002.fp16.safetensors", "half"},
                            {"tensors.safetensors", "mine"},
                            {"convert.py", "mine"},
                            {"results/config.json", "mine"}};
        const TextFiles loaded{{"config.json", R"({"a": 2})"},
                               {"chat_template.jinja", "mine"},
                               {"generation_config.json", "{}"},
                               {"quantize_config.json", "{}"},
                               {"pytorch_model.bin", "older weights"}};
        writeTextFiles(program / "out", own);
        writeTextFiles(program / "out", loaded);
        const TextFiles before = textFilesUnder(program / ".");
        VERIFY_CONTAINS(write(program, "m -o out --force --dry-run").out.simplified(), "would be moved to");
        QVERIFY(textFilesUnder(program / ".") == before);

        const Outcome outcome = write(program, "m -o out/ --force --json");
        for (const auto& [name, text] : own)
            expected[name] = text;
        QVERIFY2(textFilesUnder(program / "out") == expected, qPrintable(namesUnder(program / "out")));
        QVERIFY(textFilesUnder(program / "out.replaced") == loaded);
        QCOMPARE(leftOutText(outcome), "LICENSE:output-has-own README.md:output-has-own");
        COMPARE_JSON(outcome.json()["set_aside"].size(), loaded.size());
        COMPARE_JSON(outcome.json()["set_aside"][0], "out.replaced/config.json");

        writeFile(program / "out/tokenizer.json", "TOKENS");
        QCOMPARE(write(program, "m -o out --force").status, 0);
        QVERIFY(textFilesUnder(program / "out.replaced") == loaded);
        QCOMPARE(readFile(program / "out.replaced-2/tokenizer.json"), "TOKENS");
    }

    void forceRemovesTheShardsThatTheOldIndexNames()
    {
        Program program;
        writeModelWith(program / "m", {});
        writeTextFiles(program / "out",
                       {{"model.safetensors.index.json", R"({"weight_map": {"a": "part-a.safetensors"}})"},
                        {"part-a.safetensors", "old"},
                        {"mine.safetensors", "mine"}});
        QCOMPARE(write(program, "m -o out --force").status, 0);
        QVERIFY(!fs::exists(program / "out/part-a.safetensors"));
        QVERIFY(!fs::exists(program / "out/model.safetensors.index.json"));
        QCOMPARE(readFile(program / "out/mine.safetensors"), "mine");
    }

    void forceWritesThroughNoLink()
    {
        Program program;
        writeModelWith(program / "m", {{"config.json", R"({"a": 1})"},
                                       {"tokenizer.json", "new"},
                                       {"vocab.txt", "new"},
                                       {"1_Pooling/config.json", "new"}});
        const TextFiles elsewhere{{"pooling/config.json", "mine"},
                                  {"tokenizer.json", "mine"},
                                  {"vocab.txt", "mine"},
                                  {"weights", "mine"}};
        writeTextFiles(program / "elsewhere", elsewhere);
        fs::create_directory(program / "out");
        fs::create_directory_symlink("../elsewhere/pooling", program / "out/1_Pooling");
        fs::create_symlink("../elsewhere/tokenizer.json", program / "out/tokenizer.json");
        fs::create_symlink("../elsewhere/weights", program / "out/model.safetensors");
        fs::create_hard_link(program / "elsewhere/vocab.txt", program / "out/vocab.txt");
        QCOMPARE(write(program, "m -o out --force").status, 0);
        QVERIFY(textFilesUnder(program / "elsewhere") == elsewhere);
        for (const char* name : {"tokenizer.json", "vocab.txt", "1_Pooling/config.json"})
            QCOMPARE(readFile(program / "out" / name), "new");
        QCOMPARE(readFile(program / "out.replaced/1_Pooling/config.json"), "mine");
    }

    void forceSparesAModuleOfAnInputWithoutAConfig()
    {
        Program program;
        writeModelWith(program / "m",
                       {{"2_Dense/config.json", "{}"}, {"2_Dense/model.safetensors", "dense"}});
        const TextFiles before = textFilesUnder(program / ".");
        VERIFY_CONTAINS(write(program, "m -o m/2_Dense --force").err, "is an input");
        QVERIFY(textFilesUnder(program / ".") == before);
    }

    void forceSparesAFileThatTheInputLinksTo()
    {
        Program program;
        writeModelWith(program / "m", {{"config.json", "{}"}});
        writeModelWith(program / "out", {{"chat.txt", ""}, {"vocab.txt", "shared"}});
        fs::create_symlink("../out/vocab.txt", program / "m/merges.txt");
        const TextFiles before = textFilesUnder(program / ".");
        const Outcome outcome = write(program, "m -o out --force");
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err, "out/vocab.txt is an input");
        QVERIFY(textFilesUnder(program / ".") == before);
    }
};

QUANTLOUPE_SUITE(UsersFilesTest)

} // namespace quantloupe::test

#include "users_files_test.moc"
