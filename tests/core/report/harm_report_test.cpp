#include "core/jobs/analyze_job.h"
#include "core/jobs/compare_job.h"
#include "core/jobs/export_job.h"
#include "core/jobs/report_job.h"
#include "core/report/document.h"
#include "core/report/saved_report.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace quantloupe::test {

/// Four layers of one matrix each. Column 1001 and row 5 of layer 2 matter far more than any other.
class HarmReportTest : public QObject {
    Q_OBJECT

    static constexpr std::int64_t rows = 8;
    static constexpr std::int64_t cols = 1200;
    Scratch m_scratch;

    static std::string nameOf(int layer) { return fmt::format("layers.{}.mlp.up_proj.weight", layer); }

    static ReportOptions reportTo(const fs::path& path) { return {.files = {{path}}}; }

    static document::Section sectionOf(const Report& report, std::string_view title)
    {
        const auto sections = document::compose(report).sections;
        const auto found = std::ranges::find(sections, title, &document::Section::title);
        return found == sections.end() ? document::Section() : *found;
    }

    AnalyzeJob analysisJob(const char* report) const
    {
        AnalyzeJob job;
        job.checkpoint.name = m_scratch / "model.safetensors";
        job.schemes = parseSchemes("int4:channel,int8:channel");
        job.importance.path = m_scratch / "importance.safetensors";
        job.reports = reportTo(m_scratch / report);
        return job;
    }

private slots:
    /// Every weight of the copy is 1/4 too large.
    void initTestCase()
    {
        std::vector<RawTensor> model;
        std::vector<RawTensor> copy;
        std::vector<RawTensor> importance;
        for (int layer = 0; layer < 4; ++layer) {
            std::vector<float> values = gaussian(rows * cols, layer + 1);
            model.push_back(floatTensor(nameOf(layer), {rows, cols}, values));
            for (float& value : values)
                value += 0.25F;
            copy.push_back(floatTensor(nameOf(layer), {rows, cols}, values));
            std::vector<float> inputs(cols, static_cast<float>(layer + 1));
            std::vector<float> outputs(rows, 1);
            if (layer == 2) {
                inputs[1001] = 3 * 3597; // The other 1,199 add up to a third of it.
                outputs[5] = 63;
            }
            importance.push_back(floatTensor(nameOf(layer) + ".in_sq", {cols}, inputs));
            importance.push_back(floatTensor(nameOf(layer) + ".out_sq", {rows}, outputs));
        }
        writeFile(m_scratch / "model.safetensors", safetensorsBytes(model));
        writeFile(m_scratch / "copy.safetensors", safetensorsBytes(copy));
        writeFile(m_scratch / "importance.safetensors", safetensorsBytes(importance));
    }

    void aComparisonNamesThePlantedChannels()
    {
        CompareJob job;
        job.original.name = m_scratch / "model.safetensors";
        job.copy.name = m_scratch / "copy.safetensors";
        job.importance.path = m_scratch / "importance.safetensors";
        job.reports = reportTo(m_scratch / "compared.h5");
        runJob(job);
        const Report report = readSavedReport(m_scratch / "compared.h5");

        // Each weight has the same error, so the shares are those of the importance.
        const double total = (14388.0 * 70) + ((1 + 2 + 4) * 1200 * 8);
        const auto grid =
            std::get<document::Grid>(sectionOf(report, "Harm by layer and role").figures.at(0).plot);
        QVERIFY(std::abs(grid.values.at(2) - (100 * 14388.0 * 70 / total)) < 1e-3);
        QVERIFY(std::abs(grid.values.at(3) - (100 * 4 * 1200 * 8 / total)) < 1e-3);

        const document::Section section = sectionOf(report, "Channels that suffer most");
        const document::Table table = section.table.value_or(document::Table());
        QCOMPARE(table.rows.size(), 3U);
        QCOMPARE(table.rows[0][0].text, nameOf(2));
        QVERIFY(table.rows[0][2].text.starts_with("1001\u00A0(75.0%), "));
        QVERIFY(table.rows[0][3].text.starts_with("5\u00A0(90.0%), "));
        QCOMPARE(table.rows[1][0].text, nameOf(3));

        const document::Lines::Line line = std::get<document::Lines>(section.figures.at(1).plot).lines.at(0);
        const auto peak = std::ranges::max_element(line.points, {}, &std::pair<double, double>::second);
        QVERIFY(std::abs(peak->second - 75) < 1e-3);
        QCOMPARE(line.places.at(peak - line.points.begin()), "999–1001");

        const PooledMap& map = report.harmMaps.at(0).map;
        const std::int64_t cell = std::ranges::max_element(map.values) - map.values.begin();
        QCOMPARE(cell / map.cells().cols, 5 / (map.tile.rows * map.pool.rows));
        QCOMPARE(cell % map.cells().cols, 1001 / (map.tile.cols * map.pool.cols));
    }

    void partsAndAnExportGiveTheMapsOfTheWhole()
    {
        const AnalyzeJob job = analysisJob("whole.h5");
        const AnalyzeOutcome outcome = runJob(job);
        ExportJob exported{.result = outcome.analysis, .checkpoint = job.checkpoint};
        exported.importance.opened = job.importance.open(*outcome.checkpoint);
        exported.checkpoint.opened = outcome.checkpoint;
        exported.reports = reportTo(m_scratch / "exported.h5");
        runJob(exported);
        for (const int index : {0, 1}) {
            AnalyzeJob part = analysisJob(index == 0 ? "0.h5" : "1.h5");
            part.part = {index, 2};
            runJob(part);
        }
        const Report merged = runJob(ReportJob{{m_scratch / "1.h5", m_scratch / "0.h5"}});

        const Report whole = readSavedReport(m_scratch / "whole.h5");
        QCOMPARE(whole.harmMaps.size(), 6U);
        QCOMPARE(whole.harmMaps[3].map.scheme, "int8:channel");
        QCOMPARE(whole.harmMaps[3].columns.worstChannels.at(0), 1001);
        for (const Report& other : {merged, readSavedReport(m_scratch / "exported.h5")}) {
            QVERIFY(
                std::ranges::equal(whole.harmMaps, other.harmMaps, [](const HarmMap& a, const HarmMap& b) {
                    return a.map.tensor == b.map.tensor && a.map.scheme == b.map.scheme &&
                           a.rows.shares == b.rows.shares && a.columns.shares == b.columns.shares;
                }));
        }
    }

    void theMapOfASearchIsOfWhatWasMeasured()
    {
        AnalyzeJob job = analysisJob("search.h5");
        job.schemes = parseSchemes("int4:tensor:search");
        const Analysis analysis = runJob(job).analysis;
        const Report report = readSavedReport(m_scratch / "search.h5");
        const auto map = std::ranges::find_if(report.maps, [](const PooledMap& it) {
            return it.tensor == nameOf(2) && it.kind == PooledMap::Kind::Sqnr;
        });
        QVERIFY(map != report.maps.end());
        QVERIFY(std::abs(map->values.at(0) -
                         analysis.tensors.at(2).results.at(0).errors.sqnrDb().value_or(0)) < 1e-3);
    }

    void noTwoPlotsShareATitle()
    {
        runJob(analysisJob("titles.h5"));
        const Report report = readSavedReport(m_scratch / "titles.h5");
        std::set<std::string> titles;
        for (const document::Section& section : document::compose(report).sections) {
            for (const document::Figure& figure : section.figures)
                QVERIFY2(titles.insert(figure.title).second, figure.title.c_str());
        }
        QVERIFY(titles.contains("SQNR under int8:channel: " + nameOf(0)));
    }

    void withoutImportanceThereIsNoHarm()
    {
        AnalyzeJob job = analysisJob("plain.h5");
        job.importance = {};
        runJob(job);
        const Report report = readSavedReport(m_scratch / "plain.h5");
        QVERIFY(report.harmMaps.empty() && sectionOf(report, "Harm by layer and role").figures.empty());
    }

    void aProfileThatDoesNotFitIsRefused()
    {
        runJob(analysisJob("sound.h5"));
        const auto refusalAfter = [&](const std::function<void(HarmMap&)>& damage) {
            Report report = readSavedReport(m_scratch / "sound.h5");
            damage(report.harmMaps.at(0));
            fs::remove(m_scratch / "bad.h5");
            writeSavedReport(report, m_scratch / "bad.h5");
            return refusal(Error::Kind::Input, [&] { readSavedReport(m_scratch / "bad.h5"); });
        };
        VERIFY_CONTAINS(refusalAfter([](HarmMap& harm) { harm.rows.shares.clear(); }),
                        "\"harm_rows\" does not fit the size of its matrix");
        VERIFY_CONTAINS(refusalAfter([](HarmMap& harm) { harm.columns.worstChannels[0] = cols; }),
                        "harm_cols");
        VERIFY_CONTAINS(refusalAfter([](HarmMap& harm) { harm.columns.worstShares.pop_back(); }),
                        "harm_cols");
        VERIFY_CONTAINS(refusalAfter([](HarmMap& harm) { harm.map.values.pop_back(); }), "harm_maps");
    }
};

QUANTLOUPE_SUITE(HarmReportTest)

} // namespace quantloupe::test

#include "harm_report_test.moc"
