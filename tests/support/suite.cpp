#include "tests/support/suite.h"

#include <QFileInfo>
#include <QTest>

#include <map>

namespace quantloupe::test {
namespace {

std::map<QString, SuiteFactory>& suites()
{
    static std::map<QString, SuiteFactory> all;
    return all;
}

} // namespace

bool registerSuite(const char* file, SuiteFactory create) noexcept
{
    return suites().emplace(QFileInfo(file).baseName(), create).second;
}

int runSuites(QStringList arguments)
{
    if (arguments.size() > 1) {
        const QString name = arguments.takeAt(1);
        if (!suites().contains(name)) {
            qCritical("There is no suite named %s.", qPrintable(name));
            return 1;
        }
        return QTest::qExec(suites().at(name)().get(), arguments);
    }
    int failed = 0;
    for (const auto& [name, create] : suites())
        failed += QTest::qExec(create().get(), arguments) == 0 ? 0 : 1;
    return failed;
}

} // namespace quantloupe::test
