// Large checkpoints open, a limit is no damage, and a check that looked at no weights does not pass.

#include "core/base/json.h"
#include "core/containers/gguf.h"
#include "core/containers/gguf_header.h"
#include "core/containers/safetensors.h"
#include "core/containers/shard_index.h"
#include "tests/app/program.h"
#include "tests/core/containers/zip_writer.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QCryptographicHash>
#include <QTest>

namespace quantloupe::test {
namespace {

std::string oneWeightFile(const std::string& name = "w")
{
    return safetensorsBytes({floatTensor(name, {2, 2}, {1, 2, 3, 4})});
}

/// The rest takes no room on disk.
void writeSparseFile(const fs::path& path, const std::string& start, std::uint64_t size)
{
    writeFile(path, start);
    fs::resize_file(path, size);
}

/// "1 error nothing-checked"
QString statusAndFaults(const Outcome& outcome)
{
    std::string text = std::to_string(outcome.status);
    const nlohmann::json result = outcome.json();
    for (const nlohmann::json& finding : result.at("findings")) {
        if (finding.at("severity") != "note")
            text +=
                ' ' + finding.at("severity").get<std::string>() + ' ' + finding.at("code").get<std::string>();
    }
    return QString::fromStdString(text);
}

std::string npyOfOneFloat()
{
    const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }\n";
    return "\x93NUMPY" + littleEndian(1, 2) + littleEndian(header.size(), 2) + header +
           bytesOf(std::vector{1.0F});
}

} // namespace

class OpeningTest : public QObject {
    Q_OBJECT

private slots:
    void largeHeadersIndexesAndConfigsOpen()
    {
        // Spaces stand in for the entries, which tests/bench has in full.
        const std::string spaces(std::size_t{6} << 20, ' ');
        std::string padding;
        for (int key = 0; key < 10; ++key)
            padding += spaces + "\"k" + std::to_string(key) + "\":\"\",";
        std::string list(2200000, ',');
        for (std::size_t at = 0; at < list.size(); at += 2)
            list[at] = '0';
        Program program;
        writeFile(program / "m/a.safetensors",
                  safetensorsBytes(
                      "{\"__metadata__\":{" + padding +
                          "\"k\":\"\"},\"w\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,4]}}",
                      bytesOf(std::vector{1.0F})));
        writeFile(program / "m/model.safetensors.index.json",
                  '{' + padding + "\"weight_map\":{\"w\":\"a.safetensors\"}}");
        writeFile(program / "m/config.json", "{\"list\":[" + list + "0]}");
        QCOMPARE(statusAndFaults(program.run("check m --json")), "0");
    }

    void aLimitIsNoDamage_data()
    {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QByteArray>("start");
        QTest::addColumn<quint64>("size");
        const auto row = [](const char* name, const char* file, const std::string& start,
                            std::uint64_t size) {
            QTest::newRow(name) << QString(file) << QByteArray::fromStdString(start) << quint64{size};
        };
        const char* const shard = "model-00002-of-00002.safetensors";
        const auto gguf = [](std::uint64_t tensors, std::uint64_t keys) {
            return "GGUF" + ggufNumbers(std::uint32_t{3}, tensors, keys);
        };
        row("header", shard, littleEndian(maxHeaderBytes + 1, 8) + '{', 2 * maxHeaderBytes);
        row("index", "model.safetensors.index.json", "{", maxIndexBytes + 1);
        row("config", "config.json", "{", maxConfigBytes + 1);
        row("nesting", "config.json", std::string(100, '['), 100);
        row("shards", "model-000001-of-200000.safetensors", "", 0);
        row("GGUF tensors", shard, gguf(maxGgufTensors + 1, 0), maxGgufHeaderBytes);
        row("GGUF keys", shard, gguf(0, maxGgufKeys + 1), maxGgufHeaderBytes);
        row("GGUF header", shard, gguf(0, 1) + ggufArray("k", 0, maxGgufHeaderBytes, ""),
            2 * maxGgufHeaderBytes);
    }

    void aLimitIsNoDamage()
    {
        QFETCH(QString, file);
        QFETCH(QByteArray, start);
        QFETCH(quint64, size);
        Program program;
        writeFile(program / "m/model-00001-of-00002.safetensors", oneWeightFile("a"));
        writeFile(program / "m/model-00002-of-00002.safetensors", oneWeightFile("b"));
        writeSparseFile(program / "m" / file.toStdString(), start.toStdString(), size);
        for (const QString line :
             {"check m", "inspect m", "analyze m", "compare m m", "dequantize m -o out"}) {
            const Outcome outcome = program.run(line);
            QCOMPARE(outcome.status, 3);
            VERIFY_CONTAINS(outcome.err, "past the limit");
            VERIFY_CONTAINS(outcome.err, file);
            QVERIFY(!(outcome.out + outcome.err).contains("damaged"));
        }
    }

    void moreShardsOpenThanTheHardLimitAllows()
    {
        constexpr std::size_t shards = 3000;
        Program program;
        for (std::size_t shard = 1; shard <= shards; ++shard) {
            const std::string number = std::to_string(shard);
            writeFile(program / ("m/model-" + number + "-of-3000.safetensors"), oneWeightFile("w" + number));
        }
        program.setPrelude("ulimit -n 1024");
        const Outcome outcome = program.run("check m --json");
        QCOMPARE(statusAndFaults(outcome), "0");
        COMPARE_JSON(outcome.json().at("bytes_scanned"), shards * 16);
        QCOMPARE(program.run("compare m m").status, 0);
        QCOMPARE(program.run("dequantize m -o out").status, 0);
    }

    void aCheckOfNoWeightsFails()
    {
        Program program;
        writeFile(program / "none", safetensorsBytes("{}", ""));
        writeFile(program / "vocabulary", ggufBytes({ggufPair("general.name", 8, ggufString("v"))}));
        writeFile(program / "empty", safetensorsBytes({{"w", "F32", {0, 4}, ""}}));
        writeFile(program / "undecoded", safetensorsBytes({{"w", "C64", {1, 2}, std::string(16, '\1')}}));
        for (const QString name : {"none", "vocabulary", "empty", "undecoded"}) {
            QCOMPARE(statusAndFaults(program.run("check --json " + name)), "1 error nothing-checked");
            QCOMPARE(program.run("check --headers-only " + name).status, 1);
            VERIFY_CONTAINS(program.run("check " + name).out, "Nothing was checked");
        }
    }

    void hashesAreVerifiedThroughTheSharedStore()
    {
        Program program;
        std::string bytes = oneWeightFile();
        const std::string sha256 =
            QCryptographicHash::hash(QByteArray::fromStdString(bytes), QCryptographicHash::Sha256)
                .toHex()
                .toStdString();
        const std::string stored = "blobs/ab/ab" + std::string(62, '0');
        const fs::path model = program / "hub/models--o--n";
        writeFile(program / "hub" / stored, bytes);
        fs::create_directories(model / "blobs");
        fs::create_directories(model / "snapshots/c");
        fs::create_symlink("../../" + stored, model / "blobs" / sha256);
        fs::create_symlink("../../blobs/" + sha256, model / "snapshots/c/model-1-of-1.safetensors");
        program.setVariable("HF_HUB_CACHE", QString::fromStdString(program / "hub"));
        QCOMPARE(statusAndFaults(program.run("check o/n --verify-hashes --json")), "0");

        bytes[bytes.size() - 2] ^= 1;
        writeFile(program / "hub" / stored, bytes);
        QCOMPARE(statusAndFaults(program.run("check o/n --verify-hashes --json")), "1 error hash-mismatch");
    }

    void verifyingNoWeightsFails()
    {
        Program program;
        writeFile(program / "m/model.safetensors", oneWeightFile());
        QCOMPARE(statusAndFaults(program.run("check m --verify-hashes --json")), "1 error hashes-unverified");
        VERIFY_CONTAINS(program.run("check m --verify-hashes").out, "Not verified");
    }

    void aDamagedNameHidesNoMember()
    {
        Program program;
        for (const bool isDeflated : {false, true}) {
            const std::string sound =
                zipOf({{"a.npy", npyOfOneFloat(), isDeflated}, {"b.npy", npyOfOneFloat(), isDeflated}});
            for (const std::string name : {"b.npx", "b.np/", "c.npy"}) {
                writeFile(program / "m.npz",
                          std::string(sound).replace(sound.rfind("b.npy"), name.size(), name));
                for (const QString line : {"check m.npz", "analyze m.npz"}) {
                    const Outcome outcome = program.run(line);
                    QCOMPARE(outcome.status, 3);
                    VERIFY_CONTAINS(outcome.err, "the member itself says \"b.npy\"");
                }
            }
        }
        // NumPy reads a member of any name.
        writeFile(program / "m.npz",
                  zipOf({{"a.npy", npyOfOneFloat()}, {"b.npx", npyOfOneFloat()}, {"notes", "text"}}));
        COMPARE_JSON(program.run("check m.npz --json").json().at("tensor_count"), 2);
    }

    void aDamagedNameIsFoundInPytorchAndKerasFiles()
    {
        Program program;
        for (const std::string name : {"m/constants.pkl", "m/byteorder", "model.weights.npz"}) {
            std::string bytes =
                zipOf({{name.starts_with("m/") ? "m/data.pkl" : "config.json", "\x80\2}."}, {name, "big"}});
            bytes[bytes.rfind(name) + 2] = 'X';
            writeFile(program / "model", bytes);
            VERIFY_CONTAINS(program.run("inspect model").err, "the member itself says");
        }
    }
};

QUANTLOUPE_SUITE(OpeningTest)

} // namespace quantloupe::test

#include "opening_test.moc"
