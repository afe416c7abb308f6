#include "core/report/document.h"
#include "core/report/make_report.h"
#include "core/report/report_file.h"
#include "core/report/saved_report.h"
#include "tests/support/files.h"
#include "tests/support/sample_evaluation.h"
#include "tests/support/suite.h"

#include <QTest>

#include <algorithm>

namespace quantloupe::test {

class EvaluationReportTest : public QObject {
    Q_OBJECT

    Scratch m_scratch;

    QString written(const Report& report, std::string_view extension) const
    {
        const std::filesystem::path path = m_scratch / ("report" + std::string(extension));
        writeReport(report, {path});
        return QString::fromStdString(readFile(path));
    }

    static document::Section sectionOf(Evaluation evaluation, std::string_view title)
    {
        const document::Document content = document::compose({.result = std::move(evaluation)});
        const auto found = std::ranges::find(content.sections, title, &document::Section::title);
        return found == content.sections.end() ? document::Section() : *found;
    }

    static constexpr std::array<std::string_view, 4> textFormats{".html", ".md", ".csv", ".json"};

private slots:
    void aSavedEvaluationGivesTheSameReports()
    {
        const Report report{"1.2.3", "quantloupe evaluate model", "cpu", sampleEvaluation()};
        writeReport(report, {m_scratch / "saved.h5"});
        const Report reopened = readSavedReport(m_scratch / "saved.h5");
        for (const std::string_view extension : textFormats) {
            const QString text = written(report, extension);
            VERIFY_CONTAINS(text, "int4:group128");
            VERIFY_CONTAINS(text, "predictions of the next token on one text");
            QVERIFY(!text.contains("measures the model's weights") && !text.contains('\x1B'));
            QCOMPARE(written(reopened, extension), text);
        }
    }

    void noFolderReachesAReport()
    {
        Evaluation evaluation = sampleEvaluation();
        evaluation.checkpoint = "/home/secret/model";
        evaluation.text = "/home/secret/a.txt and /home/secret/b.txt";
        evaluation.results[3].name = evaluation.results[5].tiedWith[0] = "/secret/one/copy";
        evaluation.results[5].name = evaluation.results[3].tiedWith[0] = "/secret/two/copy";
        evaluation.results[3].hurtTokens[0].context = "open(\"/home/secret/log\") // why";
        evaluation.findings[0].message = "Cannot run /home/secret/broken.";
        const Report report = makeReport(evaluation, {}, "cpu", {});
        for (const std::string_view extension : textFormats)
            QVERIFY2(!written(report, extension).contains("secret"), std::string(extension).c_str());
        VERIFY_CONTAINS(written(report, ".html"), "between copy and copy (2) is noise");
        QCOMPARE(std::get<Evaluation>(report.result).results[3].hurtTokens[0].context,
                 "open(\"log\") // why");
    }

    void pointsLieWhereTheirFiguresSay()
    {
        const document::Section section = sectionOf(sampleEvaluation(), "Candidates");
        const auto& plot = std::get<document::Scatter>(section.figures.at(0).plot);
        QCOMPARE(plot.across.title, "size (MiB)");
        QCOMPARE(plot.points.size(), 6U);
        QCOMPARE(plot.level.value_or(document::Scatter::Level{}).y, 1.0 / 512);
        const document::Scatter::Point& beaten = plot.points.at(3);
        QVERIFY(beaten.x == 80 && beaten.y == 0.5 && beaten.error == 0.5 / 16 && beaten.isHollow);
        for (const document::Scatter::Point& point : plot.points) {
            QVERIFY(plot.across.low < point.x && point.x < plot.across.high);
            QVERIFY(plot.up.low < point.y - point.error && point.y + point.error < plot.up.high);
        }
        const document::Section layers = sectionOf(sampleEvaluation(), "Layers");
        const auto& lines = std::get<document::Lines>(layers.figures.at(0).plot).lines;
        QVERIFY(lines.at(3).name == beaten.name && lines.at(3).colour == beaten.colour);
        QCOMPARE(lines.back().points.size(), 5U);
    }

    void axesSurviveAnyValues()
    {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        const std::vector<std::vector<double>> cases{
            {}, {0}, {3, 3}, {-1e-9, 1e-12, 20}, {NAN, infinity}, {5e-324, 1e308}, {1e18, 1e18 + 256}};
        for (const auto makeAxis :
             {document::linearAxis, document::countingAxis, document::logarithmicAxis}) {
            for (const std::vector<double>& values : cases) {
                const document::Axis axis = makeAxis("", values);
                QVERIFY(axis.low < axis.high && !axis.ticks.empty() && axis.ticks.size() < 16);
                for (const double value : values)
                    QVERIFY(axis.shareOf(value) >= 0 && axis.shareOf(value) <= 1);
            }
        }
        QCOMPARE((document::Axis{"", 0.01, 100, true}.shareOf(10)), 0.75);
    }

    void awkwardFiguresStillMakeReports()
    {
        Evaluation evaluation = sampleEvaluation();
        evaluation.results[0] = sampleCandidate("identical", CandidateKind::Copy, 0, 0);
        evaluation.results[1].perplexity = std::numeric_limits<double>::infinity();
        VERIFY_CONTAINS(sectionOf(evaluation, "Candidates").figures.at(0).caption.c_str(), "bottom edge");
        for (const std::string_view extension : textFormats) {
            VERIFY_CONTAINS(written({.result = evaluation}, extension), "identical");
            VERIFY_CONTAINS(written({.result = Evaluation{"nothing"}}, extension), "nothing");
        }
    }

    void layersWithOneInputShareARow()
    {
        Evaluation evaluation = sampleEvaluation();
        for (const char* name : {"l.5.attn.q.weight", "l.5.attn.k.weight"})
            evaluation.activations.push_back({name, 5, 40, 1, 2});
        for (const char* name : {"a", "b.weight"})
            evaluation.activations.push_back({name, 6, 20, 1, 2});
        const document::Table table = sectionOf(evaluation, "Activations").table.value_or(document::Table{});
        QStringList names;
        for (const std::vector<document::Cell>& row : table.rows)
            names << QString::fromStdString(row.front().text);
        const QStringList expected{"layers.3.down.weight", "l.5.attn.{q,k}.weight", "{a,b.weight}",
                                   "layers.0.q.weight", "head.weight"};
        QCOMPARE(names, expected);
    }
};

} // namespace quantloupe::test

using quantloupe::test::EvaluationReportTest;
QUANTLOUPE_SUITE(EvaluationReportTest)

#include "evaluation_report_test.moc"
