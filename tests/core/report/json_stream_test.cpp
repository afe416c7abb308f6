#include "core/report/json_stream.h"

#include "core/scheduling/parallel.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTest>

#include <numeric>

namespace quantloupe::test {

class JsonStreamTest : public QObject {
    Q_OBJECT

private slots:
    void anotherParserReadsAwkwardValues()
    {
        std::string text;
        JsonStream json([&text](std::string_view piece) { text += piece; }, "test/1");
        json.member("name", "a\"\n\xFF");
        json.rows("numbers", std::vector<double>{1e-300, INFINITY, NAN}, numberOrNull);
        json.findings({});
        json.finish();

        const QJsonObject document = QJsonDocument::fromJson(QByteArray::fromStdString(text)).object();
        QCOMPARE(document["schema"], "test/1");
        QCOMPARE(document["name"].toString(), QString("a\"\n\uFFFD"));
        QCOMPARE(document["numbers"].toArray(), (QJsonArray{1e-300, QJsonValue::Null, QJsonValue::Null}));
        QCOMPARE(document["findings"], QJsonArray());
    }

    void rowsAreWrittenInOrderWhileLaterOnesAreMade()
    {
        setDefaultThreads(4);
        std::string text;
        JsonStream json([&text](std::string_view piece) { text += piece; }, "test/1");
        std::vector<int> numbers(10'000);
        std::iota(numbers.begin(), numbers.end(), 0);
        json.rows("rows", numbers, [&text](int row) { return Json{row, text.size()}; });
        json.finish();

        const QJsonArray rows = QJsonDocument::fromJson(QByteArray::fromStdString(text))["rows"].toArray();
        QCOMPARE(rows.size(), std::ssize(numbers));
        for (const int row : numbers)
            QCOMPARE(rows[row][0].toInt(), row);
        QVERIFY(rows.last()[1].toInteger() > std::ssize(text) / 2);
    }
};

QUANTLOUPE_SUITE(JsonStreamTest)

} // namespace quantloupe::test

#include "json_stream_test.moc"
