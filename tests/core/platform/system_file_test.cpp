#include "core/platform/folders.h"
#include "core/platform/system_file.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTemporaryDir>
#include <QTest>

#include <array>

using namespace quantloupe;

class SystemFileTest : public QObject {
    Q_OBJECT

    QTemporaryDir m_folder;

    fs::path pathOf(const char* name) const { return m_folder.filePath(name).toStdString(); }

private slots:
    void readsBackWhatItWroteUpToTheEnd()
    {
        constexpr std::uint64_t offset = std::uint64_t{5} << 30;
        std::error_code error;
        const SystemFile file = SystemFile::createTemporary(error);
        QVERIFY(!error && !file.writeAt(offset, std::array{std::byte{1}, std::byte{2}}));
        std::array<std::byte, 4> bytes{};
        QCOMPARE(file.readAt(offset - 1, bytes, error), 3U);
        QVERIFY(!error && bytes[1] == std::byte{1} && bytes[2] == std::byte{2});
        QCOMPARE(file.status(error).size, offset + 2);
    }

    void saysWhyAFileDoesNotOpen()
    {
        std::error_code error;
        QVERIFY(!SystemFile::openToRead(pathOf("new"), error).isOpen());
        QVERIFY(error == std::errc::no_such_file_or_directory);
        QVERIFY(SystemFile::create(pathOf("new"), fs::perms::all, error).isOpen() && !error);
        QVERIFY(!SystemFile::create(pathOf("new"), fs::perms::all, error).isOpen());
        QVERIFY(error == std::errc::file_exists);
    }

    void sharesOnlySharedLocks()
    {
        std::error_code error;
        SystemFile first = SystemFile::openToLock(pathOf("lock"), error);
        const SystemFile second = SystemFile::openToLock(pathOf("lock"), error);
        QVERIFY(!first.tryLock(LockMode::Shared) && !second.tryLock(LockMode::Shared));
        second.unlock();
        QVERIFY(second.tryLock(LockMode::Exclusive) == std::errc::operation_would_block);
        QVERIFY(!first.close());
        QVERIFY(!second.tryLock(LockMode::Exclusive));
    }

    void removesOnlyEmptyFolders()
    {
        create_directories(pathOf("outer/inner"));
        const bool hasLink = test::canMakeLinks();
        if (hasLink)
            test::makeLink(pathOf("outer/inner"), pathOf("link"));
        for (const char* name : {"link", "outer", "outer/inner"})
            removeFolderIfEmpty(pathOf(name));
        QVERIFY(is_symlink(pathOf("link")) == hasLink && exists(pathOf("outer")) &&
                !exists(pathOf("outer/inner")));
    }
};

QUANTLOUPE_SUITE(SystemFileTest)
#include "system_file_test.moc"
