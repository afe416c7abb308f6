#include "core/writing/checkpoint_writer.h"

#include "core/compute/backends.h"
#include "core/containers/safetensors.h"
#include "core/opening/file_names.h"
#include "core/writing/model_folder.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <QTest>

using namespace quantloupe;

class CheckpointWriterTest : public QObject {
    Q_OBJECT

    test::Scratch m_input;
    std::shared_ptr<const Checkpoint> m_checkpoint;

    /// `count` arrays of one byte.
    WriteJob jobOf(std::size_t count, const std::string& prefix = "a") const
    {
        WriteJob job{.metadata = outputMetadata(*m_checkpoint), .config = m_checkpoint->config};
        for (std::size_t index = 0; index < count; ++index)
            job.units.push_back(
                {{{.name = prefix + std::to_string(index), .dtype = DType::U8, .shape = {1}}}});
        job.fillShard = [](std::size_t, std::span<const WriteUnit> units, const OutputFile& file,
                           Scheduler&) {
            for (const WriteUnit& unit : units)
                file.write(unit.arrays.front().offset, "x");
            return std::string();
        };
        job.onShard = [](std::size_t, const std::string&) {};
        return job;
    }

    QString writeAndList(WriteJob job, const WriteOptions& options) const
    {
        writeCheckpoint(*m_checkpoint, std::move(job), options, {openBackend({"cpu"})});
        return fileNamesText(folderEntries(options.output)).c_str();
    }

    QString refusalOf(const WriteJob& job) const
    {
        return test::refusal(Error::Kind::Output, [&] { listOutputFiles(*m_checkpoint, job, {}); });
    }

private slots:
    void initTestCase()
    {
        test::writeFile(m_input / "model.safetensors", test::safetensorsBytes({{"a", "U8", {1}, "x"}}));
        test::writeFile(m_input / "config.json", R"({"model_type": "llama"})");
        test::writeFile(m_input / "tokenizer.json", "{}");
        m_checkpoint = Checkpoint::open(m_input.path());
    }

    void aPartOfAModelHasNoNameThatLoadersLookFor()
    {
        const test::Scratch out;
        const WriteOptions forced{.output = out / "out", .force = true};
        const QString whole = "config.json, model.safetensors, tokenizer.json";
        WriteJob part = jobOf(2);
        part.isWholeModel = false;
        QCOMPARE(writeAndList(jobOf(2), forced), whole);
        QCOMPARE(writeAndList(part, {.output = forced.output, .maxShardBytes = 1, .force = true}),
                 "tensors-00001-of-00002.safetensors, tensors-00002-of-00002.safetensors, "
                 "tensors.safetensors.index.json");
        QCOMPARE(Checkpoint::open(forced.output)->tensors.size(), 2U);
        QCOMPARE(writeAndList(part, forced), "tensors.safetensors");
        QCOMPARE(Checkpoint::open(forced.output)->tensors.size(), 2U);
        QCOMPARE(writeAndList(jobOf(2), forced), whole);
        QCOMPARE(folderEntries(out.path()).size(), 1U);
    }

    void anotherInputIsNeverReplaced()
    {
        const test::Scratch out;
        test::writeFile(out / "model.safetensors", "importance");
        WriteJob job = jobOf(1);
        job.otherInputs = {out / "model.safetensors"};
        const auto replace = [&] { writeAndList(job, {.output = out.path(), .force = true}); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Output, replace), "is an input");
        QCOMPARE(test::readFile(out / "model.safetensors"), "importance");
    }

    void aHeaderPastTheLimitIsCutOrRefused()
    {
        WriteJob job = jobOf(2, std::string(maxHeaderBytes / 2, 'a'));
        QCOMPARE(listOutputFiles(*m_checkpoint, job, {}).front().name, "model-00001-of-00002.safetensors");
        job.isSingleFile = true;
        VERIFY_CONTAINS(refusalOf(job), "bytes in its header, past the limit");
    }

    void aConfigPastTheLimitIsRefused()
    {
        Config nested = 1;
        for (int depth = 0; depth <= maxJsonDepth; ++depth)
            nested = Config{{"a", std::move(nested)}};
        WriteJob job = jobOf(1);
        job.config = std::make_shared<Config>(std::move(nested));
        const auto list = [&] { listOutputFiles(*m_checkpoint, job, {}); };
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, list), "config.json of the output");
    }
};

QUANTLOUPE_SUITE(CheckpointWriterTest)
#include "checkpoint_writer_test.moc"
