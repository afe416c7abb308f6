#include "core/report/private_paths.h"

#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QDir>
#include <QTest>

using namespace quantloupe;

class PrivatePathsTest : public QObject {
    Q_OBJECT

private slots:
    void foldersOfWindowsAreCutOnEverySystem()
    {
        const PrivatePaths none;
        QCOMPARE(none.scrub(R"(From C:\Users\me\model and "D:/data/me/a.txt".)"),
                 R"(From model and "a.txt".)");
        QCOMPARE(none.scrub(R"(C:\Users\A B\x, D:\C D\y or \\server\home\z)"), "x, y or z");
        QCOMPARE(none.scrub(R"(int4:group32, a\b and https://host/a/b)"),
                 R"(int4:group32, a\b and https://host/a/b)");
    }

    void aFolderWithASpaceIsCutHoweverItWasTyped()
    {
        const test::Scratch folder;
        const fs::path file = folder / "my files/model.gguf";
        const std::string typed =
            QDir::toNativeSeparators(QString::fromStdString(file.string())).toStdString();
        PrivatePaths paths;
        paths.add(typed);
        QCOMPARE(paths.scrub("Cannot open " + typed + " or " + file.string()),
                 "Cannot open model.gguf or model.gguf");
        QCOMPARE(paths.scrubWord(typed), "model.gguf");
        QCOMPARE(paths.scrubWord("--report=" + typed), "--report=model.gguf");
    }
};

QUANTLOUPE_SUITE(PrivatePathsTest)
#include "private_paths_test.moc"
