// The command line where no GPU can be had. Hiding the devices makes that so on any machine.

#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {

class DevicesTest : public QObject {
    Q_OBJECT

private slots:
    void aMissingGpuIsExplainedBeforeAnyFileIsRead()
    {
        const QRegularExpression cause("without the CUDA Toolkit|NVIDIA driver|CUDA cannot start");
        for (const char* line :
             {"analyze absent --device cuda", "dequantize absent -o out --device CUDA:0"}) {
            Program program;
            program.setVariable("CUDA_VISIBLE_DEVICES", "-1");
            const Outcome outcome = program.run(line);
            QCOMPARE(outcome.status, 3);
            VERIFY_CONTAINS(outcome.err, cause);
        }
    }

    void wrongUsageComesFirst()
    {
        for (const char* options : {"--device tpu", "--simd mmx", "--device cuda --simd scalar"})
            QCOMPARE(Program().run(QString("analyze absent ") + options).status, 2);
    }

    void aSmallJobNeverLooksForTheDriver()
    {
        const auto looksForDriver = [](const char* line) {
            Program program;
            program.setVariable("LD_DEBUG", "libs");
            return program.run(line).err.contains("libcuda.so");
        };
        if (!looksForDriver("analyze absent --device cuda"))
            QSKIP("This build has no CUDA support.");
        for (const char* line : {"--version", "analyze demo --json", "dequantize demo -o out"})
            QVERIFY2(!looksForDriver(line), line);
    }
};

QUANTLOUPE_SUITE(DevicesTest)

} // namespace quantloupe::test

#include "devices_test.moc"
