#include "core/base/child_process.h"
#include "core/base/error.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <csignal>

using namespace quantloupe;

class ChildProcessTest : public QObject {
    Q_OBJECT

    static constexpr ChildLimits limits{64 << 20, std::chrono::milliseconds(200)};

    using Step = std::function<void()>;

    static std::string echo(const ByteSource& file, const Step& /*step*/)
    {
        return file.name() + file.readText(1, file.size() - 1);
    }

    static std::string refuse(const ByteSource& /*file*/, const Step& /*step*/) { throw inputError("No."); }

    static std::string crash(const ByteSource& /*file*/, const Step& /*step*/)
    {
        return std::to_string(std::raise(SIGSEGV));
    }

    static std::string spin(const ByteSource& /*file*/, const Step& /*step*/)
    {
        for (volatile bool spins = true; spins;) {
        }
        return {};
    }

    const std::shared_ptr<const ByteSource> m_file =
        memorySource("name", std::vector<std::byte>(200'001, std::byte{'x'}));

private slots:
    void bringsBackAnswersAndErrors()
    {
        QVERIFY(runInChild<echo>(*m_file, limits) == "name" + std::string(200'000, 'x'));
        QCOMPARE(test::refusal(Error::Kind::Input, [&] { runInChild<refuse>(*m_file, limits); }), "No.");
    }

    void outlivesACrashAndAHang()
    {
        QVERIFY(!runInChild<crash>(*m_file, limits));
        QVERIFY(!runInChild<spin>(*m_file, limits));
    }
};

QUANTLOUPE_SUITE(ChildProcessTest)
#include "child_process_test.moc"
