#include "core/report/saved_report.h"

#include "core/containers/hdf5_listing.h"
#include "core/containers/hdf5_writer.h"
#include "core/opening/checkpoint.h"
#include "core/report/merge_reports.h"
#include "tests/support/files.h"
#include "tests/support/sample_evaluation.h"
#include "tests/support/suite.h"

#include <QTest>

#include <random>
#include <sstream>

namespace quantloupe::test {
namespace {

/// Every member of a report as text, with numbers to the last bit.
class ReportDump {
public:
    explicit ReportDump(const Report& report)
    {
        m_text << std::hexfloat;
        line(report.version, report.command, report.device, report.part.index, report.part.count, report.job,
             report.result.index(), report.maps);
        std::visit([&](const auto& result) { add(result); }, report.result);
    }

    QString text() const { return QString::fromLatin1(m_text.str()); }

private:
    void line(const auto&... members)
    {
        (add(members), ...);
        m_text << '\n';
    }
    void add(const auto& plain) { m_text << plain << '|'; }
    template <typename Item>
    void add(const std::optional<Item>& item)
    {
        item ? line(*item) : line("none");
    }
    template <typename Item>
    void add(const std::vector<Item>& items)
    {
        add(items.size());
        for (const Item& item : items)
            add(item);
    }
    void add(const Extent& it) { line(it.rows, it.cols); }
    void add(const Rect& it) { line(it.matrix, it.row, it.col, it.extent()); }
    void add(const Finding& it)
    {
        line(spellingOf(it.code), severityName(it.severity), it.tensor, it.message, it.expected, it.found,
             it.place);
    }
    void add(const PooledMap& it)
    {
        line(it.tensor, it.matrix, static_cast<int>(it.kind), it.scheme, it.extent, it.tile, it.pool,
             it.values);
    }
    void add(const ValueStats& it) { line(it.finite, it.nonfinite, it.min, it.max, it.sumSquares); }
    void add(const ErrorStats& it)
    {
        line(it.count, it.flushed, it.nonfiniteDecoded, it.signal, it.noise, it.product, it.decodedEnergy,
             it.maxAbsError, it.weightedNoise, it.octaves.top,
             std::vector(it.octaves.counts.begin(), it.octaves.counts.end()));
    }
    void add(const SchemeResult& it) { line(it.errors, it.elements, it.storedBits); }
    void add(const Counterpart& it) { line(it.names, it.layout, spellingOf(it.cause), it.expectedSqnrDb); }
    void add(const TensorAnalysis& it)
    {
        line(it.name, it.shape, it.dtype, it.layout, it.storedBytes, it.values, it.results, it.counterpart);
    }
    void add(const SkippedTensor& it) { line(it.name, it.reason); }
    void add(const Analysis& it)
    {
        line(it.checkpoint, it.other, it.backend, it.schemes, it.tensors, it.skipped, it.findings);
    }
    void add(const CheckResult& it)
    {
        line(it.checkpoint, it.headersOnly, it.tensors, it.bytesScanned, it.findings, it.notChecked,
             it.tensorParallelSizes);
    }
    void add(const PlannedTensor& it) { line(it.name, it.scheme, it.elements, it.bytes, it.error); }
    void add(const Plan& it)
    {
        line(it.checkpoint, it.backend, it.layout, it.target, it.measure, it.bytes, it.bitsPerWeight,
             it.error, it.tensors, it.findings);
    }
    void add(const Divergence& it) { line(it.mean, it.standardError, it.median, it.p99, it.max); }
    void add(const LayerError& it) { line(it.layer, it.relativeError, it.tokenError); }
    void add(const HurtToken& it)
    {
        line(it.window, it.position, it.kl, it.context, it.originalChoice, it.candidateChoice);
    }
    void add(const StaticClipping& it) { line(it.tensor, it.limit, it.largest, it.clippedShare); }
    void add(const CandidateResult& it)
    {
        line(it.name, static_cast<int>(it.kind), it.bytes, it.bitsPerWeight, it.activations, it.kvCache,
             it.kl, it.top1Agreement, it.perplexity, it.layers, it.hurtTokens, it.clippings, it.tiedWith,
             it.tokenKl, it.likeliest);
    }
    void add(const OutlierChannel& it) { line(it.channel, it.largest); }
    void add(const ActivationRange& it)
    {
        line(it.tensor, it.layer, it.largest, it.rms, it.usualChannel, it.outliers, it.staticClippedTokens);
    }
    void add(const Evaluation& it)
    {
        line(it.checkpoint, it.backend, it.text, it.windows, it.context, it.referenceBytes,
             it.referenceBitsPerWeight, it.referencePerplexity, it.results, it.activations, it.findings);
        line(it.trace.ids, it.trace.likeliest, it.trace.isOfBuiltInText);
        for (const auto& [id, text] : it.trace.texts)
            line(id, text);
    }

    std::ostringstream m_text;
};

/// What the files in samples/ hold, so it must stay as it is.
Report sampleReport(const QString& kind)
{
    using namespace std::string_literals;
    if (kind == "evaluation")
        return {"0.1.0", "quantloupe evaluate model", "avx2", sampleEvaluation()};
    const std::vector<Finding> findings{
        {savedFindingCode("wrong-scale"), Severity::Error, "a.weight", "It is off.", "1", "2",
         Rect{1, 2, 3, 4, 5}},
        {savedFindingCode("whole"), Severity::Warning, std::nullopt, "<b>\"Größe\"</b>\n\x1B[31m"},
        {savedFindingCode("unnamed"), Severity::Note, "", "With\0NUL and \xFF\0"s}};
    constexpr float infinity = std::numeric_limits<float>::infinity();
    Report report{"0.1.0", "quantloupe analyze 'a model'", "cpu", {}, {}, {1, 3}, "0123abcd"};
    report.maps = {
        {"a.weight", 1, PooledMap::Kind::Sqnr, "fp8", {5, 9}, {1, 2}, {3, 4}, {1.5F, NAN, infinity, -2}},
        {"=b", 0, PooledMap::Kind::Scale, "", {2, 2}, {2, 2}, {1, 1}, {0.25F}}};
    if (kind == "check") {
        report.result = CheckResult{"model", true, 7, 1ULL << 40, findings, {"This.", "That."}, {{1, 2, 8}}};
        return report;
    }
    if (kind == "plan") {
        report.result = Plan{"model", "avx2", "fp8",
                             "vllm",  "mse",  99,
                             4.5,     0.1,    {{"a.weight", "fp8", 90, 94, 0.1}, {"=b", "keep", 4, 8, 0}},
                             findings};
        return report;
    }

    ErrorStats errors{90, 2, 1, 1.0 / 3, 1e-300, -0.7, 0.9, 0.125, {-3, {1, 0, 7}}, 0.01};
    errors.octaves.counts.back() = 11;
    Analysis analysis{"model", "", "avx2", {"fp8", "int4:group128"}, {}, {{"norm", "a vector"}}, findings};
    analysis.tensors = {{"a.weight",
                         {2, 5, 9},
                         "BF16",
                         "plain",
                         180,
                         {89, 1, -0.1F, 3, 0.3},
                         {{errors, 90, 752}, {{}, 90, 400}}},
                        {"=b", {2, 2}, "F32", "plain", 16, {}, {{{4}, 4, 64}, {errors, 4, 32}}}};
    if (kind == "comparison") {
        analysis.other = "copy";
        analysis.schemes = {"all"};
        analysis.tensors[0].counterpart = {{"x", "y\0"s}, "fp8-block", savedFindingCode("noise"), 31.5};
        analysis.tensors[1].counterpart = {{}, "plain", savedFindingCode("identical"), std::nullopt};
        for (TensorAnalysis& tensor : analysis.tensors)
            tensor.results.pop_back();
    }
    report.result = analysis;
    return report;
}

} // namespace

class SavedReportTest : public QObject {
    Q_OBJECT

    Scratch m_scratch;
    int m_files = 0;

    fs::path saved(const Report& report)
    {
        const auto path = m_scratch / (std::to_string(m_files++) + ".h5");
        writeSavedReport(report, path);
        return path;
    }

    QString refusalOf(const std::string& bytes) const
    {
        writeFile(m_scratch / "bad.h5", bytes);
        return refusal(Error::Kind::Input, [&] { readSavedReport(m_scratch / "bad.h5"); });
    }

    static std::string fileWith(std::string_view format, int version)
    {
        Hdf5Writer writer;
        writer.setAttribute("format", format);
        writer.setAttribute("format_version", version);
        return bytesOf(writer.finish());
    }

private slots:
    void keepsEveryMember_data()
    {
        QTest::addColumn<QString>("kind");
        for (const char* kind : {"analysis", "comparison", "check", "plan", "evaluation"})
            QTest::newRow(kind) << kind;
    }
    void keepsEveryMember()
    {
        QFETCH(QString, kind);
        const Report report = sampleReport(kind);
        const auto path = saved(report);
        QVERIFY(isSavedReport(path));
        QCOMPARE(ReportDump(readSavedReport(path)).text(), ReportDump(report).text());
        QVERIFY(readFile(path) == readFile(saved(report)));
    }

    void opensEarlierFiles_data() { keepsEveryMember_data(); }
    void opensEarlierFiles()
    {
        QFETCH(QString, kind);
        const QString path = QString(QT_TESTCASE_SOURCEDIR "/report/samples/format%1_%2.h5")
                                 .arg(kind == "evaluation" ? 2 : 1)
                                 .arg(kind);
        QCOMPARE(ReportDump(readSavedReport(path.toStdString())).text(),
                 ReportDump(sampleReport(kind)).text());
    }

    void onlyAnEvaluationNeedsFormat2_data() { keepsEveryMember_data(); }
    void onlyAnEvaluationNeedsFormat2()
    {
        QFETCH(QString, kind);
        QCOMPARE(listHdf5(*openFile(saved(sampleReport(kind)))).savedFormat, kind == "evaluation" ? 2 : 1);
    }

    void refusesAnImpossibleEvaluation()
    {
        Evaluation evaluation = sampleEvaluation();
        evaluation.windows = std::numeric_limits<std::int64_t>::max();
        VERIFY_CONTAINS(refusalOf(readFile(saved({.result = evaluation}))), "is damaged: \"run/windows\"");
        const Report report = sampleReport("evaluation");
        VERIFY_CONTAINS(
            refusal(Error::Kind::Input, [&] { mergeReports({{"a.h5", report}, {"b.h5", report}}); }),
            "not a part of an analysis");
    }

    void refusesTokensThatDisagree()
    {
        const auto refusalAfter = [&](const std::function<void(Evaluation&)>& damage) {
            Evaluation evaluation = sampleEvaluation();
            damage(evaluation);
            return refusalOf(readFile(saved({.result = evaluation})));
        };
        VERIFY_CONTAINS(refusalAfter([](Evaluation& it) { it.results[0].tokenKl.pop_back(); }),
                        "bad.h5 is damaged: \"lists/token_kl\" does not have one entry for each token.");
        VERIFY_CONTAINS(refusalAfter([](Evaluation& it) { it.trace.ids.push_back(0); }),
                        "\"tokens/id\" does not");
        VERIFY_CONTAINS(refusalAfter([](Evaluation& it) { it.trace.likeliest.clear(); }),
                        "\"tokens/likeliest\" does not");
        VERIFY_CONTAINS(refusalAfter([](Evaluation& it) { it.results[1].likeliest.clear(); }),
                        "\"lists/likeliest\" does not");
        VERIFY_CONTAINS(refusalAfter([](Evaluation& it) { it.trace.texts.erase(2); }),
                        "\"tokens/id\" holds an id that has no text");
        VERIFY_CONTAINS(refusalAfter([](Evaluation& it) { it.trace.texts.erase(9); }),
                        "\"lists/likeliest\" holds an id that has no text");
    }

    void keepsEmptyResults()
    {
        for (const Report& report :
             {Report{.result = Analysis{.schemes = {"fp8"}}}, Report{.result = CheckResult()},
              Report{.result = CheckResult{.tensorParallelSizes = std::vector<int>()}},
              Report{.result = Plan()}, Report{.result = Evaluation()}})
            QCOMPARE(ReportDump(readSavedReport(saved(report))).text(), ReportDump(report).text());
    }

    void oneLongNameDoesNotWidenAllRows()
    {
        Plan plan;
        plan.tensors.resize(20'000);
        for (int letter = 0; letter < 500'000; ++letter)
            plan.tensors[7].name += "€";
        const Report report{.result = plan};
        const auto path = saved(report);
        QCOMPARE_LT(file_size(path), 1'000'000U);
        QVERIFY(ReportDump(readSavedReport(path)).text() == ReportDump(report).text());
    }

    void saysWhatOtherFilesAre()
    {
        VERIFY_CONTAINS(refusalOf(""), "is not a saved analysis");
        VERIFY_CONTAINS(refusalOf(fileWith("keras", 1)), "an HDF5 file, but not a saved analysis");
        QVERIFY(!isSavedReport(m_scratch / "bad.h5"));
        QVERIFY(!isSavedReport(m_scratch.path()));
        VERIFY_CONTAINS(refusalOf(fileWith("quantloupe-report", 3)), "newer quantloupe, in format 3");
        VERIFY_CONTAINS(refusalOf(fileWith("quantloupe-report", 1)), "lacks \"run/kind\"");

        const auto path = saved(sampleReport("analysis"));
        VERIFY_CONTAINS(refusalOf(readFile(path).substr(0, 5000)), "cut short");
        QVERIFY(isSavedReport(m_scratch / "bad.h5"));
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { Checkpoint::open(path); }), "is a saved analysis");
    }

    void refusesAMapOfTheWrongSize()
    {
        Report report = sampleReport("plan");
        report.maps.front().values.pop_back();
        VERIFY_CONTAINS(refusalOf(readFile(saved(report))), "is damaged: \"maps\"");
    }

    void partsMergeIntoTheWhole()
    {
        Report whole = sampleReport("analysis");
        whole.part = {};
        auto& all = std::get<Analysis>(whole.result);
        std::swap(all.tensors[0], all.tensors[1]);
        all.findings.push_back({savedFindingCode("nonfinite-input"), Severity::Warning, "a.weight"});
        all.findings.push_back({savedFindingCode("below-min-sqnr"), Severity::Error, "=b"});
        all.findings.push_back({savedFindingCode("below-min-sqnr"), Severity::Error, "a.weight"});
        std::swap(whole.maps[0], whole.maps[1]); // Equal in concern, so in the order of their names.

        const auto part = [&](int index, const std::string& tensor) {
            Report report = whole;
            report.part = {index, 3};
            auto& share = std::get<Analysis>(report.result);
            std::erase_if(share.tensors, [&](const TensorAnalysis& it) { return it.name != tensor; });
            std::erase_if(report.maps, [&](const PooledMap& it) { return it.tensor != tensor; });
            share.findings.erase(std::remove_if(share.findings.begin() + 3, share.findings.end(),
                                                [&](const Finding& it) { return it.tensor != tensor; }),
                                 share.findings.end());
            if (tensor.empty())
                share.findings.push_back({savedFindingCode("below-min-sqnr"), Severity::Error});
            return NamedReport{"part.h5", report};
        };
        QCOMPARE(ReportDump(mergeReports({part(2, "=b"), part(0, ""), part(1, "a.weight")})).text(),
                 ReportDump(whole).text());

        const Report lacking = mergeReports({part(2, "=b")});
        VERIFY_CONTAINS(std::get<Analysis>(lacking.result).findings.front().message.c_str(),
                        "parts 0 to 1 of 3");
        const auto refusalWith = [&](const NamedReport& other) {
            return refusal(Error::Kind::Input, [&] { mergeReports({part(2, "=b"), other}); });
        };
        VERIFY_CONTAINS(refusalWith(part(2, "=b")), "both are part 2/3");
        VERIFY_CONTAINS(refusalWith(part(1, "=b")), "overlap");
        NamedReport stranger = part(1, "a.weight");
        stranger.report.job = "another";
        VERIFY_CONTAINS(refusalWith(stranger), "they differ");
    }

    void damageIsRefusedOrHarmless()
    {
        const Report report = sampleReport("comparison");
        const std::string sound = readFile(saved(report));
        const auto path = m_scratch / "damaged.h5";
        std::mt19937 random(8);
        int refused = 0;
        for (int tried = 0; tried < 150; ++tried) {
            std::string bytes = sound;
            char& byte = bytes[random() % bytes.size()];
            byte = static_cast<char>(byte ^ (1 + (random() % 255)));
            writeFile(path, bytes);
            try {
                QCOMPARE(ReportDump(readSavedReport(path)).text(), ReportDump(report).text());
            } catch (const Error& error) {
                VERIFY_CONTAINS(error.what(), "damaged.h5");
                ++refused;
            }
        }
        QCOMPARE_GT(refused, 75);
    }
};

} // namespace quantloupe::test

using quantloupe::test::SavedReportTest;
QUANTLOUPE_SUITE(SavedReportTest)

#include "saved_report_test.moc"
