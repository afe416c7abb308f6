// Runs of zeros that a download left, against those that sound models have.

#include "tests/app/program.h"
#include "tests/core/containers/zip_writer.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <random>

namespace quantloupe::test {
namespace {

constexpr std::int64_t holedRows = 256;
constexpr std::int64_t holedCols = 576;
constexpr std::size_t holedPage = 4096;

using ZeroPattern = std::function<bool(std::int64_t row, std::int64_t col)>;

std::string matrixWithZeros(const ZeroPattern& isZero, std::int64_t cols)
{
    std::vector<float> values = gaussian(holedRows * cols, 1, 0.02F);
    for (std::int64_t index = 0; index < std::ssize(values); ++index)
        values[index] = isZero(index / cols, index % cols) ? 0 : values[index];
    return bytesOf(values);
}

RawTensor denseMatrix(const std::string& name)
{
    return floatTensor(name, {holedRows, holedCols}, gaussian(holedRows * holedCols, 2, 0.02F));
}

/// From 1 to 63, which are finite in every type.
std::string nonzeroBytes(std::int64_t count)
{
    std::mt19937 random(3);
    std::string bytes(count, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(1 + (random() % 63)); });
    return bytes;
}

std::string npyOfMatrix(const std::string& isFortran)
{
    const std::string header =
        "{'descr': '<f4', 'fortran_order': " + isFortran + ", 'shape': (256, 576), }   \n";
    return "\x93NUMPY" + littleEndian(1, 2) + littleEndian(header.size(), 2) + header + denseMatrix("").bytes;
}

std::string ggufOfQ4k()
{
    constexpr std::uint32_t q4k = 12;
    const std::string blocks = nonzeroBytes(holedRows * 6 * 144);
    return ggufBytes({}, {{"blk.0.ffn_down.weight", {holedRows, 1536}, q4k, blocks},
                          {"blk.1.ffn_down.weight", {holedRows, 1536}, q4k, blocks},
                          {"blk.2.ffn_down.weight", {holedRows, 1536}, q4k, blocks}});
}

/// The status, and the code of each error.
QString outcomeOfCheck(Program& program, const std::string& bytes)
{
    writeFile(program / "model", bytes);
    const Outcome outcome = program.run("check model --json");
    QString text = QString::number(outcome.status);
    const nlohmann::json result = outcome.json();
    for (const nlohmann::json& finding : result.at("findings")) {
        if (finding.at("severity") == "error")
            text += ' ' + QString::fromStdString(finding.at("code"));
    }
    return text;
}

std::string withZeros(std::string bytes, std::size_t begin, std::size_t count)
{
    return bytes.replace(begin, count, count, '\0');
}

} // namespace

class UnfinishedDownloadTest : public QObject {
    Q_OBJECT

private slots:
    void aHoleIsAnError_data()
    {
        QTest::addColumn<QByteArray>("file");
        const auto row = [](const char* name, const std::string& bytes) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes);
        };
        row("plain", safetensorsBytes({denseMatrix("a.weight")}));
        row("GGUF", ggufOfQ4k());
        row("npy", npyOfMatrix("False"));
        row("Fortran order", npyOfMatrix("True"));
        row("npz", zipOf({{"w.npy", npyOfMatrix("False")}}));
        row("FP8", safetensorsBytes({floatTensor("a.weight_scale", {}, {0.001F}),
                                     {"a.weight", "F8_E4M3", {512, 576}, nonzeroBytes(512 * holedCols)}}));
        row("AWQ", safetensorsBytes({{"a.qweight", "I32", {1024, 72}, nonzeroBytes(1024 * 72 * 4)},
                                     {"a.qzeros", "I32", {8, 72}, nonzeroBytes(8 * 72 * 4)},
                                     {"a.scales", "F16", {8, 576}, nonzeroBytes(8 * 576 * 2)}}));
    }

    void aHoleIsAnError()
    {
        QFETCH(QByteArray, file);
        const std::string sound = file.toStdString();
        Program program;
        QCOMPARE(outcomeOfCheck(program, sound), "0");
        QCOMPARE(outcomeOfCheck(program, withZeros(sound, 20 * holedPage, 16 * holedPage)),
                 "1 unfinished-download");
        VERIFY_CONTAINS(program.run("check model").err, "model has 64.0 KiB of zeros from byte 81,9");
        QCOMPARE(outcomeOfCheck(program, withZeros(sound, 20 * holedPage, holedPage)),
                 "1 unfinished-download");
        QCOMPARE(outcomeOfCheck(program, withZeros(sound, 82'100, 50'000)), "1 unfinished-download");
    }

    void aTailOfZerosIsOneError()
    {
        const std::string sound = ggufOfQ4k();
        constexpr std::size_t rowBytes = 864;
        Program program;
        // Within the last tensor, over all of it, and over two tensors from near the end of a row.
        for (const std::size_t lost : {std::size_t{100'000}, std::size_t{300'000}, (600 * rowBytes) + 6}) {
            QCOMPARE(outcomeOfCheck(program, withZeros(sound, sound.size() - lost, lost)),
                     "1 unfinished-download");
            const Outcome outcome = program.run("check model");
            VERIFY_CONTAINS(outcome.err, "of zeros at its end");
            QVERIFY(!outcome.out.contains("zero-weight"));
        }
        writeFile(program / "model", withZeros(sound, sound.size() - 300000, 300000));
        QCOMPARE(program.run("check model --include blk.2.*").status, 1);
        QCOMPARE(program.run("check model --include blk.0.*").status, 0);
    }

    void soundZerosAreNoHole_data()
    {
        QTest::addColumn<QByteArray>("data");
        QTest::addColumn<qlonglong>("cols");
        const auto row = [](const char* name, const ZeroPattern& isZero, std::int64_t cols = holedCols) {
            QTest::newRow(name) << QByteArray::fromStdString(matrixWithZeros(isZero, cols))
                                << qlonglong{cols};
        };
        std::mt19937 random(4);
        const auto inBand = [](std::int64_t r) { return r >= 64 && r < 128; };
        row("rows", [&](auto r, auto) { return inBand(r); });
        row("rows of a page each", [&](auto r, auto) { return inBand(r); }, 1024);
        row("padding tokens", [](auto r, auto) { return r >= 200; });
        row("zero-initialised", [](auto, auto) { return true; });
        row("rows and columns", [&](auto r, auto c) { return inBand(r) || c < 100 || c >= 400; });
        row("grown from a smaller matrix", [](auto r, auto c) { return r >= 128 || c >= 288; });
        row("rows among pruned weights", [&](auto r, auto) { return inBand(r) || random() % 10 > 0; });
        row("rows beside a pruned tile", [&](auto r, auto c) { return inBand(r) || (r < 64 && c >= 448); });
        row("nearly dead rows", [](auto r, auto c) { return r >= 200 && (r > 200 || c > 1); });
        row("causal mask", [](auto r, auto c) { return c > r * 8; }, 2048);
        row("identity", [](auto r, auto c) { return c != r; }, 2048);
        row("sines of position 0", [](auto r, auto c) { return r == 0 && c < 1024; }, 2048);
    }

    void soundZerosAreNoHole()
    {
        QFETCH(QByteArray, data);
        QFETCH(qlonglong, cols);
        const RawTensor weight{"m.weight", "F32", {holedRows, cols}, data.toStdString()};
        const RawTensor zeroBias = floatTensor("m.bias", {16384}, std::vector<float>(16384));
        const RawTensor zeroWeight = floatTensor("o_proj.weight", {128, 128}, std::vector<float>(16384));
        std::vector<float> fused = gaussian(3072, 5);
        std::fill_n(fused.begin() + 1024, 1024, 0.0F);
        const RawTensor fusedBias = floatTensor("qkv.bias", {3072}, fused);

        Program program;
        for (const std::vector<RawTensor>& tensors :
             {std::vector{fusedBias, zeroBias, weight}, std::vector{weight, zeroBias},
              std::vector{weight, zeroWeight}}) {
            const std::string bytes = safetensorsBytes(tensors);
            std::uint64_t length = 0;
            std::memcpy(&length, bytes.data(), sizeof length);
            // The data starts on a page, and then beside one.
            for (const std::size_t start : {holedPage, holedPage + 8, holedPage + 704}) {
                std::string header = bytes.substr(sizeof length, length);
                header.resize(start - sizeof length, ' ');
                QCOMPARE(
                    outcomeOfCheck(program, safetensorsBytes(header, bytes.substr(sizeof length + length))),
                    "0");
            }
        }
    }
};

QUANTLOUPE_SUITE(UnfinishedDownloadTest)

} // namespace quantloupe::test

#include "unfinished_download_test.moc"
