// Faults of files and shards, each planted in a sound checkpoint.

#include "core/checks/check.h"
#include "core/compute/backends.h"
#include "core/opening/file_names.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <QCryptographicHash>
#include <QTest>

namespace quantloupe::test {
namespace {

/// Three shards of FP8, in which each weight's scale lies in the next shard.
class ShardedModel {
public:
    ShardedModel()
    {
        for (int layer = 0; layer < 6; ++layer) {
            const std::string module = "blocks." + std::to_string(layer) + ".fc.";
            shards[layer / 2].push_back({module + "weight", "F8_E4M3", {2, 2}, "\x7E\x40\xB8\x30"});
            shards[((layer / 2) + 1) % 3].push_back(floatTensor(module + "weight_scale", {}, {0.001F}));
        }
    }

    fs::path shard(int index) const
    {
        return folder / ("model-0000" + std::to_string(index + 1) + "-of-00003.safetensors");
    }

    void write(bool withIndex = true)
    {
        std::size_t total = 0;
        for (int number = 2; number >= 0; --number) {
            writeFile(shard(number), safetensorsBytes(shards[number]));
            for (const RawTensor& array : shards[number]) {
                index["weight_map"][array.name] = shard(number).filename().string();
                total += array.bytes.size();
            }
        }
        index["metadata"]["total_size"] = total;
        if (withIndex)
            writeFile(folder / "model.safetensors.index.json", index.dump());
        writeFile(folder / "config.json",
                  R"({"quantization_config": {"quant_method": "fp8", "activation_scheme": "dynamic"}})");
    }

    Scratch folder;
    std::array<std::vector<RawTensor>, 3> shards;
    nlohmann::json index;
};

CheckResult checkFiles(const fs::path& path, const CheckRequest& request = {})
{
    return check(*Checkpoint::salvage(path), request, {openBackend({"cpu"})});
}

/// A line for each error and warning.
QString faultsIn(const CheckResult& result, bool withMessages = true)
{
    QStringList lines;
    for (const Finding& finding : result.findings) {
        if (finding.severity != Severity::Note) {
            lines << QString::fromStdString(std::string(severityName(finding.severity)) + ' ' +
                                            std::string(spellingOf(finding.code)) +
                                            (withMessages ? ": " + finding.message : ""));
        }
    }
    return lines.join('\n');
}

QString unseenIn(const CheckResult& result)
{
    QString text;
    for (const std::string& sentence : result.notChecked)
        text += QString::fromStdString(sentence);
    return text;
}

void cutFileBy(const fs::path& file, std::uintmax_t bytes)
{
    fs::resize_file(file, fs::file_size(file) - bytes);
}

void writeSplitGguf(const Scratch& folder)
{
    for (std::uint16_t part = 0; part < 3; ++part) {
        const std::string name = "t." + std::to_string(part);
        writeFile(folder / ("m-0000" + std::to_string(part + 1) + "-of-00003.gguf"),
                  ggufBytes({ggufPair("split.no", 2, ggufNumbers(part)),
                             ggufPair("split.count", 2, ggufNumbers<std::uint16_t>(3)),
                             ggufPair("split.tensors.count", 5, ggufNumbers<std::int32_t>(6))},
                            {{name + ".a", {8}, 0, bytesOf(gaussian(8, 1))},
                             {name + ".b", {8}, 0, bytesOf(gaussian(8, 2))}}));
    }
}

/// Moves a file into `blobs`, under the name that the cache would give it, and leaves a link.
fs::path moveToBlob(const fs::path& file, const fs::path& blobs, bool isLarge)
{
    const QByteArray bytes = QByteArray::fromStdString(readFile(file));
    const QByteArray hash =
        isLarge ? QCryptographicHash::hash(bytes, QCryptographicHash::Sha256)
                : QCryptographicHash::hash("blob " + QByteArray::number(bytes.size()) + '\0' + bytes,
                                           QCryptographicHash::Sha1);
    fs::path blob = blobs / hash.toHex().toStdString();
    fs::create_directories(blobs);
    fs::rename(file, blob);
    test::makeLink(blob, file);
    return blob;
}

} // namespace

class FileFaultsTest : public QObject {
    Q_OBJECT

private slots:
    void soundShardsAreSilent()
    {
        ShardedModel model;
        model.write();
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result), "");
        QCOMPARE(checkVerdict(result), "No error or warning in 6 tensors.");
        VERIFY_CONTAINS(unseenIn(result), "Activations");
        // Its scales are elsewhere. That is no damage, but it leaves no weight to check.
        QCOMPARE(faultsIn(checkFiles(model.shard(0)), false), "error nothing-checked");
    }

    void anAbsentShardIsOneError()
    {
        ShardedModel model;
        model.write();
        fs::remove(model.shard(1));
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result),
                 "error missing-file: model-00002-of-00003.safetensors is missing: 16 bytes by "
                 "the index's total. Lost: 4 tensors (blocks.{0,1}.fc.weight_scale, "
                 "blocks.{2,3}.fc.weight).");
        QCOMPARE(result.tensors, 2U);
        QVERIFY(result.bytesScanned > 0);
        VERIFY_CONTAINS(unseenIn(result), "files that were not read");
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { Checkpoint::open(model.folder.path()); }),
                        "model-00002-of-00003.safetensors is missing");
    }

    void soIsOneThatNoIndexLists()
    {
        ShardedModel model;
        model.write(false);
        fs::remove(model.shard(1));
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result), "error missing-file: model-00002-of-00003.safetensors is missing.");
        VERIFY_CONTAINS(unseenIn(result), "2 tensors that cannot be decoded");
    }

    void aFaultBesideTheDamageIsStillFound()
    {
        ShardedModel model;
        std::erase_if(model.shards[0],
                      [](const RawTensor& array) { return array.name == "blocks.4.fc.weight_scale"; });
        model.write();
        fs::remove(model.shard(1));
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result, false), "error missing-file\nerror missing-scale");
        QCOMPARE(result.findings[1].tensor, "blocks.4.fc.weight");
    }

    void aShortShardLosesOnlyItsEnd()
    {
        for (const bool withIndex : {true, false}) {
            ShardedModel model;
            model.write(withIndex);
            cutFileBy(model.shard(1), 5);
            const CheckResult result = checkFiles(model.folder.path());
            QCOMPARE(faultsIn(result, false), "error truncated-file");
            VERIFY_CONTAINS(faultsIn(result),
                            "00002-of-00003.safetensors is truncated: it lacks the last 5 of");
            VERIFY_CONTAINS(faultsIn(result), "Lost: 2 tensors (blocks.{2,3}.fc.weight).");
            QCOMPARE(result.tensors, 4U);
        }
    }

    void everyDamagedFileIsNamed()
    {
        ShardedModel model;
        model.write();
        writeFile(model.shard(0), "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4300\n");
        writeFile(model.shard(2), std::string(2000, '\0'));
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result, false), "error damaged-file\nerror lfs-pointer");
        VERIFY_CONTAINS(faultsIn(result),
                        "00001-of-00003.safetensors is a git-lfs pointer in place of 4,300 bytes");
        VERIFY_CONTAINS(faultsIn(result), "00003-of-00003.safetensors starts with nothing but zeros");
        VERIFY_CONTAINS(faultsIn(result), "blocks.{4,5}.fc.weight)");

        fs::remove(model.shard(1));
        QCOMPARE(faultsIn(checkFiles(model.folder.path()), false),
                 "error damaged-file\nerror missing-file\nerror lfs-pointer");
        fs::remove(model.folder / "model.safetensors.index.json");
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { Checkpoint::salvage(model.folder.path()); }),
                        "Nothing of");
    }

    void aDanglingLinkIsAnUnfinishedDownload()
    {
        if (!test::canMakeLinks())
            QSKIP("No link can be made here.");
        ShardedModel model;
        model.write();
        fs::remove(moveToBlob(model.shard(0), model.folder / "blobs", true));
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result, false), "error missing-file");
        VERIFY_CONTAINS(faultsIn(result), "The download is unfinished");
    }

    void anIndexMayNameTooMuchOrBeDamaged()
    {
        ShardedModel model;
        model.index["weight_map"]["head.weight"] = model.shard(2).filename().string();
        model.write();
        QCOMPARE(faultsIn(checkFiles(model.folder.path())),
                 "error stale-index: model.safetensors.index.json names what no shard holds: head.weight.");
        cutFileBy(model.folder / "model.safetensors.index.json", 9);
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result, false), "error damaged-file");
        QCOMPARE(result.tensors, 6U);
    }

    void aDamagedConfigLeavesTheWeightsToCheck()
    {
        ShardedModel model;
        model.write();
        cutFileBy(model.folder / "config.json", 9);
        const CheckResult result = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(result, false), "error damaged-file");
        QCOMPARE(result.tensors, 6U);
    }

    void splitGgufLosesAPartOrAnEnd()
    {
        const Scratch folder;
        writeSplitGguf(folder);
        QCOMPARE(faultsIn(checkFiles(folder.path())), "");
        fs::remove(folder / "m-00002-of-00003.gguf");
        cutFileBy(folder / "m-00003-of-00003.gguf", 7);
        const CheckResult result = checkFiles(folder / "m-00001-of-00003.gguf");
        QCOMPARE(faultsIn(result, false), "error truncated-file\nerror missing-file");
        VERIFY_CONTAINS(faultsIn(result), "lacks the last 7 of");
        VERIFY_CONTAINS(faultsIn(result), "Lost: t.2.b.");
        VERIFY_CONTAINS(faultsIn(result), "m-00002-of-00003.gguf is missing, with 2 of 6 tensors.");
        QCOMPARE(result.tensors, 3U);
    }

    void twinsAreAFaultOnlyIfTheyDiffer()
    {
        for (const bool withIndex : {true, false}) {
            ShardedModel model;
            model.shards[2].push_back(model.shards[0].front());
            model.write(withIndex);
            QCOMPARE(faultsIn(checkFiles(model.folder.path())), "");

            model.shards[2].back().bytes[3] = '\x31';
            model.write(withIndex);
            const CheckResult result = checkFiles(model.folder.path());
            QCOMPARE(
                faultsIn(result),
                "error shards-disagree: blocks.0.fc.weight is in both model-00001-of-00003.safetensors and "
                "model-00003-of-00003.safetensors, and the copies first differ at byte 3.");
            QCOMPARE(result.findings.back().tensor, "blocks.0.fc.weight");
            QCOMPARE(faultsIn(checkFiles(model.folder.path(), {.headersOnly = true})), "");

            model.shards[2].back().shape = {1, 4};
            model.write(withIndex);
            VERIFY_CONTAINS(faultsIn(checkFiles(model.folder.path(), {.headersOnly = true})),
                            "as F8_E4M3 [2, 2] and as F8_E4M3 [1, 4]");
        }
    }

    void blobsAreHeldToTheirNames()
    {
        if (!test::canMakeLinks())
            QSKIP("No link can be made here.");
        ShardedModel model;
        model.write();
        const CheckRequest verify{.headersOnly = true, .verifyHashes = true};
        VERIFY_CONTAINS(unseenIn(checkFiles(model.folder.path(), verify)), "The hashes of the weights");

        const fs::path blobs = model.folder / "blobs";
        const fs::path config = moveToBlob(model.folder / "config.json", blobs, false);
        QCOMPARE(faultsIn(checkFiles(model.folder.path(), verify), false), "error hashes-unverified");
        moveToBlob(model.shard(0), blobs, true);
        moveToBlob(model.shard(1), blobs, true);
        QCOMPARE(faultsIn(checkFiles(model.folder.path(), verify), false), "warning hashes-unverified");
        const fs::path weights = moveToBlob(model.shard(2), blobs, true);
        QCOMPARE(faultsIn(checkFiles(model.folder.path(), verify)), "");
        QVERIFY(!unseenIn(checkFiles(model.folder.path(), verify)).contains("hashes"));

        std::string bytes = readFile(weights);
        bytes.back() ^= 1;
        writeFile(weights, bytes);
        writeFile(config, readFile(config) + ' ');
        const CheckResult result = checkFiles(model.folder.path(), verify);
        QCOMPARE(faultsIn(result, false), "error hash-mismatch\nerror hash-mismatch");
        VERIFY_CONTAINS(faultsIn(result), "00003-of-00003.safetensors has the SHA-256");
        QCOMPARE(result.findings.back().expected, config.filename().string());

        const CheckResult unasked = checkFiles(model.folder.path());
        QCOMPARE(faultsIn(unasked), "");
        VERIFY_CONTAINS(unseenIn(unasked), "--verify-hashes");
    }

    void headersComeFirstAndAStopIsHeeded()
    {
        ShardedModel model;
        model.write();
        fs::remove(model.shard(1));
        std::stop_source source;
        QString early;
        const CheckRequest request{.onHeaders = [&](const CheckResult& result) {
            early = faultsIn(result, false);
            source.request_stop();
        }};
        const auto checkpoint = Checkpoint::salvage(model.folder.path());
        const Execution execution{openBackend({"cpu"}), 0, source.get_token()};
        QVERIFY_THROWS_EXCEPTION(Cancelled, check(*checkpoint, request, execution));
        QCOMPARE(early, "error missing-file");
    }

    /// Wherever a file of any layout is cut, that is the only new fault.
    void cutFixturesHaveNoOtherFault()
    {
        if (fixture("fp8-block").empty())
            QSKIP("The fixtures are absent.");
        for (const char* name :
             {"awq-4bit", "bnb-nf4-double-quant", "comfyui-scaled-fp8", "ct-nvfp4", "ct-w4a16-asym",
              "fp8-block-experts", "fp8-per-tensor", "gguf-q4-k-m", "gpt-oss-mxfp4", "gptq-4bit-actorder",
              "mlx-affine-4bit", "modelopt-nvfp4"}) {
            const Scratch folder;
            for (const fs::path& file : folderEntries(fixture(name) / "checkpoint"))
                writeFile(folder / file.filename(), readFile(file));
            const auto whole = Checkpoint::open(folder.path());
            const QStringList before = faultsIn(checkFiles(folder.path()), false).split('\n');
            std::vector<StoredTensor> arrays = whole->components.front().arrays;
            std::ranges::sort(arrays, std::greater(), &StoredTensor::offset);
            for (const StoredTensor& array : arrays) {
                if (array.bytes() == 0)
                    continue;
                fs::resize_file(whole->files.front(), array.offset);
                const CheckResult result = checkFiles(folder.path());
                QStringList added = faultsIn(result, false).split('\n');
                added.removeIf([&](const QString& line) { return before.contains(line); });
                QVERIFY2(added == QStringList{"error truncated-file"},
                         qPrintable(QString(name) + ": " + faultsIn(result)));
            }
        }
    }
};

QUANTLOUPE_SUITE(FileFaultsTest)

} // namespace quantloupe::test

#include "file_faults_test.moc"
