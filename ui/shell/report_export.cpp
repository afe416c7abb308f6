#include "ui/shell/report_export.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compare/comparison_maps.h"
#include "core/compute/backends.h"
#include "core/maps/pooled_maps.h"
#include "core/report/make_report.h"
#include "core/report/report_file.h"
#include "core/report/report_format.h"
#include "ui/models/command_line.h"
#include "ui/models/page_remarks.h"
#include "ui/plots/plot_export.h"
#include "ui/report/pdf_report.h"
#include "ui/session/checker.h"
#include "ui/session/planning.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"

#include <QFileDialog>
#include <QLabel>
#include <QMainWindow>
#include <QProgressDialog>
#include <QRegularExpression>
#include <QStatusBar>

namespace quantloupe {
namespace {

constexpr int confirmationMs = 8000;

PrivatePaths privatePathsOf(const Session& session)
{
    PrivatePaths paths;
    paths.add(session.checkpointName());
    paths.add(*session.checkpoint());
    if (const PairListing* pairs = session.pairs()) {
        paths.add(session.originalName());
        paths.add(pairs->original());
    }
    if (session.importance())
        paths.add(session.importance()->path());
    return paths;
}

std::vector<std::filesystem::path> openInputsOf(const Session& session)
{
    std::vector<std::filesystem::path> inputs{session.checkpointName(), session.originalName()};
    if (session.importance())
        inputs.emplace_back(session.importance()->path());
    std::erase(inputs, std::filesystem::path());
    return inputs;
}

std::shared_ptr<Report> reportOfWords(ReportedResult result, const CommandWords& words,
                                      const std::string& device, const PrivatePaths& paths)
{
    return std::make_shared<Report>(makeReport(std::move(result), words, device, paths));
}

QString suggestedReportName(const Session& session, ReportExport::Subject subject)
{
    static const QRegularExpression unsafe(R"([^\w-]+)", QRegularExpression::UseUnicodePropertiesOption);
    const QStringList kinds{session.comparing() ? "comparison" : "analysis", "check", "plan"};
    return qt(session.checkpoint()->title).section('/', -1).replace(unsafe, "-").left(60) + '-' +
           (session.saved() ? session.saved()->kind() : kinds[static_cast<int>(subject)]);
}

} // namespace

ReportExport::ReportExport(Session& session, const Checker& checker, const Planning& planning,
                           QMainWindow& window)
    : QObject(&window), m_session(session), m_checker(checker), m_planning(planning), m_window(window)
{
    declareOpenInputs(window, [&session] { return openInputsOf(session); });
    connect(&m_lane, &JobLane::failed, &session, &Session::failed);
    connect(&m_lane, &JobLane::finished, this, [this] { delete m_progress; });
}

ReportExport::Maker ReportExport::makerOf(Subject subject) const
{
    if (const auto& saved = m_session.saved()) {
        return [saved](std::uint64_t, const Execution&) {
            return std::shared_ptr<const Report>(saved, &saved->report());
        };
    }
    const PrivatePaths paths = privatePathsOf(m_session);
    const auto checkpoint = m_session.checkpoint();
    if (subject == Subject::Plan) {
        const auto plan = m_planning.plan();
        if (!plan)
            throw usageError("There is no plan to export yet.");
        return [plan, paths, words = planWords(m_session, m_planning),
                pins = m_planning.pins().size()](std::uint64_t, const Execution&) {
            const auto report = reportOfWords(*plan, words, plan->backend, paths);
            if (pins > 0)
                report->command += " # and " + countText(pins, "pin") + " set in the window";
            return report;
        };
    }
    if (subject == Subject::Check) {
        if (m_checker.state() != Checker::State::Done)
            throw usageError("The check is not finished, so it cannot be exported yet.");
        const auto& list = m_checker.list();
        return [result = std::shared_ptr<const CheckResult>(list, &list->result), checkpoint, paths,
                remark = findingsRemark(m_session, m_checker),
                compareWords = m_session.comparing() ? sessionWords(m_session) : CommandWords(),
                words = checkWords(m_session)](std::uint64_t bytes, const Execution& execution) {
            const auto report = reportOfWords(*result, words, openBackend({"cpu"})->name(), paths);
            report->remark = paths.scrub(remark);
            if (!compareWords.empty())
                report->command += "; " + makeReport({}, compareWords, {}, paths).command;
            if (bytes > 0)
                report->maps = poolCheckMaps(*checkpoint, *result, bytes, execution);
            return report;
        };
    }
    if (m_session.sweep() != Session::Sweep::Done)
        throw usageError("Not every tensor has been measured, so there is no report to export yet.");
    return [analysis = std::make_shared<const Analysis>(m_session.analysis()), checkpoint, paths,
            pairs = m_session.sharedPairs(), remark = analysisRemark(m_checker),
            words = sessionWords(m_session)](std::uint64_t bytes, const Execution& execution) {
        const auto report = reportOfWords(*analysis, words, analysis->backend, paths);
        report->remark += (report->remark.empty() || remark.empty() ? "" : " ") + remark;
        if (bytes > 0 && pairs)
            report->maps = poolComparisonMaps(pairs->pairing(), *analysis, bytes, execution);
        else if (bytes > 0)
            report->maps = poolAnalysisMaps(*checkpoint, *analysis, bytes, execution);
        return report;
    };
}

void ReportExport::ask(Subject subject)
{
    emit m_session.requested();
    Maker make;
    try {
        if (busy())
            throw usageError("Another report is still being written.");
        make = makerOf(subject);
    } catch (const Error& error) {
        emit m_session.failed(error);
        return;
    }
    QStringList filters;
    for (const ReportFormat& format : reportFormats())
        filters << qt(format.name) + " (*" + qt(format.extension) + ')';
    auto* dialog = new QFileDialog(&m_window, "Export report");
    dialog->setObjectName("exportDialog");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setNameFilters(filters);
    const auto choose = [this, dialog](const QString& filter) {
        m_filter = filter;
        dialog->setDefaultSuffix(filter.section('.', -1).chopped(1));
    };
    choose(m_filter.isEmpty() ? filters.front() : m_filter);
    dialog->selectNameFilter(m_filter);
    dialog->selectFile(suggestedReportName(m_session, subject) + '.' + dialog->defaultSuffix());
    connect(dialog, &QFileDialog::filterSelected, this, choose);
    connect(dialog, &QFileDialog::fileSelected, this,
            [this, make](const QString& file) { start(make, file); });
    dialog->open();
}

void ReportExport::start(const Maker& make, const QString& file)
{
    const ProgressMeter meter;
    // The dialog has asked before it lets a file be replaced.
    const Destination destination{QFile::encodeName(file).toStdString(), openInputsOf(m_session),
                                  /*force=*/true};
    m_lane.start([this, make, file, meter, destination,
                  device = m_session.saved() ? "cpu" : m_session.device()](const std::stop_token& stop) {
        requireDestination(destination);
        const auto report = make(reportFormatOf(destination.path).mapBytes,
                                 {.backend = openBackend({device}), .stop = stop, .onProgress = meter});
        if (!stop.stop_requested())
            writeReport(*report, destination, [&](const Report& drawn, const std::filesystem::path& staged) {
                writePdfReport(drawn, staged, stop);
            });
        return [this, file] { m_window.statusBar()->showMessage("Wrote " + file, confirmationMs); };
    });

    m_progress = new QProgressDialog(&m_window);
    m_progress->setObjectName("exportProgress");
    m_progress->setWindowTitle("Export report");
    m_progress->setLabel(plainLabel("Writing " + QFileInfo(file).fileName() + "…"));
    m_progress->setAutoReset(false);
    m_progress->setMinimumDuration(300);
    m_progress->setValue(0);
    auto* ticking = new QTimer(m_progress);
    connect(ticking, &QTimer::timeout, this, [this, meter] { m_progress->setValue(meter.percent()); });
    ticking->start(200);
    connect(m_progress, &QProgressDialog::canceled, this, [this, ticking] {
        ticking->stop();
        m_lane.cancel();
        m_progress->deleteLater();
    });
}

} // namespace quantloupe
