// What the product relies on `fs` for. On Linux this holds the expectations against the standard library, and
// on Windows it holds quantloupe's own `fs` against the same expectations.

#include "core/platform/file_system.h"

#include "core/platform/folders.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

class FileSystemTest : public QObject {
    Q_OBJECT

    static QString textOf(const fs::path& path) { return QString::fromStdString(path.string()); }

private slots:
    void pathsKeepForwardSlashesAndAnyBytes()
    {
        const fs::path file = fs::path("hf://owner/name@main") / "\u6A21\u578B" / "model.tar.gz";
        QCOMPARE(textOf(file), "hf://owner/name@main/\u6A21\u578B/model.tar.gz");
        QCOMPARE(textOf(file.parent_path().parent_path()), "hf://owner/name@main");
        QCOMPARE(textOf(file.stem()) + ' ' + textOf(file.extension()), "model.tar .gz");
        QCOMPARE(textOf(fs::path("a/./b/../c/").lexically_normal()), "a/c/");
        QCOMPARE(textOf(fs::path("a/b/c").lexically_relative("a/d")), "../b/c");
        QVERIFY((fs::path("a") / "\xFF").string() == "a/\xFF");
        QVERIFY(fs::path("a//b") == fs::path("a/b") && fs::path("a/b") < fs::path("a.b"));
        QVERIFY(staysInFolder("a/b..c") && !staysInFolder("a/../../b") && !staysInFolder("/a"));
    }

    void windowsHasDrivesAndShares()
    {
#ifdef _WIN32
        QCOMPARE(textOf(R"(\\?\C:\models\a)"), "C:/models/a");
        QVERIFY(fs::path("C:/a").is_absolute() && !fs::path("C:a").is_absolute() &&
                !fs::path("/a").is_absolute());
        const fs::path shared = R"(\\?\UNC\server\share\a\..\b)";
        QCOMPARE(textOf(shared.lexically_normal()), "//server/share/b");
        QCOMPARE(textOf(fs::path("//server/share/a").parent_path().parent_path()), "//server/share/");
        QCOMPARE(textOf(fs::path("C:/a") / shared), "//server/share/a/../b");
        for (const char* name : {R"(..\a)", "C:a", R"(C:\a)", R"(\a)", R"(\\server\share\a)"})
            QVERIFY2(!staysInFolder(name), name);

        const test::Scratch folder;
        std::error_code error;
        QVERIFY(!fs::create_directory(folder / "ab:stream", error) && error);
        QVERIFY(!fs::exists(folder / "ab") && !fs::is_regular_file("NUL", error));
#else
        QVERIFY(staysInFolder(R"(..\a)") && staysInFolder("C:a"));
#endif
    }

    void longPathsInAnyScriptWork()
    {
        const test::Scratch folder;
        fs::path deep = folder / "top";
        for (int level = 0; level < 12; ++level)
            deep /= "\u043C\u043E\u0434\u0435\u043B\u044C \u6A21\u578B \U0001F642 and some more";
        QVERIFY(fs::create_directories(deep / "old"));
        fs::rename(deep / "old", deep / "new");
        std::error_code error;
        QVERIFY(listFolder(deep, error) == std::vector{deep / "new"});
        QVERIFY(fs::equivalent(deep / "new/..", deep, error) && !fs::equivalent(deep / "new", deep, error));
        QCOMPARE(textOf(fs::weakly_canonical(deep / "new/../absent")),
                 textOf(fs::canonical(deep, error) / "absent"));
        QVERIFY(fs::space(deep).available > 0);
        fs::remove_all(folder / "top");
        QVERIFY(listFolder(folder.path(), error).empty() && !error);
    }

    void readOnlyFilesAreReplacedAndRemoved()
    {
        const test::Scratch folder;
        std::error_code error;
        for (const char* name : {"a", "b"}) {
            test::writeFile(folder / name, name);
            fs::permissions(folder / name, fs::perms::owner_write, fs::perm_options::remove, error);
        }
        fs::rename(folder / "a", folder / "b");
        QCOMPARE(test::readFile(folder / "b"), "a");
        QCOMPARE(fs::status(folder / "b", error).permissions() & fs::perms::owner_write, fs::perms::none);
        QVERIFY(fs::remove(folder / "b") && !fs::remove(folder / "b"));
    }

    void timesKeepTenthsOfMicroseconds()
    {
        const test::Scratch folder;
        test::writeFile(folder / "a", "");
        std::error_code error;
        const auto now = std::chrono::floor<std::chrono::seconds>(fs::last_write_time(folder / "a", error));
        QVERIFY(std::chrono::abs(now - fs::file_time_type::clock::now()) < std::chrono::hours(1));
        const fs::file_time_type time = now - std::chrono::nanoseconds(123'456'700);
        fs::last_write_time(folder / "a", time, error);
        QVERIFY(fs::last_write_time(folder / "a", error) == time);
    }

    void removingALinkLeavesWhatIsBehindIt()
    {
        const test::Scratch folder;
        test::writeFile(folder / "mine/file", "kept");
        fs::create_directory(folder / "work");
        if (!test::canMakeLinks())
            QSKIP("No link can be made here.");
        test::makeLink(folder / "mine", folder / "work/link");
        std::error_code error;
        QVERIFY(fs::is_symlink(folder / "work/link") &&
                fs::read_symlink(folder / "work/link", error) == folder / "mine");
        fs::remove_all(folder / "work");
        QCOMPARE(test::readFile(folder / "mine/file"), "kept");
    }
};

QUANTLOUPE_SUITE(FileSystemTest)
#include "file_system_test.moc"
