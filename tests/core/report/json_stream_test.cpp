#include "core/report/json_stream.h"

#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTest>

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

    void eachRowIsWrittenBeforeTheNextIsMade()
    {
        std::string text;
        JsonStream json([&text](std::string_view piece) { text += piece; }, "test/1");
        json.rows("rows", std::vector{1, 2},
                  [&text](int row) { return Json(row == 1 ? "first" : text.substr(text.size() - 6, 5)); });
        QVERIFY2(text.ends_with("\"first\",\n    \"first\"\n  ]"), text.c_str());
    }
};

QUANTLOUPE_SUITE(JsonStreamTest)

} // namespace quantloupe::test

#include "json_stream_test.moc"
