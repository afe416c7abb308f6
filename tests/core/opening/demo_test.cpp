#include "core/opening/checkpoint.h"
#include "core/tokens/tokenizer.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {

class DemoTest : public QObject {
    Q_OBJECT

private slots:
    void bothDemosHaveATokenizer()
    {
        const std::string text = "The people said: \"año 42\"\n";
        // From the tokenizers library, on the file that `dequantize demo` writes.
        const std::vector<TokenId> ids{84, 1265, 432, 442, 58, 547, 97, 195, 177, 111, 565, 50, 34, 10};
        for (const char* name : {"demo", "demo-faulty"}) {
            const auto tokenizer = Tokenizer::open(*Checkpoint::open(name));
            QCOMPARE(tokenizer->encode(text), ids);
            QCOMPARE(tokenizer->decode(ids), text);
        }
    }
};

QUANTLOUPE_SUITE(DemoTest)

} // namespace quantloupe::test

#include "demo_test.moc"
