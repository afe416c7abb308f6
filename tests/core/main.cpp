#include "core/platform/this_process.h"
#include "tests/support/suite.h"

#include <QCoreApplication>

int main(int argc, char** argv)
{
    quantloupe::startProgram(argc, argv);
    const QCoreApplication application(argc, argv);
    return quantloupe::test::runSuites(QCoreApplication::arguments());
}
