#include "core/jobs/export_job.h"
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
        const fs::path path = m_scratch / ("report" + std::string(extension));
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

    void aUsersOwnTextStaysOut()
    {
        Evaluation evaluation = sampleEvaluation(); // Its name is still that of the built-in text.
        evaluation.trace.texts[0] = " secret";
        VERIFY_CONTAINS(written(makeReport(evaluation, {}, "cpu", {}), ".html"), "secret");
        evaluation.trace.isOfBuiltInText = false;
        for (const Report& report : {makeReport(evaluation, {}, "cpu", {}), Report{.result = evaluation}}) {
            for (const std::string_view extension : textFormats)
                QVERIFY(!written(report, extension).contains("secret"));
            VERIFY_CONTAINS(written(report, ".html"), "KL by token");
            writeReport(report, {m_scratch / "own.h5"});
            const auto saved = std::get<Evaluation>(readSavedReport(m_scratch / "own.h5").result);
            QVERIFY(saved.trace.ids.empty() && saved.trace.likeliest.empty() && saved.trace.texts.empty());
            QVERIFY(saved.results[0].likeliest.empty());
            QCOMPARE(saved.results[0].tokenKl, evaluation.results[0].tokenKl);
        }
    }

    void anExportHidesAndProtectsItsInputs()
    {
        const fs::path text = m_scratch / "secret folder" / "notes.md";
        const fs::path copy = m_scratch / "secret copies" / "copy";
        const fs::path plan = m_scratch / "secret plans" / "plan.json";
        writeFile(text, "Mine.");
        ExportJob job{
            .result = sampleEvaluation(), .checkpoint = {"demo"}, .copies = {{copy}}, .otherInputs = {text}};
        std::get<Evaluation>(job.result).findings[0].message = "Cannot run " + copy.string();
        job.reports.commandWords = {"evaluate", "demo", copy, "--text", text, "--plan", plan};
        job.reports.files = {{m_scratch / "exported.html", {plan}}};
        runJob(job);
        const QString page = QString::fromStdString(readFile(m_scratch / "exported.html"));
        VERIFY_CONTAINS(page, "evaluate demo copy <span>--text</span> notes.md");
        QVERIFY(!page.contains("secret"));

        job.reports.files = {{text, {}, /*force=*/true}};
        QVERIFY_THROWS_EXCEPTION(Error, runJob(job));
        QCOMPARE(readFile(text), "Mine.");
    }

    void theHistogramCountsEveryToken()
    {
        const document::Section section = sectionOf(sampleEvaluation(), "Spread of KL");
        const auto& plot = std::get<document::Histograms>(section.figures.at(0).plot);
        QCOMPARE(plot.series.size(), 7U);
        QCOMPARE(plot.series[0].name, "int4:group128");
        const auto& [edges, counts] = plot.series[0].histogram;
        QCOMPARE(counts.at(std::ranges::find(edges, 0.125) - edges.begin()), 4095U);
        QCOMPARE(counts.at(std::ranges::find(edges, 8.0) - edges.begin()), 1U);
    }

    void thePassageJoinsTheHalvesOfACharacter()
    {
        Evaluation evaluation = sampleEvaluation();
        evaluation.results[3].tokenKl[3] = 1;
        const document::Section section = sectionOf(evaluation, "The text");
        const auto& passage = std::get<document::Passage>(section.figures.at(0).plot);
        QCOMPARE(passage.readings.size(), 6U);
        QCOMPARE(passage.windowStarts.size(), 8U);
        QCOMPARE(passage.pieces.at(2), "模");
        const document::Passage::Reading& reading = passage.readings[0];
        QCOMPARE(reading.marks.at(2).kl, 1.0F);
        QCOMPARE(passage.pieces.at(reading.worstPiece), "<b>");
        QVERIFY(passage.windowStarts[1] < reading.worstPiece && reading.worstPiece < passage.windowStarts[2]);
        const document::Passage::Mark& worst = reading.marks[reading.worstPiece];
        QCOMPARE(worst.kl, 8.0F);
        QCOMPARE(passage.choices.at(worst.originalChoice), R"("\xe6")");
        QCOMPARE(passage.choices.at(worst.candidateChoice), R"("</script>")");
    }

    void activationsAreHeldAgainstTheFormats()
    {
        Evaluation evaluation = sampleEvaluation();
        evaluation.activations.push_back({"layers.3.up.weight", 3, 20, 1, 6});
        const document::Section section = sectionOf(evaluation, "Activations");
        const auto& plot = std::get<document::Lines>(section.figures.at(0).plot);
        using Points = std::vector<std::pair<double, double>>;
        QCOMPARE(plot.lines.at(0).points, (Points{{0, 9}, {3, 2048}}));
        QCOMPARE(plot.lines.at(1).points, (Points{{0, 3}, {3, 4}}));
        QVERIFY(plot.levels.at(0).y == 448 && plot.levels.at(1).y == 57344 && plot.up.high > 57344);
    }

    void pointsLieWhereTheirFiguresSay()
    {
        const document::Section section = sectionOf(sampleEvaluation(), "Candidates");
        const auto& plot = std::get<document::Scatter>(section.figures.at(0).plot);
        QCOMPARE(plot.across.title, "size (MiB)");
        QCOMPARE(plot.points.size(), 6U);
        QCOMPARE(plot.level.value_or(document::Level{}).y, 1.0 / 512);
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
