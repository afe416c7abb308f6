// tests/interop/test_tokenizers.py holds the ids against other libraries'.

#include "core/tokens/json_tokenizer.h"
#include "tests/core/tokens/tiny_tokenizer.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

namespace {

using TokenIds = std::vector<TokenId>;

std::shared_ptr<const Tokenizer> patchedTokenizer(const std::string& patch)
{
    Config document = test::letterTokenizer();
    document.merge_patch(Config::parse(patch));
    return openJsonTokenizer(document.dump(), "tokenizer.json");
}

QString refusalOfPatch(const std::string& patch)
{
    return test::refusal(Error::Kind::Input, [&] { patchedTokenizer(patch)->encode("abc"); });
}

std::string splitPatch(const std::string& pattern)
{
    return R"({"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": )" +
           Config(pattern).dump() + "}}}";
}

std::string tokenizerText(const std::string& key, const std::string& text)
{
    return test::ggufPair("tokenizer.ggml." + key, 8, test::ggufString(text));
}

std::string tokenizerList(const std::string& key, const std::vector<std::string>& texts)
{
    std::string items;
    for (const std::string& text : texts)
        items += test::ggufString(text);
    return test::ggufArray("tokenizer.ggml." + key, 8, texts.size(), items);
}

std::shared_ptr<const Checkpoint> ggufWithKeys(const fs::path& path, const std::vector<std::string>& keys)
{
    test::writeFile(path, test::ggufBytes(keys, {{"weight", {2}, 0, std::string(8, '\0')}}));
    return Checkpoint::open(path.string());
}

} // namespace

class TokenizersTest : public QObject {
    Q_OBJECT

private slots:
    void mergesTheLowestRankFirst()
    {
        for (const std::string merges :
             {R"(["b c", "a b", "a a"])", R"([["b", "c"], ["a", "b"], ["a", "a"]])"}) {
            const auto tokenizer = patchedTokenizer(
                R"({"model": {"vocab": {"ab": 29, "bc": 30, "aa": 31}, "merges": )" + merges + "}}");
            QCOMPARE(tokenizer->encode("abc<s>abzaaa"), (TokenIds{0, 30, 28, 29, 25, 31, 0}));
        }
    }

    void showsAnyIdAsText()
    {
        const auto tokenizer =
            patchedTokenizer(R"({"model": {"vocab": {"<0xC3>": 29, "<0xA9>": 30, "▁a": 31}}})");
        QCOMPARE(tokenizer->decode(TokenIds{31, 29, 30, 28}), " aé<s>");
        QCOMPARE(tokenizer->decode(TokenIds{29, 1234, -1}), "\uFFFD<1234><-1>");
    }

    void namesWhatIsNotImplemented()
    {
        const std::map<std::string, const char*> patches{
            {R"({"model": {"type": "Unigram", "vocab": [["a", -1.5]], "merges": null}})", "\"Unigram\""},
            {R"({"model": {"dropout": 0.1}})", "\"dropout\""},
            {R"({"model": {"end_of_word_suffix": "</w>"}})", "\"end_of_word_suffix\""},
            {R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}]}})", "\"NFKC\""},
            {R"({"normalizer": {"type": "Replace", "pattern": {"Regex": " +"}}})", "\"Replace\""},
            {R"({"pre_tokenizer": {"type": "Whitespace"}})", "\"Whitespace\""},
            {R"({"post_processor": {"type": "BertProcessing"}})", "\"BertProcessing\""}};
        for (const auto& [patch, name] : patches)
            VERIFY_CONTAINS(refusalOfPatch(patch), name);
        QCOMPARE(refusalOfPatch(R"({"model": {"dropout": 0.0, "end_of_word_suffix": ""}})"), "(no error)");
    }

    void refusesPatternsThatTheTwoLibrariesReadDifferently()
    {
        for (const char* pattern :
             {R"(\h)", R"(\w+)", "a{1,3}+", "a{,2}", "[a[b]]", "[a&&b]", "a$", "(?m:.)", R"(\p{Han})"})
            VERIFY_CONTAINS(refusalOfPatch(splitPatch(pattern)), "is not supported");
        VERIFY_CONTAINS(refusalOfPatch(splitPatch("(a")), "cannot run");
        VERIFY_CONTAINS(refusalOfPatch(splitPatch("z*")), "matches an empty text");
    }

    void refusesDamage()
    {
        const std::map<std::string, const char*> patches{
            {R"({"model": null})", "no BPE vocabulary"},
            {R"({"model": {"vocab": {"a": -1}}})", "\"a\" has no id"},
            {R"({"model": {"vocab": {"a": 4000000000}}})", "past the limit of 2,000,000 tokens"},
            {R"({"model": {"merges": ["a b"]}})", "needs a token that it lacks"},
            {R"({"model": {"merges": ["a b c"]}})", "no pair"},
            {R"({"model": {"merges": [["a"], ["b"]]}})", "no pair"},
            {R"({"model": {"fuse_unk": "yes"}})", "\"fuse_unk\""},
            {R"({"added_tokens": [7]})", "\"content\""},
            {R"({"normalizer": {"type": "Replace", "pattern": {"String": ""}}})", "\"pattern\""},
            {R"({"post_processor": {"type": "TemplateProcessing", "single": [{}]}})", "\"special_tokens\""}};
        for (const auto& [patch, cause] : patches)
            VERIFY_CONTAINS(refusalOfPatch(patch), cause);
    }

    void refusesGgufTokenizersByName()
    {
        const auto refusalOf = [](const std::string& model, const std::string& pre) {
            const test::Scratch scratch;
            const auto checkpoint = ggufWithKeys(
                scratch / "a.gguf", {tokenizerText("model", model), tokenizerText("pre", pre),
                                     tokenizerList("tokens", {"a", "aa"}), tokenizerList("merges", {"a a"})});
            return test::refusal(Error::Kind::Input, [&] { Tokenizer::open(*checkpoint); });
        };
        QCOMPARE(refusalOf("gpt2", "smollm"), "(no error)");
        VERIFY_CONTAINS(refusalOf("gpt2", "bloom"), "tokenizer.ggml.pre \"bloom\"");
        VERIFY_CONTAINS(refusalOf("gpt2", ""), "has no tokenizer.ggml.pre");
        VERIFY_CONTAINS(refusalOf("gpt2", "llama-bpe"), "bos_token_id names none");
        VERIFY_CONTAINS(refusalOf("t5", ""), "tokenizer.ggml.model \"t5\"");
        VERIFY_CONTAINS(refusalOf("llama", ""), "lacks a score");
    }

    void aLoneFileTakesTheTokenizerWithTheConfig()
    {
        const test::Scratch scratch;
        test::modelWithTokenizer(scratch.path(), test::letterTokenizer());
        const std::string file = (scratch / "model.safetensors").string();
        test::writeFile(scratch / "config.json",
                        R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"]})");
        QCOMPARE(Tokenizer::open(*Checkpoint::open(file))->encode("cab"), (TokenIds{2, 0, 1}));
    }

    void comparesVocabularies()
    {
        const test::Scratch scratch;
        Config document = Config::parse(R"({"model": {"vocab": {"a": 0, "b": 1, "▁▁": 2, "c": 3}}})");
        const auto original = test::modelWithTokenizer(scratch / "original", document);
        const auto refusalOf = [&](const std::shared_ptr<const Checkpoint>& copy) {
            return test::refusal(Error::Kind::Input, [&] { requireSameVocabulary(*original, *copy); });
        };
        QCOMPARE(refusalOf(original), "(no error)");
        QCOMPARE(refusalOf(test::modelWithTokenizer(scratch / "none", nullptr)), "(no error)");
        document["model"]["vocab"]["d"] = 4;
        QCOMPARE(refusalOf(test::modelWithTokenizer(scratch / "more", document)), "(no error)");
        std::swap(document["model"]["vocab"]["a"], document["model"]["vocab"]["b"]);
        VERIFY_CONTAINS(refusalOf(test::modelWithTokenizer(scratch / "swapped", document)),
                        "Token 0 is \"a\" in the first and \"b\" in the second");

        const std::string types =
            test::ggufArray("tokenizer.ggml.token_type", 5, 5, test::ggufNumbers(1, 1, 4, 5, 5));
        QCOMPARE(
            refusalOf(ggufWithKeys(scratch / "a.gguf",
                                   {tokenizerList("tokens", {"a", "b", "  ", "[PAD3]", "[PAD4]"}), types})),
            "(no error)");
        VERIFY_CONTAINS(refusalOf(ggufWithKeys(scratch / "b.gguf", {tokenizerList("tokens", {"a", "x"})})),
                        "Token 1");
    }
};

QUANTLOUPE_SUITE(TokenizersTest)
#include "tokenizers_test.moc"
