// The real program is killed, stopped and starved of space while it writes, and then run again.

#include "tests/app/signal_at_change.h"
#include "tests/support/suite.h"

#include <QTest>

#include <csignal>
#include <set>

namespace quantloupe::test {
namespace {

using FileContents = std::map<std::string, std::string>;

FileContents filesUnder(const fs::path& folder)
{
    FileContents files;
    std::error_code absent;
    for (const auto& entry : fs::recursive_directory_iterator(folder, absent)) {
        if (entry.is_regular_file())
            files[entry.path().lexically_relative(folder)] = readFile(entry.path());
    }
    return files;
}

FileContents withoutWorkFolder(FileContents files)
{
    std::erase_if(files, [](const auto& file) {
        return file.first.starts_with("output.quantloupe-partial/") ||
               file.first.starts_with("out.replaced/");
    });
    return files;
}

/// Without this, no loader takes the files for a whole model.
bool hasEveryShard(const FileContents& files)
{
    int shards = 0;
    int wanted = 1;
    for (const auto& file : files) {
        const QString name = file.first.c_str();
        if (name.endsWith(".safetensors")) {
            ++shards;
            wanted = std::max(wanted, name.section("-of-", 1).left(5).toInt());
        }
    }
    return shards >= wanted;
}

int finishedShardsUnder(const fs::path& folder)
{
    return static_cast<int>(std::ranges::count_if(
        filesUnder(folder), [](const auto& file) { return file.first.ends_with(".done"); }));
}

/// Three layers, which make three shards of growing size. A NaN in each gives each shard a finding.
void writeModelToResume(const fs::path& folder, bool withNan)
{
    std::vector<RawTensor> tensors;
    for (const int layer : {0, 1, 2}) {
        const std::int64_t rows = std::int64_t{32} << (2 * layer);
        std::vector<float> values = gaussian(rows * 128, layer);
        values.front() = withNan ? std::nanf("") : 1;
        tensors.push_back(floatTensor("model.layers." + std::to_string(layer) + ".mlp.down_proj.weight",
                                      {rows, 128}, values));
    }
    writeFile(folder / "model.safetensors", safetensorsBytes(tensors));
    writeFile(folder / "config.json", R"({"torch_dtype": "float32"})");
    writeFile(folder / "1_Pooling/config.json", "{}");
}

/// What a run says of the values that it wrote.
nlohmann::json reportOfValues(const Outcome& outcome)
{
    nlohmann::json report = outcome.json();
    for (const char* key : {"free_bytes", "resumed_shards", "resumed_bytes", "set_aside"})
        report.erase(key);
    std::erase_if(report["findings"].get_ref<nlohmann::json::array_t&>(),
                  [](const nlohmann::json& finding) { return finding["code"] == "files-kept"; });
    return report;
}

} // namespace

class LongWritesTest : public QObject {
    Q_OBJECT

    const Scratch m_input;
    FileContents m_inputFiles;

    /// The command of the current row of global data.
    QString command() const
    {
        QFETCH_GLOBAL(QString, start);
        return start + " \"" + m_input.path().c_str() + "\" -o out --shard-size 1kB --device cpu --json";
    }

    /// Leaves two of the three shards: the third is over the limit, which is in blocks of 512 bytes.
    void failInThirdShard(Program& program) const
    {
        program.setPrelude("ulimit -f 100");
        const Outcome outcome = program.run(command());
        program.setPrelude(":");
        QCOMPARE(outcome.status, 3);
        VERIFY_CONTAINS(outcome.err, "File too large. 2 of 3 shards (");
        VERIFY_CONTAINS(outcome.err, "kept in out.quantloupe-partial;");
        QCOMPARE(program.entries(), QStringList{"out.quantloupe-partial"});
    }

    FileContents uninterrupted(const QString& options = {}) const
    {
        Program program;
        program.run(command() + options);
        return filesUnder(program / "out");
    }

private slots:
    void initTestCase_data()
    {
        QTest::addColumn<QString>("start");
        QTest::newRow("dequantize") << "dequantize --dtype f16 --allow nonfinite-weight";
        QTest::newRow("quantize") << "quantize --scheme int8:channel";
    }

    void init()
    {
        QFETCH_GLOBAL(QString, start);
        writeModelToResume(m_input.path(), start.startsWith("dequantize"));
        m_inputFiles = filesUnder(m_input.path());
    }

    void cleanup() { QVERIFY(filesUnder(m_input.path()) == m_inputFiles); }

    void resumesAfterEveryChange_data()
    {
        QTest::addColumn<int>("signal");
        QTest::addColumn<QString>("before");
        QTest::newRow("killed") << SIGKILL << "nothing";
        QTest::newRow("killed in an empty folder") << SIGKILL << "folder";
        QTest::newRow("killed over a model") << SIGKILL << "model";
        QTest::newRow("Ctrl+C") << SIGINT << "nothing";
    }

    void resumesAfterEveryChange()
    {
        QFETCH(int, signal);
        QFETCH(QString, before);
        const QString line = command() + (before == "model" ? " --force" : "");
        Program reference;
        const nlohmann::json report = reportOfValues(reference.run(line));
        const FileContents whole = filesUnder(reference / "out");
        FileContents old;
        for (const auto& file : before == "model" ? whole : FileContents())
            old[file.first] = "old";
        // Its configs may be the user's work, so every run that ends must have set them aside.
        const auto keepsTheOldConfigs = [&](const Program& program) {
            const FileContents files = filesUnder(program / ".");
            return std::ranges::count_if(files, [](const auto& file) {
                       return file.first.ends_with("config.json") && file.second == "old";
                   }) == (old.empty() ? 0 : 2);
        };

        std::set<int> resumedCounts;
        for (int change = 1;; ++change) {
            Program program;
            if (before != "nothing")
                fs::create_directory(program / "out");
            for (const auto& [name, bytes] : old)
                writeFile(program / "out" / name, bytes);
            signalAtChange(program, signal, change);
            const Outcome stopped = program.run(line);
            if (stopped.status == 0)
                break;
            const std::string where = "after change " + std::to_string(change);
            QCOMPARE(stopped.status, 128 + signal);
            QVERIFY2(keepsTheOldConfigs(program), where.c_str());
            const FileContents left = withoutWorkFolder(filesUnder(program / "out"));
            if (left == whole)
                continue;
            QVERIFY2(left == old || !hasEveryShard(left), where.c_str());
            QCOMPARE(fs::exists(program / "out"), before != "nothing");
            const int finished = finishedShardsUnder(program / ".");
            if (signal == SIGINT) {
                VERIFY_CONTAINS(stopped.err, finished == 0 ? QString("nothing was written")
                                                           : QString("%1 of 3 shards").arg(finished));
                QCOMPARE(program.entries().size(), finished == 0 ? 0 : 1);
            }

            signalAtChange(program, 0, 0);
            const Outcome resumed = program.run(line);
            QCOMPARE(resumed.err, "");
            COMPARE_JSON(resumed.json().at("resumed_shards"), finished);
            COMPARE_JSON(reportOfValues(resumed), report);
            QVERIFY2(filesUnder(program / "out") == whole, where.c_str());
            QVERIFY2(keepsTheOldConfigs(program), where.c_str());
            QCOMPARE(program.entries().join(' '), old.empty() ? "out" : "out out.replaced");
            resumedCounts.insert(finished);
        }
        QVERIFY(resumedCounts.contains(0) && resumedCounts.contains(2));
    }

    void resumesAfterALimitOnFileSize()
    {
        Program program;
        failInThirdShard(program);
        const FileContents left = filesUnder(program / ".");
        const nlohmann::json dry = program.run(command() + " --dry-run").json();
        QVERIFY(filesUnder(program / ".") == left);
        const FileContents whole = uninterrupted();
        COMPARE_JSON(dry.at("resumed_bytes"), whole.at("model-00001-of-00003.safetensors").size() +
                                                  whole.at("model-00002-of-00003.safetensors").size());

        fs::create_directory(program / "out");
        VERIFY_CONTAINS(program.run(command().remove("--json")).out, "Resumed after 2 shards");
        QVERIFY(filesUnder(program / "out") == whole);
        QCOMPARE(program.entries(), QStringList{"out"});
    }

    void resumesAfterAFullDisk()
    {
        Program program;
        program.executable = "unshare";
        fs::create_directory(program / "disk");
        if (program.run("-rm mount -t tmpfs none disk").status != 0)
            QSKIP("A small tmpfs cannot be mounted here.");
        // Room for the bytes, but not for files in whole pages: the job starts, and then runs out.
        const FileContents whole = uninterrupted();
        std::size_t bytes = 0;
        for (const auto& file : whole)
            bytes += file.second.size();
        writeFile(program / "script",
                  R"(size=$1; shift
            mount -t tmpfs -o size=8k none disk && cd disk || exit
            "$@" 2>../refused
            mount -o remount,size="$size" .
            "$@" 2>../full
            "$@" --dry-run >../dry
            ls >../left
            mount -o remount,size=4m . && "$@" && cp -r out ..)");
        const Outcome resumed =
            program.run(QString("-rm sh script %1 \"%2\" ").arg(bytes).arg(QUANTLOUPE_PROGRAM) + command());
        VERIFY_CONTAINS(readFile(program / "full").c_str(), "No space left on device. 2 of 3 shards");
        VERIFY_CONTAINS(readFile(program / "refused").c_str(), "and only 8.00 KiB is free");
        const std::string dry = readFile(program / "dry");
        QVERIFY(nlohmann::json::parse(dry).at("free_bytes").get<std::size_t>() < bytes);
        QVERIFY(dry.find("no-space") == std::string::npos);
        QCOMPARE(readFile(program / "left"), "out.quantloupe-partial\n");
        COMPARE_JSON(resumed.json().at("resumed_shards"), 2);
        QVERIFY(filesUnder(program / "out") == whole);
    }

    void aShardCutShortIsWrittenAgain()
    {
        Program program;
        failInThirdShard(program);
        for (const auto& file : filesUnder(program / ".")) {
            if (file.first.ends_with("/0.data"))
                fs::resize_file(program / file.first, 100);
        }
        COMPARE_JSON(program.run(command()).json().at("resumed_shards"), 1);
        QVERIFY(filesUnder(program / "out") == uninterrupted());
    }

    void anotherJobOrInputStartsAfresh()
    {
        for (const bool touchesInput : {false, true}) {
            Program program;
            failInThirdShard(program);
            const fs::path weights = m_input / "model.safetensors";
            if (touchesInput)
                last_write_time(weights, last_write_time(weights) + std::chrono::seconds(2));
            const QString options = touchesInput ? "" : " --shard-size 1GB";
            const Outcome outcome = program.run(command() + options);
            COMPARE_JSON(outcome.json().at("resumed_shards"), 0);
            VERIFY_CONTAINS(outcome.out, touchesInput ? "has changed since" : "other options");
            QVERIFY(filesUnder(program / "out") == uninterrupted(options));
            QCOMPARE(program.entries(), QStringList{"out"});
        }
    }

    void aSecondRunIsTurnedAway()
    {
        Program first;
        signalAtChange(first, SIGSTOP, 3);
        first.start(command());
        QVERIFY(QTest::qWaitFor([&] { return filesUnder(first / ".").size() > 1; }, 30'000));
        Program second;
        const Outcome refused = second.run(command() + " --force -o \"" + (first / "out").c_str() + '"');
        const auto goOn = [&] {
            first.signal(SIGCONT);
            return fs::exists(first / "out");
        };
        QVERIFY(QTest::qWaitFor(goOn, 30'000));
        QCOMPARE(first.finish().status, 0);
        QCOMPARE(refused.status, 3);
        VERIFY_CONTAINS(refused.err, "Another run is writing");
        QVERIFY(filesUnder(first / "out") == uninterrupted());
    }
};

QUANTLOUPE_SUITE(LongWritesTest)

} // namespace quantloupe::test

#include "long_writes_test.moc"
