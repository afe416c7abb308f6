#include "core/tokens/token_windows.h"

#include "core/tokens/token_files.h"
#include "tests/core/tokens/tiny_tokenizer.h"
#include "tests/support/suite.h"

#include <QTest>
#include <fmt/core.h>

using namespace quantloupe;

namespace {

/// A model whose tokens are letters, and the options to give it.
struct LetterReader {
    explicit LetterReader(const Config& tokenizer = test::letterTokenizer())
        : model(test::modelWithTokenizer(scratch / "model", tokenizer))
    {
    }

    void setTexts(const std::vector<std::string>& texts)
    {
        options.texts.clear();
        for (const std::string& text : texts) {
            options.texts.push_back(scratch / fmt::format("{}.txt", options.texts.size()));
            test::writeFile(options.texts.back(), text);
        }
    }

    void setIds(const std::string& type, const std::string& shape, const std::string& values,
                bool isFortran = false)
    {
        const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}}}\n", type,
                                               isFortran ? "True" : "False", shape);
        options.tokenIds = scratch / "ids.npy";
        test::writeFile(options.tokenIds, std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
                                              '\0' + header + values);
    }

    TokenWindows windows(TextUse use = TextUse::Evaluation) const
    {
        return makeTokenWindows(*model, options, use, limits);
    }
    std::string spelled() const { return windows().tokenizer->decode(windows().ids); }
    Shape shape(TextUse use = TextUse::Evaluation) const
    {
        return {windows(use).count, windows(use).context};
    }
    QString refusal(Error::Kind kind = Error::Kind::Input) const
    {
        return test::refusal(kind, [&] { windows(); });
    }

    test::Scratch scratch;
    std::shared_ptr<const Checkpoint> model;
    TextOptions options;
    TokenLimits limits{29, 2048};
};

} // namespace

class TokenWindowsTest : public QObject {
    Q_OBJECT

private slots:
    void takesWholeWindowsEvenlyFromEachFile()
    {
        LetterReader reader;
        reader.setTexts({"abcdefghijk", "lm", "nopqrstuvwxyz"});
        reader.options.context = 3;
        QCOMPARE(reader.spelled(), "abcdefghinopqrstuvwxy");
        QCOMPARE(reader.windows().source, "0.txt, 1.txt, 2.txt (too short for a window: 1.txt)");
        reader.options.tokens = 7; // Three of the seven windows: 0, 2 and 4.
        QCOMPARE(reader.spelled(), "abcghiqrs");
        reader.options.tokens = INT64_MAX;
        QCOMPARE(reader.shape(), (Shape{7, 3}));
    }

    void startsEachWindowWithBos()
    {
        LetterReader reader(test::letterTokenizer(true));
        reader.setTexts({"abcde"});
        reader.options.context = 3;
        QCOMPARE(reader.spelled(), "<s>ab<s>cd");
    }

    void readsTheBuiltInTextByDefault()
    {
        LetterReader reader;
        QCOMPARE(reader.shape(), (Shape{8, 512}));
        QCOMPARE(reader.shape(TextUse::Calibration), (Shape{16, 512}));
        QCOMPARE(reader.windows().source, "the built-in text");
        reader.options.tokens = 512;
        QVERIFY(reader.windows().ids != reader.windows(TextUse::Calibration).ids);
        reader.limits.context = 100;
        QCOMPARE(reader.shape(), (Shape{6, 100}));
    }

    void fitsTheContextToFewTokens()
    {
        LetterReader reader(test::letterTokenizer(true));
        reader.setTexts({std::string(200, 'a')});
        QCOMPARE(reader.shape(), (Shape{1, 201}));
        reader.options.tokens = 32;
        QCOMPARE(reader.shape(), (Shape{1, 32}));
        reader.options.context = 300;
        VERIFY_CONTAINS(
            reader.refusal(),
            "0.txt has 200 tokens, and a window needs 299. Give a longer --text, or --context 201.");
        reader.options = {};
        reader.setTexts({std::string(31, 'a')});
        VERIFY_CONTAINS(reader.refusal(), "has 31 tokens, and a window needs 32.");
        reader.setTexts({""});
        VERIFY_CONTAINS(reader.refusal(), "has 0 tokens, and a window needs 32. Give a longer --text.");
    }

    void readsTextAsUsersSaveIt()
    {
        LetterReader reader;
        reader.options.context = 2;
        reader.setTexts({"\uFEFFab\r\nc\r\n\r\n"});
        QCOMPARE(reader.spelled(), "ab\nc\n\n");
        for (const std::string& text : {std::string("\xFF\xFEx\0", 4), std::string("x\0y\0", 4)}) {
            reader.setTexts({text});
            VERIFY_CONTAINS(reader.refusal(), "UTF-16");
        }
        reader.setTexts({"a\ncaf\xE9\n"});
        VERIFY_CONTAINS(reader.refusal(), "0.txt is not UTF-8: line 2 has the byte \\xe9");
        fs::resize_file(reader.options.texts.front(), maxTextBytes + 1);
        VERIFY_CONTAINS(reader.refusal(), "past the limit of 32");
    }

    void refusesWhatTheModelCannotRead()
    {
        LetterReader reader;
        reader.setTexts({"abcz"});
        reader.options.context = 2049;
        VERIFY_CONTAINS(reader.refusal(Error::Kind::Usage), "at most 2,048 tokens");
        reader.options.context = 1;
        VERIFY_CONTAINS(reader.refusal(Error::Kind::Usage), "at least 2");
        reader.options.context = 2;
        reader.limits.vocabulary = 25;
        VERIFY_CONTAINS(reader.refusal(), "the id 25 for \"z\"");
        reader.options.tokenIds = "ids.npy";
        VERIFY_CONTAINS(reader.refusal(Error::Kind::Usage), "takes no --text");
        VERIFY_CONTAINS(LetterReader(nullptr).refusal(), "has no tokenizer.json");
    }

    void takesIdsOfAnyIntegerType()
    {
        LetterReader reader;
        reader.setIds("|u1", "(3,)", "\1\2\3");
        QCOMPARE(reader.shape(), (Shape{1, 3}));
        reader.setIds(">i2", "(2, 3)", std::string("\0\0\0\3\0\1\0\4\0\2\0\5", 12), true);
        QCOMPARE(reader.shape(), (Shape{2, 3}));
        QCOMPARE(reader.spelled(), "abcdef");
        test::writeFile(reader.options.tokenIds, tokenIdsAsNpy(reader.windows().ids, 2));
        QCOMPARE(reader.shape(), (Shape{3, 2}));
        QCOMPARE(reader.spelled(), "abcdef");

        LetterReader bare(nullptr);
        bare.options = reader.options;
        QVERIFY(bare.windows().tokenizer == nullptr);
    }

    void refusesWrongIds()
    {
        LetterReader reader;
        reader.setIds("<i8", "(2,)", test::bytesOf<std::int64_t>({1, std::int64_t{1} << 32}));
        VERIFY_CONTAINS(reader.refusal(), "has the id 4294967296, but the model's ids are 0 to 28");
        reader.setIds("<i4", "(2,)", test::bytesOf<std::int32_t>({1, -100}));
        VERIFY_CONTAINS(reader.refusal(), "has the id -100");
        reader.setIds("<f4", "(2,)", test::bytesOf<float>({1, 2}));
        VERIFY_CONTAINS(reader.refusal(), "token ids are integers");
        for (const char* shape : {"(2, 1)", "(1, 1, 2)"}) {
            reader.setIds("|u1", shape, "\1\2");
            VERIFY_CONTAINS(reader.refusal(), "[sequences, context]");
        }
        reader.setIds("|u1", "(2049,)", std::string(2049, '\1'));
        VERIFY_CONTAINS(reader.refusal(), "at most 2,048");
        test::writeFile(reader.options.tokenIds, "1 2 3");
        VERIFY_CONTAINS(reader.refusal(), "is not a .npy file");
    }
};

QUANTLOUPE_SUITE(TokenWindowsTest)
#include "token_windows_test.moc"
