#include "ui/shell/write_dialog.h"

#include "core/base/text.h"
#include "core/opening/hub_cache.h"
#include "core/planning/targets.h"
#include "core/writing/loader_choice.h"
#include "core/writing/output_file_rules.h"
#include "ui/models/plan_views.h"
#include "ui/session/session.h"
#include "ui/shell/stop_question.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>
#include <QRegularExpression>

namespace quantloupe {
namespace {

constexpr const char* planItem = "the current plan";

bool liesInHubCache(const QFileInfo& input)
{
    const QString root = QDir(QFile::decodeName(hubCacheRoot().c_str())).canonicalPath();
    return !root.isEmpty() && (input.dir().canonicalPath() + '/').startsWith(root + '/');
}

/// Beside the model or, for one from the cache, in the working folder.
QString outputStemOf(const Session& session)
{
    const QFileInfo input(
        QDir::cleanPath(QFileInfo(QFile::decodeName(session.mode().name().c_str())).absoluteFilePath()));
    if (!input.exists())
        return QDir().absoluteFilePath(input.fileName());
    // A folder beside a snapshot would pass for another revision of the model.
    if (liesInHubCache(input))
        return QDir().absoluteFilePath(input.isDir() ? qt(session.checkpoint()->title).section('/', -1)
                                                     : input.completeBaseName());
    if (input.isDir())
        return input.filePath();
    const bool inModelFolder = input.dir().exists("config.json");
    return inModelFolder ? input.path() : input.dir().filePath(input.completeBaseName());
}

/// Whatever the output is named.
bool choosesGguf(const WriteTask& task)
{
    if (task.kind != WriteTask::Kind::Quantize)
        return false;
    try {
        const std::string& layout = task.layout.empty() && task.plan ? task.plan->layout : task.layout;
        const std::vector<Scheme> schemes = task.plan ? std::vector<Scheme>() : parseSchemes(task.scheme);
        return chooseOutputLayout(layoutForTarget(layout, parseTarget(task.target)), schemes).isGguf();
    } catch (const Error&) {
        return false; // The preview says what is wrong.
    }
}

bool writesFile(const WriteTask& task)
{
    return choosesGguf(task) ||
           (task.kind == WriteTask::Kind::Quantize && task.layout.empty() && hasGgufName(task.output));
}

bool lacksSpace(const WriteReport& report)
{
    return std::ranges::count(report.written.findings, FindingCode::NoSpace, &Finding::code) > 0;
}

QString writeSummary(const Writer& writer)
{
    using enum Writer::State;
    const WriteReport& report = writer.report();
    const WriteResult& written = report.written;
    const Checkpoint& input = *writer.task().checkpoint;
    const QString size = qt(bytesText(written.bytes)) + " in " + qt(countText(written.files.size(), "file"));
    const QString tensors =
        qt(countText(report.changedTensors)) + " of " + qt(countText(input.tensors.size(), "tensor")) +
        (report.layout.empty() ? " dequantized" : " quantized, in the layout " + qt(report.layout));
    QString loading;
    for (const std::string& sentence : report.howToLoad)
        loading += '\n' + qt(sentence);
    switch (writer.state()) {
    case Previewing:
        return "Working out the size…";
    case Ready: {
        QStringList lines{QString("This writes %1, from %2. %3 is free.")
                              .arg(size, qt(bytesText(input.fileBytes)), qt(bytesText(written.freeBytes))),
                          tensors + '.'};
        if (written.resumedTensors > 0)
            lines << "It resumes after " + qt(countText(written.resumedTensors, "finished tensor")) + '.';
        else if (written.resumedShards > 0)
            lines << "It resumes after " + qt(countText(written.resumedShards, "finished shard")) + '.';
        if (report.replaces)
            lines << (writesFile(writer.task())
                          ? "The file exists, and would be replaced."
                          : "The folder is not empty: a checkpoint in it would be replaced.");
        return lines.join('\n') + loading;
    }
    case Writing:
        return QString("Writing %1… %2%\nIf you cancel, the same job resumes after its finished %3.")
            .arg(size, QString::number(writer.percentDone()),
                 writesFile(writer.task()) ? "tensors" : "shards");
    case Stopping:
        return "Stopping…";
    case Stopped:
        return "Cancelled; the output has not appeared.\n" +
               (writer.failure().empty() ? "No shard was finished, so the job resumes from the start."
                                         : qt(writer.failure()));
    case Done:
        return "Wrote " + size + ".\n" + tensors + '.' +
               (report.errors.count > 0
                    ? "\nSQNR over those tensors: " + sqnrText(sqnrOf(report.errors)) + '.'
                    : QString()) +
               loading;
    case Refused:
    case Failed:
        break;
    }
    return {};
}

} // namespace

WriteDialog::WriteDialog(const Session& session, WriteTask::Kind kind, std::shared_ptr<const Plan> plan,
                         bool usePlan, QWidget* parent)
    : QDialog(parent), m_task{.kind = kind,
                              .checkpoint = session.checkpoint(),
                              .importance = session.importance(),
                              .device = session.device(),
                              .plan = std::move(plan)},
      m_inputName(session.mode().name()), m_outputStem(outputStemOf(session)), m_form(new QWidget),
      m_scheme(new QComboBox(m_form)), m_target(new QComboBox(m_form)), m_layout(new QComboBox(m_form)),
      m_dtype(new QComboBox(m_form)), m_output(new QLineEdit), m_summary(paragraph({})),
      m_refusal(paragraph({}, "refusal")), m_notes(paragraph({}, "note")), m_bar(new QProgressBar),
      m_close(new QPushButton), m_proceed(new QPushButton)
{
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(kind == WriteTask::Kind::Quantize ? "Quantize" : "Dequantize");
    layOutForm(session, usePlan);
    m_summary->setObjectName("writeSummary");
    m_refusal->setObjectName("writeRefusal");
    m_close->setObjectName("writeCancel");
    m_proceed->setObjectName("writeProceed");
    m_proceed->setProperty("look", "primary");
    m_proceed->setDefault(true);
    m_bar->setAccessibleName("Progress");
    m_bar->setTextVisible(false);

    auto* texts = new QVBoxLayout;
    for (QLabel* label : {m_summary, m_refusal, m_notes}) {
        label->setTextInteractionFlags(Qt::TextSelectableByMouse);
        texts->addWidget(label);
    }
    auto* card = new Card;
    card->body()->addWidget(scrolling(texts), 1);
    card->body()->addWidget(m_bar);
    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    buttons->addWidget(m_close);
    buttons->addWidget(m_proceed);
    auto* title = new ElidedLabel("title", Qt::ElideMiddle);
    title->setText(windowTitle() + ' ' + qt(m_task.checkpoint->title));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(2 * gutter, 2 * gutter, 2 * gutter, 2 * gutter);
    layout->setSpacing(gutter);
    layout->addWidget(title);
    layout->addWidget(m_form);
    layout->addWidget(card, 1);
    layout->addLayout(buttons);
    resize(660, 470);

    connect(m_close, &QPushButton::clicked, this, [this] {
        if (m_writer.writing())
            m_writer.stop();
        else
            reject();
    });
    connect(m_proceed, &QPushButton::clicked, this, &WriteDialog::proceed);
    connect(&m_writer, &Writer::changed, this, &WriteDialog::refresh);
    preview();
}

void WriteDialog::layOutForm(const Session& session, bool usePlan)
{
    m_scheme->setObjectName("writeScheme");
    m_scheme->setEditable(true);
    m_scheme->setInsertPolicy(QComboBox::NoInsert);
    m_scheme->setCompleter(nullptr);
    m_scheme->setToolTip("Pick a scheme, or type one as FORMAT:GRANULARITY[:OPTION].");
    QStringList schemes = m_task.plan ? QStringList{planItem} : QStringList();
    for (const Scheme& scheme : session.schemes())
        schemes << qt(scheme.text);
    schemes << "fp8" << "e4m3:channel" << "int8:channel" << "int4:group128" << "nvfp4";
    schemes.removeDuplicates();
    m_scheme->addItems(schemes);
    m_scheme->setCurrentText(usePlan ? planItem : qt(session.schemes().at(session.currentScheme()).text));

    m_target->setObjectName("writeTarget");
    m_target->setToolTip("The runtime that must load the output.");
    m_target->addItem(m_task.plan ? "Any, or the plan's" : "Any", "");
    for (const PlanTarget& target : planTargets())
        m_target->addItem(qt(target.title), qt(target.name));

    m_layout->setObjectName("writeLayout");
    m_layout->addItem("The usual one for the scheme", "");
    for (const OutputLayout& layout : outputLayouts()) {
        m_layout->addItem(qt(layout.name), qt(layout.name));
        m_layout->setItemData(m_layout->count() - 1, plainTooltip("Holds " + qt(layout.holds)),
                              Qt::ToolTipRole);
    }
    m_dtype->setObjectName("writeType");
    m_dtype->addItem("BF16 for quantized weights; the rest stay");
    for (const DType dtype : {DType::BF16, DType::F16, DType::F32})
        m_dtype->addItem(qt(dtypeName(dtype)) + " for every float", static_cast<int>(dtype));

    m_output->setObjectName("writeOutput");
    m_output->setAccessibleName("Output folder or file");
    auto* browse = new QPushButton("Choose…");
    browse->setAutoDefault(false);
    auto* output = new QHBoxLayout;
    output->addWidget(m_output, 1);
    output->addWidget(browse);

    auto* form = new QFormLayout(m_form);
    form->setContentsMargins({});
    form->addRow("&Scheme", m_scheme);
    form->addRow("T&arget", m_target);
    form->addRow("&Layout", m_layout);
    form->addRow("&Type", m_dtype);
    form->addRow("Output", output);
    const bool quantizes = m_task.kind == WriteTask::Kind::Quantize;
    form->setRowVisible(m_scheme, quantizes);
    form->setRowVisible(m_target, quantizes);
    form->setRowVisible(m_layout, quantizes);
    form->setRowVisible(m_dtype, !quantizes);

    for (const QComboBox* box : {m_scheme, m_target, m_layout, m_dtype})
        connect(box, &QComboBox::currentTextChanged, this, &WriteDialog::preview);
    connect(m_output, &QLineEdit::textChanged, this, [this] {
        m_outputChosen = true;
        preview();
    });
    connect(browse, &QPushButton::clicked, this, [this] {
        const QString path =
            writesFile(m_writer.task())
                ? QFileDialog::getSaveFileName(this, "Choose the output file", m_output->text(),
                                               "GGUF (*.gguf)", nullptr, QFileDialog::DontConfirmOverwrite)
                : QFileDialog::getExistingDirectory(this, "Choose the output folder",
                                                    QFileInfo(m_output->text()).path());
        if (!path.isEmpty())
            m_output->setText(path);
    });
}

void WriteDialog::preview()
{
    WriteTask task = m_task;
    const QString scheme = m_scheme->currentText().trimmed();
    if (scheme != planItem)
        task.plan = nullptr;
    task.scheme = scheme.toStdString();
    task.target = m_target->currentData().toString().toStdString();
    task.layout = m_layout->currentData().toString().toStdString();
    if (m_dtype->currentIndex() > 0)
        task.dtype = static_cast<DType>(m_dtype->currentData().toInt());
    if (!m_outputChosen) {
        static const QRegularExpression unsafe("[^A-Za-z0-9]+");
        const QString suffix = task.plan ? "planned" : QString(scheme).replace(unsafe, "-");
        const QSignalBlocker quiet(m_output);
        m_output->setText(m_outputStem + '-' + (task.kind == WriteTask::Kind::Quantize ? suffix : "plain") +
                          (choosesGguf(task) ? ".gguf" : ""));
    }
    QString output = m_output->text().trimmed();
    if (output == "~" || output.startsWith("~/"))
        output.replace(0, 1, QDir::homePath());
    task.output = QFile::encodeName(output).toStdString();
    m_writer.preview(std::move(task));
}

void WriteDialog::proceed()
{
    if (m_writer.state() == Writer::State::Done) {
        emit openRequested(std::filesystem::absolute(m_writer.task().output), m_inputName);
        accept();
    } else if (m_writer.report().replaces) {
        const QString path = QFile::decodeName(m_writer.task().output.c_str());
        auto* question = new QMessageBox(
            QMessageBox::Warning, "Replace?",
            path + (writesFile(m_writer.task())
                        ? " exists. Replace it?"
                        : " is not empty. Replace the checkpoint in it? Unrelated files stay."),
            QMessageBox::Cancel, this);
        question->setTextFormat(Qt::PlainText);
        question->setAttribute(Qt::WA_DeleteOnClose);
        question->setDefaultButton(QMessageBox::Cancel);
        QPushButton* replace = question->addButton("Replace", QMessageBox::DestructiveRole);
        replace->setObjectName("replace");
        connect(replace, &QPushButton::clicked, &m_writer, &Writer::write);
        question->open();
    } else {
        m_writer.write();
    }
}

void WriteDialog::refresh()
{
    using enum Writer::State;
    const Writer::State state = m_writer.state();
    const bool failed = state == Refused || state == Failed;
    const bool unfinished = state == Stopped || state == Failed;
    m_summary->setText(writeSummary(m_writer));
    m_refusal->setText(failed ? qt(m_writer.failure()) : QString());
    m_notes->setText(state == Ready || state == Done ? notesText(m_writer.report().written.findings)
                                                     : QString());
    for (QLabel* label : {m_summary, m_refusal, m_notes})
        label->setHidden(label->text().isEmpty());
    m_bar->setVisible(m_writer.writing());
    m_bar->setValue(m_writer.percentDone());
    m_form->setEnabled(!m_writer.writing() && state != Done);
    m_close->setText(m_writer.writing() ? "Cancel" : "Close");
    if (state == Done)
        m_proceed->setText("Open against the original");
    else
        m_proceed->setText(unfinished ? "Resume" : windowTitle());
    m_proceed->setEnabled(unfinished || state == Done || (state == Ready && !lacksSpace(m_writer.report())));
    if (state == Done)
        m_proceed->setFocus();
}

QString WriteDialog::unfinishedText() const
{
    return qt(m_writer.task().output.string()) +
           " is still being written. If you stop it, the same job can resume after its finished " +
           (writesFile(m_writer.task()) ? "tensors." : "shards.");
}

void WriteDialog::stopAndClose()
{
    m_writer.stop();
    QDialog::reject();
}

/// Qt calls this for Esc, and when the dialog is to close.
void WriteDialog::reject()
{
    const auto isWriting = [this] { return m_writer.state() == Writer::State::Writing; };
    if (isWriting())
        askBeforeStopping(*this, {unfinishedText(), "Stop and close", isWriting, [this] { stopAndClose(); }});
    else
        QDialog::reject();
}

} // namespace quantloupe
