#include "core/formats/scheme.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

class SchemeTest : public QObject {
    Q_OBJECT

private slots:
    void countsBits_data()
    {
        QTest::addColumn<int>("bits");
        constexpr int elements = 130 * 260;
        QTest::newRow("fp8") << (8 * elements) + (2 * 3 * 32);
        QTest::newRow("e5m2:unscaled") << 8 * elements;
        QTest::newRow("int8:tensor") << (8 * elements) + 32;
        QTest::newRow("INT8:Channel:Scale=BF16") << (8 * elements) + (130 * 16);
        QTest::newRow("int4:group128:asym") << (4 * elements) + (130 * 3 * 36);
        QTest::newRow("mxfp4") << (4 * elements) + (130 * 9 * 8);
        QTest::newRow("nvfp4") << (4 * elements) + (130 * 17 * 8) + 32;
        QTest::newRow("nf4") << (4 * elements) + (529 * 32);
        QTest::newRow("Q8_0") << (8 * elements) + (130 * 9 * 16);
        QTest::newRow("Q4_K") << 16 * elements; // No block divides 260.
    }

    void countsBits()
    {
        QFETCH(int, bits);
        QCOMPARE(parseScheme(QTest::currentDataTag()).storedBits({130, 260}),
                 static_cast<std::uint64_t>(bits));
    }

    void keepsWhatTheUserTyped()
    {
        const auto schemes = parseSchemes("FP8, int4:Group64 ,FP8");
        QCOMPARE(schemes.size(), 2U);
        QCOMPARE(schemes[0].text, "FP8");
        QCOMPARE(schemes[1].text, "int4:Group64");
    }

    void saysWhatWouldBeRight_data()
    {
        QTest::addColumn<QString>("advice");
        QTest::newRow("fp9") << "nvfp4";
        QTest::newRow("fp8,") << "give a preset";
        QTest::newRow("int8") << "int8:channel";
        QTest::newRow("int9:tensor") << "int2";
        QTest::newRow("int8:row") << "groupN";
        QTest::newRow("int8:group0") << "sizes from 1";
        QTest::newRow("int8:group-4") << "sizes from 1";
        QTest::newRow("int8:group99999999999999999999") << "sizes from 1";
        QTest::newRow("int8:block128") << "block128x128";
        QTest::newRow("e4m3:tensor:asym") << "integer formats only";
        QTest::newRow("int4:tensor:asym:full") << "asym or full";
        QTest::newRow("int4:tensor:scale=f16:scale=bf16") << "only once";
        QTest::newRow("int4:tensor:fast") << "pow2";
        QTest::newRow("e4m3:unscaled:pow2") << "no options";
        QTest::newRow("fp8:pow2") << "e4m3:block128x128";
        QTest::newRow("q4_k:search") << "q4_k stands alone";
        for (const char* mix : {"Q4_K_M", "q5_k_s", "IQ3_M", "UD-Q4_K_XL", "i1-IQ4_XS", "Q3_K_L"})
            QTest::newRow(mix) << "names a mix";
        QTest::newRow("IQ2_XXS") << "cannot encode";
    }

    void saysWhatWouldBeRight()
    {
        QFETCH(QString, advice);
        VERIFY_CONTAINS(test::refusal(Error::Kind::Usage, [] { parseSchemes(QTest::currentDataTag()); }),
                        advice);
    }
};

QUANTLOUPE_SUITE(SchemeTest)
#include "scheme_test.moc"
