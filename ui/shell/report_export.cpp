#include "ui/shell/report_export.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/jobs/export_job.h"
#include "core/report/make_report.h"
#include "core/report/report_format.h"
#include "ui/models/command_line.h"
#include "ui/models/page_remarks.h"
#include "ui/plots/plot_export.h"
#include "ui/report/pdf_report.h"
#include "ui/session/checker.h"
#include "ui/session/evaluator.h"
#include "ui/session/planning.h"
#include "ui/session/session.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QDesktopServices>
#include <QFileDialog>
#include <QLabel>
#include <QMainWindow>
#include <QProgressDialog>
#include <QPushButton>
#include <QRegularExpression>

namespace quantloupe {
namespace {

std::vector<fs::path> openInputsOf(const Session& session, const Evaluator& evaluator)
{
    std::vector<fs::path> inputs = evaluator.options().text.paths();
    inputs.insert(inputs.end(), {session.mode().name(), session.originalName()});
    for (const std::vector<CandidateKey>& keys : {evaluator.candidates(), evaluator.keys()}) {
        for (const CandidateKey& key : keys) {
            if (key.kind == CandidateKind::Copy || key.kind == CandidateKind::Plan)
                inputs.emplace_back(key.name);
        }
    }
    if (session.importance())
        inputs.emplace_back(session.importance()->path());
    std::erase(inputs, fs::path());
    return inputs;
}

void setDestination(ReportOptions& options, const Destination& destination, const std::stop_token& stop)
{
    options.files = {destination};
    options.findPdfWriter = [stop] {
        return [stop](const Report& report, const fs::path& staged) { writePdfReport(report, staged, stop); };
    };
}

void addPlan(ExportJob& job, const Session& session, const Planning& planning)
{
    const auto plan = planning.plan();
    if (!plan)
        throw usageError("There is no plan to export yet.");
    job = {.result = *plan, .checkpoint = session.reference(), .importance = job.importance};
    job.backend = plan->backend;
    job.reports.commandWords = planWords(session, planning);
    job.reports.amend = [pins = planning.pins().size()](Report& report, const PrivatePaths&) {
        if (pins > 0)
            report.command += " # and " + countText(pins, "pin") + " set in the window";
    };
}

void addEvaluation(ExportJob& job, const Session& session, const Evaluator& evaluator)
{
    if (!evaluator.evaluation() || evaluator.busy())
        throw usageError("The model has not been run to its end, so there is no report to export yet.");
    job = {.result = *evaluator.evaluation(),
           .backend = evaluator.evaluation()->backend,
           .checkpoint = session.reference(),
           .importance = job.importance};
    job.otherInputs = openInputsOf(session, evaluator);
    job.reports.commandWords = evaluator.commandWords();
}

void addFindings(ExportJob& job, const Session& session, const Checker& checker)
{
    if (checker.state() != Checker::State::Done)
        throw usageError("The check is not finished, so it cannot be exported yet.");
    CommandWords compareWords;
    if (session.mode().measuringAddsFindings())
        compareWords = session.mode().measureCommand(session.settings(), {});
    job.result = checker.list()->result;
    job.backend = checker.backend();
    job.reports.commandWords = checkWords(session);
    job.reports.amend = [compareWords, remark = findingsRemark(session, checker)](Report& report,
                                                                                  const PrivatePaths& paths) {
        report.remark = paths.scrub(remark);
        if (!compareWords.empty())
            report.command += "; " + makeReport({}, compareWords, {}, paths).command;
    };
}

void addAnalysis(ExportJob& job, const Session& session, const Checker& checker)
{
    if (session.analysisState() != AnalysisState::Done)
        throw usageError("Not every tensor has been measured, so there is no report to export yet.");
    job.result = session.analysis();
    job.backend = session.analysis().backend;
    job.reports.commandWords = session.mode().measureCommand(session.settings(), {});
    job.reports.amend = [remark = analysisRemark(checker)](Report& report, const PrivatePaths&) {
        report.remark += (report.remark.empty() || remark.empty() ? "" : " ") + remark;
    };
}

QString suggestedReportName(const Session& session, ReportExport::Subject subject)
{
    static const QRegularExpression unsafe(R"([^\w-]+)", QRegularExpression::UseUnicodePropertiesOption);
    QString kind = session.mode().labels().reportKind;
    using enum ReportExport::Subject;
    if (subject != Analysis && !session.mode().storedReport())
        kind = QStringList{{}, "check", "evaluation", "plan"}.at(static_cast<int>(subject));
    const Checkpoint& named =
        subject == Evaluation || subject == Plan ? *session.reference().opened : *session.checkpoint();
    return qt(named.title).section('/', -1).replace(unsafe, "-").left(60) + '-' + kind;
}

} // namespace

ReportExport::ReportExport(Session& session, const Checker& checker, const Planning& planning,
                           const Evaluator& evaluator, QMainWindow& window)
    : QObject(&window), m_session(session), m_checker(checker), m_planning(planning), m_evaluator(evaluator),
      m_window(window), m_banner(new Banner("exportBanner"))
{
    declareOpenInputs(window, [&session, &evaluator] { return openInputsOf(session, evaluator); });
    const auto addOpener = [this](const char* name, const QString& text, bool opensFolder) {
        auto* button = new QPushButton(text);
        button->setObjectName(name);
        connect(button, &QPushButton::clicked, this, [this, opensFolder] {
            const QString path = opensFolder ? QFileInfo(m_written).absolutePath() : m_written;
            if (!QDesktopServices::openUrl(QUrl::fromLocalFile(path)))
                emit m_session.failed(
                    outputError("This desktop has no program that opens {}.", path.toStdString()));
        });
        auto* row = qobject_cast<QBoxLayout*>(m_banner->layout());
        row->insertWidget(row->count() - 1, button);
    };
    addOpener("openReport", "Open", false);
    addOpener("openReportFolder", "Show the folder", true);
    connect(&session, &Session::requested, m_banner, &QWidget::hide);
    connect(&m_lane, &JobLane::failed, &session, &Session::failed);
    connect(&m_lane, &JobLane::finished, this, [this] { delete m_progress; });
}

ReportExport::Exporter ReportExport::exporterOf(Subject subject) const
{
    if (const auto stored = m_session.mode().storedReport()) {
        return [stored](const Destination& destination, const JobContext& context) {
            ReportOptions options;
            setDestination(options, destination, context.stop);
            exportReport(*stored, options, context);
        };
    }
    const auto job = std::make_shared<ExportJob>(m_session.mode().exportJob());
    job->importance.opened = m_session.importance();
    if (subject == Subject::Plan)
        addPlan(*job, m_session, m_planning);
    else if (subject == Subject::Evaluation)
        addEvaluation(*job, m_session, m_evaluator);
    else if (subject == Subject::Check)
        addFindings(*job, m_session, m_checker);
    else
        addAnalysis(*job, m_session, m_checker);
    return [job](const Destination& destination, const JobContext& context) {
        setDestination(job->reports, destination, context.stop);
        runJob(*job, context);
    };
}

void ReportExport::ask(Subject subject)
{
    emit m_session.requested();
    Exporter exporter;
    try {
        if (busy())
            throw usageError("Another report is still being written.");
        exporter = exporterOf(subject);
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
            [this, exporter](const QString& file) { start(exporter, file); });
    dialog->open();
}

void ReportExport::start(const Exporter& exporter, const QString& file)
{
    const ProgressMeter meter;
    // The dialog has asked before it lets a file be replaced.
    const Destination destination{QFile::encodeName(file).toStdString(), openInputsOf(m_session, m_evaluator),
                                  /*force=*/true};
    m_lane.start(
        [this, exporter, file, meter, destination, device = m_session.device()](const std::stop_token& stop) {
            const BackendChoice backend{.device = device};
            exporter(destination, {.backend = backend, .stop = stop, .onProgress = meter});
            return [this, file] {
                m_written = file;
                m_banner->showMessage("Wrote " + qt(file.toStdString()));
            };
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
