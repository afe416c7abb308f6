#include "core/opening/checkpoint.h"
#include "core/opening/model_files.h"
#include "tests/support/exercise.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <random>

using namespace quantloupe;

namespace {

/// Cuts a file, or changes a few bytes near its ends, where headers and directories are.
std::string mutated(std::string bytes, std::mt19937& random)
{
    const std::size_t kind = random() % 4;
    if (kind == 0)
        return bytes.substr(0, random() % bytes.size());
    for (std::size_t change = 0; change < kind; ++change) {
        const std::size_t distance =
            random() % std::min<std::size_t>(bytes.size(), std::size_t{64} << (random() % 7));
        char& byte = bytes[random() % 4 == 0 ? bytes.size() - 1 - distance : distance];
        constexpr std::string_view likely("\0\1\x7F\x80\xFF"
                                          "0129-",
                                          10);
        byte = random() % 2 == 0 ? likely[random() % likely.size()] : static_cast<char>(random());
    }
    return bytes;
}

/// How many mutants are refused. Anything but an input Error with a message fails the test.
int refusedMutants(const fs::path& folder, int rounds)
{
    std::mt19937 random(7);
    int refused = 0;
    for (const fs::path& file : folderEntries(folder)) {
        const std::string sound = test::readFile(file);
        for (int round = 0; round < rounds; ++round) {
            test::writeFile(file, mutated(sound, random));
            try {
                const auto checkpoint = Checkpoint::open(folder);
                for (const auto& tensor : checkpoint->tensors)
                    test::exerciseTensor(*tensor);
            } catch (const Error& error) {
                if (error.kind() != Error::Kind::Input || std::string_view(error.what()).size() < 20)
                    throw;
                ++refused;
            }
        }
        test::writeFile(file, sound);
    }
    return refused;
}

} // namespace

class MutationTest : public QObject {
    Q_OBJECT

private slots:
    void aModelOfOurOwnIsReadOrRefused()
    {
        const test::Scratch folder;
        test::writeFile(folder / "a.safetensors",
                        test::safetensorsBytes({{"p.weight", "F8_E4M3", {2, 3}, "abcdef"},
                                                test::floatTensor("p.weight_scale_inv", {1, 2}, {1, 2})}));
        test::writeFile(folder / "model.safetensors.index.json",
                        R"({"weight_map": {"p.weight": "a.safetensors"}})");
        test::writeFile(folder / "config.json", R"({"quantization_config": {"weight_block_size": [2, 2]}})");
        QVERIFY(refusedMutants(folder.path(), 300) > 0);
    }

    void everyFixtureIsReadOrRefused_data()
    {
        QTest::addColumn<QString>("name");
        if (test::fixture("").empty())
            QSKIP("The reference checkpoints are not here.");
        for (const fs::path& entry : folderEntries(test::fixture(""))) {
            if (entryKindOf(entry) == EntryKind::Folder)
                QTest::newRow(entry.filename().c_str()) << QString(entry.filename().c_str());
        }
    }

    void everyFixtureIsReadOrRefused()
    {
        QFETCH(QString, name);
        const test::Scratch folder;
        for (const fs::path& file : folderEntries(test::fixture(name.toStdString()) / "checkpoint"))
            test::writeFile(folder / file.filename(), test::readFile(file));
        QVERIFY(refusedMutants(folder.path(), 60) > 0);
    }
};

QUANTLOUPE_SUITE(MutationTest)
#include "mutation_test.moc"
