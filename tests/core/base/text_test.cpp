#include "core/base/byte_size.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>
#include <nlohmann/json.hpp>

using namespace quantloupe;

class TextTest : public QObject {
    Q_OBJECT

private slots:
    void sizesAreReadAsPeopleTypeThem()
    {
        const std::map<std::string, std::uint64_t> sizes{{"5GB", 5'000'000'000},
                                                         {" 4.1 gb", 4'100'000'000},
                                                         {"500MiB", 524'288'000},
                                                         {"1.5kib", 1536},
                                                         {"2TB", 2'000'000'000'000},
                                                         {"123", 123},
                                                         {"7 B", 7}};
        for (const auto& [text, bytes] : sizes)
            QCOMPARE(parseByteSize(text, "--size"), bytes);
        for (const char* text : {"", "GB", "0", "-1GB", "1,5GB", "4.5", "5G", "5GBs", "nan", "inf", "1e30TB"})
            VERIFY_CONTAINS(test::refusal(Error::Kind::Usage, [&] { parseByteSize(text, "--size"); }),
                            "--size");
    }

    void ordersNumbersByValue()
    {
        const std::vector<std::string> names{
            "", "a", "a.02.b", "a.2.b", "a.2.c", "a.10", "a.99999999999999999999", "b"};
        for (std::size_t i = 0; i < names.size(); ++i) {
            for (std::size_t j = 0; j < names.size(); ++j)
                QCOMPARE(naturalLess(names[i], names[j]), i < j);
        }
    }

    void matchesWholeNames()
    {
        QVERIFY(matchesGlob("layers.3.mlp/up.weight", "*.[0-4].*up*"));
        QVERIFY(!matchesGlob("layers.3.mlp", "mlp"));
        QVERIFY(matchesGlob("w[0]", "w[0]"));
        QVERIFY(matchesGlob("a7]-*", R"([!b-z][[:digit:]][]x][x-]\*)") && !matchesGlob("b", "[^a-c]"));
        QVERIFY(matchesGlob("a[b", "a[?") && matchesGlob("abcbd", "a*b?") && !matchesGlob("abc", "a*b"));
    }

    void writesSizesAndCounts()
    {
        QCOMPARE(bytesText(1023), "1023 B");
        QCOMPARE(bytesText(3U << 29), "1.50 GiB");
        QCOMPARE(countText(1234567, "byte"), "1,234,567 bytes");
        QCOMPARE(countText(1, "byte"), "1 byte");
    }

    void configsKeepPythonsNumbers()
    {
        const Config config =
            parseConfig("\xEF\xBB\xBF{\"a\": [NaN, -Infinity],\r\n\"b\": \"NaN \\\" [\"}", "c.json");
        QCOMPARE(configString(config, "b"), "NaN \" [");
        VERIFY_CONTAINS(configText(config).c_str(), "NaN,\n    -Infinity\n");
    }

    void configsHaveLimits()
    {
        const auto refusal = [](const std::string& text) {
            return test::refusal(Error::Kind::Input, [&] { parseConfig(text, "c.json"); });
        };
        VERIFY_CONTAINS(refusal(std::string(100000, '[')), "c.json is nested past");
        VERIFY_CONTAINS(refusal(std::string(maxConfigValues + 1, ',')), "8,000,000 values");
        VERIFY_CONTAINS(refusal(std::string(maxConfigBytes + 1, ' ')), "limit of 256 MiB");
        VERIFY_CONTAINS(refusal("{\n\"a\": }"), "c.json is not valid JSON: parse error at line 2");
    }
};

QUANTLOUPE_SUITE(TextTest)
#include "text_test.moc"
