#include "core/opening/checkpoint.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>
#include <fmt/core.h>

using namespace quantloupe;

namespace {

std::string entryOf(const std::string& name, const std::string& dtype, const std::string& shape,
                    const std::string& offsets)
{
    return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, dtype, shape, offsets);
}

std::string fileOf(const std::string& entries, std::size_t dataBytes)
{
    return test::safetensorsBytes('{' + entries + '}', std::string(dataBytes, '\0'));
}

} // namespace

class SafetensorsTest : public QObject {
    Q_OBJECT

private slots:
    void namesTheDamage_data()
    {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* name, const std::string& bytes, const char* cause) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes) << QString(cause);
        };
        const std::string w = entryOf("w", "F32", "[2]", "[0,8]");
        row("empty", "", "only 0 bytes");
        row("text", "These are not the weights.", "not a checkpoint");
        row("git-lfs", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
            "git-lfs pointer");
        row("cut in the header", fileOf(w, 8).substr(0, 20), "inside a header");
        row("cut in the data", fileOf(w, 5), "calls for 3 more");
        row("trailing bytes", fileOf(w, 9), "1 byte after");
        row("huge header", std::string("\0\0\0\x7F\0\0\0\0{}", 10), "inside a header");
        row("bad JSON", fileOf(w + ",", 8), "not valid JSON");
        row("bad UTF-8", fileOf(entryOf("\xFF", "F32", "[2]", "[0,8]"), 8), "not valid JSON");
        row("zero padding", test::safetensorsBytes(std::string("{}\0x", 4), ""), "is zero");
        row("deep", fileOf(R"("w":{"x":)" + std::string(999, '['), 0), "nested");
        row("endless string", fileOf('"' + std::string(1U << 20U, 'a'), 0), "not valid JSON");
        row("not an entry", fileOf(R"("w":7)", 0), "JSON object");
        row("no shape", fileOf(R"("w":{"dtype":"F32","data_offsets":[0,4]})", 4), "needs a dtype, a shape");
        row("unknown dtype", fileOf(entryOf("w", "F7", "[2]", "[0,8]"), 8), "\"F7\"");
        row("negative size", fileOf(entryOf("w", "F32", "[-2]", "[0,8]"), 8), "list of sizes");
        row("fractional size", fileOf(entryOf("w", "F32", "[2.0]", "[0,8]"), 8), "list of sizes");
        row("overflow", fileOf(entryOf("w", "F32", "[4294967296,4294967296]", "[0,0]"), 0),
            "impossible shape");
        row("overflow behind 0", fileOf(entryOf("w", "F32", "[0,4294967296,4294967296]", "[0,0]"), 0),
            "impossible");
        row("wrong span", fileOf(entryOf("w", "F32", "[3]", "[0,8]"), 8), "takes 12 bytes");
        row("backwards", fileOf(entryOf("w", "F32", "[2]", "[8,0]"), 8), "span -8");
        row("ends mid-byte", fileOf(entryOf("w", "F4", "[3]", "[0,1]"), 1), "1.5 bytes");
        row("gap", fileOf(entryOf("w", "F32", "[2]", "[4,12]"), 12), "starts at offset 4");
        row("overlap", fileOf(w + "," + entryOf("v", "F32", "[2]", "[4,12]"), 12), "ends at 8");
        row("twins", fileOf(w + "," + entryOf("w", "F32", "[2]", "[8,16]"), 16), "two tensors");
        row("metadata", fileOf(R"("__metadata__":{"a":1})", 0), "strings");
    }

    void namesTheDamage()
    {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, cause);
        const test::Scratch folder;
        test::writeFile(folder / "bad.safetensors", bytes.toStdString());
        const QString message =
            test::refusal(Error::Kind::Input, [&] { Checkpoint::open(folder / "bad.safetensors"); });
        VERIFY_CONTAINS(message, cause);
        VERIFY_CONTAINS(message, "bad.safetensors");
    }

    void acceptsWhatTheReferenceReaderDoes()
    {
        const std::string header =
            R"( {"__metadata__":null,"odd":{"dtype":"U8","shape":[],"data_offsets":[0,1],)"
            R"("extra":[{}]},)" +
            entryOf("none", "F32", "[0,4]", "[1,1]") + "," + entryOf("w", "F32", "[1,2]", "[1,9]") + "}  ";
        const test::Scratch folder;
        test::writeFile(folder / "no extension",
                        test::safetensorsBytes(header, "x" + test::bytesOf<float>({1.5F, -2})));
        const auto checkpoint = Checkpoint::open(folder / "no extension");
        QCOMPARE(checkpoint->tensors.size(), 3U);
        std::vector<float> values(2);
        DecodeContext context;
        checkpoint->find("w")->decode(Rect::whole({1, 2}), values.data(), context);
        QCOMPARE(values, (std::vector<float>{1.5F, -2}));
    }

    void aFileThatShrinksIsAnError()
    {
        const test::Scratch folder;
        test::writeFile(folder / "w",
                        test::safetensorsBytes({test::floatTensor("w", {8, 8}, test::gaussian(64, 1))}));
        const auto checkpoint = Checkpoint::open(folder / "w");
        fs::resize_file(folder / "w", 100);
        std::vector<float> values(64);
        DecodeContext context;
        const auto decode = [&] {
            checkpoint->find("w")->decode(Rect::whole({8, 8}), values.data(), context);
        };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, decode), "became shorter");
    }

    void everyTruncationIsRefused()
    {
        const test::Scratch folder;
        const std::string whole = test::safetensorsBytes({test::floatTensor("w", {2, 2}, {1, 2, 3, 4})});
        for (std::size_t length = 0; length < whole.size(); ++length) {
            test::writeFile(folder / "cut", whole.substr(0, length));
            VERIFY_CONTAINS(test::refusal(Error::Kind::Input, [&] { Checkpoint::open(folder / "cut"); }),
                            "/cut");
        }
    }
};

QUANTLOUPE_SUITE(SafetensorsTest)
#include "safetensors_test.moc"
