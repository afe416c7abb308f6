#include "core/results/name_folding.h"

#include "tests/support/suite.h"

#include <QTest>

#include <random>

namespace quantloupe::test {
namespace {

/// A name's kind follows a colon.
QStringList foldedTexts(const QStringList& typed)
{
    std::vector<std::string> storage;
    storage.reserve(typed.size());
    std::vector<NameToFold> names;
    for (const QString& name : typed)
        names.push_back({storage.emplace_back(name.section(':', 0, 0).toStdString()),
                         name.section(':', 1).toStdString()});
    QStringList texts;
    for (const FoldedName& name : foldNames(names))
        texts << QString::fromStdString(name.text);
    return texts;
}

QStringList expandedNames(const QString& text)
{
    const qsizetype open = text.indexOf('{');
    if (open < 0)
        return {text};
    const qsizetype close = text.indexOf('}');
    QStringList names;
    for (const QString& item : text.mid(open + 1, close - open - 1).split(',')) {
        const QStringList range = item.split("..");
        for (int n = range[0].toInt(); n <= range.value(1, range[0]).toInt();
             n += range.value(2, "1").toInt())
            names += expandedNames(text.left(open) + QString::number(n) + text.mid(close + 1));
    }
    return names;
}

} // namespace

class NameFoldingTest : public QObject {
    Q_OBJECT

private slots:
    void folds_data()
    {
        QTest::addColumn<QString>("names");
        QTest::addColumn<QString>("folded");
        QTest::newRow("order of first use") << "z h.0.b h.0.a h.1.b h.1.a" << "z h.{0,1}.b h.{0,1}.a";
        QTest::newRow("runs and gaps") << "l.{0..3} l.5 l.{10..12}" << "l.{0..3,5,10..12}";
        QTest::newRow("every other layer") << "l.{1..31..2}.w" << "l.{1..31..2}.w";
        QTest::newRow("experts") << "l.{3..60}.e.{0..255}.w" << "l.{3..60}.e.{0..255}.w";
        QTest::newRow("a missing expert")
            << "l.{0..2}.e.{0..3} l.3.e.{0..2}" << "l.{0..2}.e.{0..3} l.3.e.{0..2}";
        QTest::newRow("kinds") << "l.0:a l.1:b l.2:a" << "l.{0,2} l.1";
        QTest::newRow("keras") << "dense_1/kernel dense_2/kernel" << "dense_{1,2}/kernel";
        QTest::newRow("not numbers") << "fc1 fc2 l.01 l.02 l.99999999999"
                                     << "fc1 fc2 l.01 l.02 l.99999999999";
    }

    void folds()
    {
        QFETCH(QString, names);
        QFETCH(QString, folded);
        QStringList all;
        for (const QString& name : names.split(' '))
            all += expandedNames(name);
        QCOMPARE(foldedTexts(all).join(' '), folded);
    }

    void foldedNamesSpellExactlyTheOriginals()
    {
        for (unsigned seed = 0; seed < 100; ++seed) {
            std::mt19937 random(seed);
            QStringList names = expandedNames("{0..2}.a.{0..3}.b_{0..11}");
            names.removeIf([&](const QString&) { return random() % 100 < seed; });
            QStringList spelled;
            for (const QString& text : foldedTexts(names))
                spelled += expandedNames(text);
            names.sort();
            spelled.sort();
            QCOMPARE(spelled, names);
        }
    }
};

QUANTLOUPE_SUITE(NameFoldingTest)

} // namespace quantloupe::test

#include "name_folding_test.moc"
