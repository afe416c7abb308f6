#include "core/compare/companions.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

using CompanionFiles = std::map<std::string, std::string>;

/// As transformers 4 saves a model.
CompanionFiles olderCompanions()
{
    return {{"config.json", "{\"model_type\": \"llama\", \"rope_theta\": 10000, \"rope_scaling\": null, "
                            "\"torch_dtype\": \"bfloat16\", \"num_experts\": 8, \"hidden_act\": \"silu\"}"},
            {"generation_config.json", "{\"eos_token_id\": [2, 3], \"top_k\": 50}"},
            {"tokenizer.json", "{\"added_tokens\": [{\"id\": 2, \"content\": \"</s>\"}], "
                               "\"model\": {\"vocab\": {\"a\": 0, \"b\": 1}, \"merges\": [\"a b\"]}}"},
            {"vocab.json", "{\"a\": 0, \"b\": 1}"},
            {"special_tokens_map.json", "{\"eos_token\": {\"content\": \"</s>\"}}"},
            {"tokenizer_config.json", "{\"chat_template\": \"one\\ntwo\"}"}};
}

/// The same model, quantized and saved by transformers 5.
CompanionFiles newerCompanions()
{
    return {{"config.json",
             "{\"model_type\": \"llama\", \"dtype\": \"float16\", \"head_dim\": 64, "
             "\"rope_parameters\": {\"rope_theta\": 10000.0, \"rope_type\": \"default\"}, "
             "\"num_local_experts\": 8, \"hidden_act\": \"silu\", \"quantization_config\": {}}"},
            {"generation_config.json", "{\"eos_token_id\": [2, 3], \"transformers_version\": \"5.0\"}"},
            {"tokenizer.json", "{\"added_tokens\": [{\"content\": \"</s>\", \"id\": 2}], "
                               "\"model\": {\"vocab\": {\"b\": 1, \"a\": 0}, \"merges\": [[\"a\", \"b\"]]}}"},
            {"tokenizer_config.json", "{\"eos_token\": \"</s>\", \"backend\": \"tokenizers\"}"},
            {"chat_template.jinja", "one\r\ntwo\r\n"}};
}

std::shared_ptr<const Checkpoint> openWithCompanions(const fs::path& folder, const CompanionFiles& files)
{
    writeFile(folder / "model.safetensors", safetensorsBytes({floatTensor("a", {1}, {1})}));
    for (const auto& [name, text] : files)
        writeFile(folder / name, text);
    return Checkpoint::open(folder.string());
}

QString companionWarnings(const Checkpoint& original, const Checkpoint& other)
{
    QStringList lines;
    for (const Finding& finding : compareCompanions(original, other)) {
        if (finding.severity == Severity::Warning)
            lines << QString::fromStdString(std::string(spellingOf(finding.code)) + ": " + finding.message);
    }
    return lines.join('\n');
}

class CompanionsTest : public QObject {
    Q_OBJECT

private slots:
    void savingAgainChangesNothing()
    {
        const Scratch scratch;
        const auto older = openWithCompanions(scratch / "older", olderCompanions());
        QVERIFY(compareCompanions(*older, *openWithCompanions(scratch / "newer", newerCompanions())).empty());
    }

    void namesEachChange_data()
    {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QString>("from"); // Empty to remove the file.
        QTest::addColumn<QString>("to");
        QTest::addColumn<QString>("warning");
        const auto row = [](const char* file, const char* from, const char* to, const char* warning) {
            QTest::newRow(warning) << file << from << to << warning;
        };
        row("config.json", "10000.0", "500",
            "config-changed: In config.json, rope_theta is 10000 in the original and 500");
        row("config.json", "default", "yarn", "rope_scaling.rope_type is absent in the original");
        row("config.json", "hidden_act", "other", "hidden_act is \"silu\" in the original and absent");
        row("config.json", "", "", "config-changed: The original has a config.json");
        row("generation_config.json", "[2, 3]", "2", "eos_token_id is [2,3] in the original and 2");
        row("generation_config.json", "", "", "eos_token_id is [2,3] in the original and absent");
        row("tokenizer.json", "\"b\": 1", "\"c\": 1",
            "tokenizer-changed: tokenizer.json differs in 1 token: token 1");
        row("tokenizer.json", "[\"a\", \"b\"]", "[\"b\", \"a\"]", "other merges");
        row("tokenizer.json", "]]}}", "", "tokenizer.json is not valid JSON");
        row("tokenizer.json", "", "",
            "tokenizer-changed: The original has a tokenizer, and the copy has none");
        row("tokenizer_config.json", "</s>", "a", "eos_token is \"</s>\" in the original and \"a\"");
        row("chat_template.jinja", "two", "too",
            "chat-template-changed: The chat template differs from line 2");
        row("chat_template.jinja", "", "", "The original has a chat template, and the copy has none");
    }

    void namesEachChange()
    {
        QFETCH(const QString, file);
        QFETCH(const QString, from);
        QFETCH(const QString, to);
        QFETCH(const QString, warning);
        CompanionFiles files = newerCompanions();
        std::string& text = files.at(file.toStdString());
        text = QString::fromStdString(text).replace(from, to).toStdString();
        if (from.isEmpty())
            files.erase(file.toStdString());
        const Scratch scratch;
        const QString found = companionWarnings(*openWithCompanions(scratch / "older", olderCompanions()),
                                                *openWithCompanions(scratch / "newer", files));
        VERIFY_CONTAINS(found, warning);
        QVERIFY2(!found.contains('\n'), qPrintable(found));
    }

    void comfyUiNeedsNoConfig()
    {
        const Scratch scratch;
        const auto original = openWithCompanions(scratch / "older", olderCompanions());
        const std::string marker = R"({"format": "float8_e4m3fn"})";
        CompanionFiles files = olderCompanions();
        files.erase("config.json");
        files["model.safetensors"] =
            safetensorsBytes({{"m.weight", "F8_E4M3", {2, 2}, "8888"},
                              floatTensor("m.weight_scale", {}, {1}),
                              {"m.comfy_quant", "U8", {std::ssize(marker)}, marker}});
        QCOMPARE(companionWarnings(*original, *openWithCompanions(scratch / "comfy", files)), "");
    }

    void readsGgufMetadata()
    {
        const Scratch scratch;
        const auto original = openWithCompanions(scratch / "older", olderCompanions());
        const auto gguf = [&](const std::string& chat, float base) {
            writeFile(scratch / "a.gguf",
                      ggufBytes({ggufPair("general.architecture", 8, ggufString("llama")),
                                 ggufPair("llama.rope.freq_base", 6, ggufNumbers(base)),
                                 ggufArray("tokenizer.ggml.tokens", 8, 1, ggufString("a")),
                                 ggufPair("tokenizer.chat_template", 8, ggufString(chat))},
                                {{"a", {1}, 0, ggufNumbers(1.0F)}}));
            return Checkpoint::open((scratch / "a.gguf").string());
        };
        const auto sound = gguf("one\ntwo", 10000);
        QCOMPARE(companionWarnings(*original, *sound), "");
        VERIFY_CONTAINS(companionWarnings(*original, *gguf("one", 10000)), "chat-template-changed");
        VERIFY_CONTAINS(companionWarnings(*original, *gguf("one\ntwo", 500)), "rope_theta is 10000");
        VERIFY_CONTAINS(companionWarnings(*sound, *gguf("one\ntwo", 500)), "llama.rope.freq_base is 10000");
    }
};

} // namespace

QUANTLOUPE_SUITE(CompanionsTest)

} // namespace quantloupe::test

#include "companions_test.moc"
