// No job mixes two versions of a file, and none calls a change or a want of descriptors damage.

#include "core/analysis/analyze.h"
#include "core/checks/check.h"
#include "core/compare/compare.h"
#include "core/compute/backends.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QScopeGuard>
#include <QTest>

#ifndef _WIN32
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace quantloupe::test {
namespace {

/// Its time is an hour ago, so that a later write changes that on a file system with a coarse clock too.
void writeOldModel(const fs::path& path, unsigned seed)
{
    writeFile(path, safetensorsBytes({floatTensor("w.weight", {64, 64}, gaussian(4096, seed))}));
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
}

#ifndef _WIN32
/// Leaves the process only `spare` more descriptors, until the result goes.
auto limitDescriptors(int spare)
{
    rlimit before{};
    getrlimit(RLIMIT_NOFILE, &before);
    const int next = open("/dev/null", O_RDONLY | O_CLOEXEC);
    close(next);
    const rlimit lowered{static_cast<rlim_t>(next + spare), before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &lowered);
    return qScopeGuard([before] { setrlimit(RLIMIT_NOFILE, &before); });
}
#endif

} // namespace

class ChangingFileTest : public QObject {
    Q_OBJECT

private slots:
    void aWriteEndsEveryJob()
    {
        const Scratch folder;
        writeOldModel(folder / "a", 1);
        writeOldModel(folder / "b", 2);
        const auto model = Checkpoint::salvage(folder / "a");
        const auto other = Checkpoint::open(folder / "b");
        writeFile(folder / "a", readFile(folder / "b"));

        const Execution execution{openBackend({"cpu"})};
        const std::vector<std::function<void()>> jobs{
            [&] { analyze(*model, {parseSchemes("fp8")}, execution); },
            [&] { check(*model, {}, execution); },
            [&] { compare(*model, *other, pairTensors(*model, *other, {}), execution); },
            [&] { compare(*other, *model, pairTensors(*other, *model, {}), execution); },
        };
        for (const auto& job : jobs)
            VERIFY_CONTAINS(refusal(Error::Kind::Input, job), "/a changed while it was being read");
    }

    void anOpenFileOutlivesItsName()
    {
        const Scratch folder;
        writeFile(folder / "a", "old");
        const auto file = openFile(folder / "a");
        writeFile(folder / "b", "new");
        std::error_code error;
        rename(folder / "b", folder / "a", error);
        QCOMPARE(file->readStart(3), "old");
        if (error == std::errc::permission_denied)
            QSKIP("This file system cannot replace a file that is open.");
        QCOMPARE(readFile(folder / "a"), "new");
    }

    void aFileThatCannotStayOpenIsNotMistakenForItsSuccessor()
    {
#ifdef _WIN32
        QSKIP("Windows has no such limit on open files.");
#else
        const Scratch folder;
        writeOldModel(folder / "a", 1);
        writeOldModel(folder / "b", 2);
        fs::last_write_time(folder / "b", fs::last_write_time(folder / "a"));
        const auto limit = limitDescriptors(2);
        const auto file = openFile(folder / "a");
        QCOMPARE(file->readText(8, 1), "{");
        rename(folder / "b", folder / "a");
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { file->readStart(1); }), "changed while");
#endif
    }

    void tooManyOpenFilesAreNoDamage()
    {
#ifdef _WIN32
        QSKIP("Windows has no such limit on open files.");
#else
        const Scratch folder;
        writeOldModel(folder / "a", 1);
        const Execution execution{openBackend({"cpu"})};
        const auto someSpare = limitDescriptors(2);
        const auto model = Checkpoint::salvage(folder / "a");
        const auto noneSpare = limitDescriptors(0);
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { check(*model, {}, execution); }),
                        "too many files are open");
#endif
    }
};

QUANTLOUPE_SUITE(ChangingFileTest)

} // namespace quantloupe::test

#include "changing_file_test.moc"
