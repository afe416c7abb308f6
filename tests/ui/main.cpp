#include "core/platform/this_process.h"
#include "tests/support/suite.h"
#include "ui/style/theme.h"

#include <QApplication>

int main(int argc, char** argv)
{
    quantloupe::startProgram(argc, argv);
    if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM"))
        qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    quantloupe::applyTheme(false);
    return quantloupe::test::runSuites(QApplication::arguments());
}
