#include "core/containers/zip_archive.h"
#include "tests/core/containers/zip_writer.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <atomic>
#include <random>
#include <thread>

using namespace quantloupe;

namespace {

ZipArchive archiveOver(const std::string& bytes)
{
    return ZipArchive(memoryView("a.zip", std::as_bytes(std::span(bytes))));
}

std::string countingBytes(std::size_t count)
{
    std::string bytes;
    for (std::uint64_t i = 0; bytes.size() < count; ++i)
        bytes += test::littleEndian(i * 0x9E3779B97F4A7C15, 8);
    return bytes.substr(0, count);
}

} // namespace

class ZipArchiveTest : public QObject {
    Q_OBJECT

private slots:
    void readsAnyRangeFromManyThreads_data()
    {
        QTest::addColumn<int>("size");
        QTest::addColumn<bool>("isDeflated");
        QTest::newRow("stored") << 100'000 << false;
        QTest::newRow("stored, empty") << 0 << false;
        QTest::newRow("deflated, tiny") << 9 << true;
        QTest::newRow("deflated, in memory") << 1'000'000 << true;
        QTest::newRow("deflated, in a temporary file") << (33 << 20) << true;
    }

    void readsAnyRangeFromManyThreads()
    {
        QFETCH(int, size);
        QFETCH(bool, isDeflated);
        const std::string data = countingBytes(size);
        const std::string bytes =
            test::zipOf({{"z", "first"}, {"folder/", ""}, {"folder/m", data, isDeflated}});
        QCOMPARE(archiveOver(bytes).members(), (std::vector<std::string>{"folder/m", "z"}));
        const auto member = archiveOver(bytes).open("folder/m");
        QCOMPARE(member->size(), data.size());
        QCOMPARE(member->readText(0, std::min(size, 5)), data.substr(0, 5));

        std::atomic<int> wrong = 0;
        const auto readRanges = [&](unsigned seed) {
            std::mt19937 random(seed);
            for (int i = 0; i < 50; ++i) {
                const std::size_t offset = random() % (size + 1);
                const std::string expected = data.substr(offset, random() % 5000);
                wrong += member->readText(offset, expected.size()) != expected ? 1 : 0;
            }
        };
        {
            const std::jthread first(readRanges, 1);
            const std::jthread second(readRanges, 2);
        }
        QCOMPARE(wrong, 0);
        QVERIFY(member->readText(0, size) == data);
    }

    void inflatesOnlyAsFarAsIsRead()
    {
        const std::string data = countingBytes(1'000'000);
        std::string bytes = test::zipOf({{"m", data, true}});
        bytes[900'000] ^= 1;
        const auto member = archiveOver(bytes).open("m");
        QVERIFY(member->readText(0, 5000) == data.substr(0, 5000));
        for (int attempt = 0; attempt < 2; ++attempt)
            VERIFY_CONTAINS(test::refusal(Error::Kind::Input, [&] { member->readText(999'999, 1); }), "CRC");
    }

    void namesTheDamage_data()
    {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* name, const std::string& bytes, const char* cause) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes) << QString(cause);
        };
        const std::string sound = test::zipOf({{"m", "data"}});
        const auto withDirectoryByte = [&](std::size_t at, char value) {
            return std::string(sound).replace(sound.find("PK\1\2") + at, 1, 1, value);
        };
        row("cut short", sound.substr(0, sound.size() - 30), "unfinished download");
        row("only the magic", sound.substr(0, 4), "unfinished download");
        row("broken directory", withDirectoryByte(0, 'X'), "directory");
        row("encrypted", withDirectoryByte(8, 9), "encrypted");
        row("bzip2", withDirectoryByte(10, 12), "zip method 12");
        row("absent member", test::zipOf({{"n", ""}}), "lacks the member");
        row("namesakes", test::zipOf({{"m", "1"}, {"m", "2"}}), "two members");
        row("past the end", test::zipOf({{"m", "data", false, 110}}), "cannot be read");
        row("impossible ratio", test::zipOf({{"m", "data", true, 1 << 20}}), "size cannot be");
        row("inflates too far", test::zipOf({{"m", "data", true, std::int64_t{1} << 40}}), "limit of 256");
        row("shorter than stated", test::zipOf({{"m", "data", true, 1}}), "cannot be read");
        row("longer than stated", test::zipOf({{"m", "data", true, -1}}), "cannot be read");
    }

    void namesTheDamage()
    {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, cause);
        const std::string file = bytes.toStdString();
        const QString message = test::refusal(Error::Kind::Input, [&] {
            const auto member = archiveOver(file).open("m");
            member->readText(0, member->size());
        });
        VERIFY_CONTAINS(message, cause);
        VERIFY_CONTAINS(message, "a.zip");
    }
};

QUANTLOUPE_SUITE(ZipArchiveTest)
#include "zip_archive_test.moc"
