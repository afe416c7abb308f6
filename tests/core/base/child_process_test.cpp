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

private slots:
    void bringsBackAnswersAndErrors()
    {
        const std::string answer(200'000, 'x');
        QVERIFY(runInChild([&](const auto&) { return std::string(answer); }, limits) == answer);
        const auto refuse = [](const auto&) -> std::string { throw inputError("No."); };
        QCOMPARE(test::refusal(Error::Kind::Input, [&] { runInChild(refuse, limits); }), "No.");
    }

    void outlivesACrashAndAHang()
    {
        QVERIFY(!runInChild([](const auto&) { return std::to_string(std::raise(SIGSEGV)); }, limits));
        const auto spin = [](const auto&) {
            for (volatile bool spins = true; spins;) {
            }
            return std::string();
        };
        QVERIFY(!runInChild(spin, limits));
    }
};

QUANTLOUPE_SUITE(ChildProcessTest)
#include "child_process_test.moc"
