#include "core/base/error.h"
#include "core/base/version.h"
#include "core/compute/backends.h"
#include "core/jobs/report_job.h"
#include "core/platform/terminal.h"
#include "core/platform/this_process.h"
#include "ui/main_window.h"
#include "ui/report/pdf_report.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"

#include <quantloupe/gpu.h>

#include <QApplication>
#include <QBuffer>
#include <QCommandLineParser>
#include <QFile>
#include <QLoggingCategory>
#include <QSettings>

namespace quantloupe {
namespace {

struct GuiOptions {
    std::vector<std::string> checkpoints;
    std::string reference;
    std::string importance;
    std::vector<Scheme> schemes;
    TensorRules rules;
    TextOptions text;
    std::string tensor;
    std::string device;
    QString view;
    QString theme; ///< Empty for the one remembered.
    std::optional<std::string> screenshot;
    std::optional<std::string> report;
    QSize size; ///< Invalid for the usual one.
    bool force = false;
};

QString oneOf(const QCommandLineParser& parser, const QString& option, const QStringList& choices)
{
    QString value = parser.value(option).toLower();
    if (!choices.contains(value))
        throw usageError("--{} takes {}, not \"{}\".", option.toStdString(),
                         choices.join(" or ").toStdString(), parser.value(option).toStdString());
    return value;
}

QSize parseWindowSize(const QString& text)
{
    constexpr QSize smallest(640, 480);
    constexpr QSize largest(8192, 8192);
    const QStringList sides = text.trimmed().split('x', Qt::KeepEmptyParts, Qt::CaseInsensitive);
    const QSize size(sides.value(0).toInt(), sides.value(1).toInt());
    if (sides.size() != 2 || size != size.expandedTo(smallest).boundedTo(largest))
        throw usageError("--size takes a width and a height from 640x480 to 8192x8192, not \"{}\".",
                         text.toStdString());
    return size;
}

std::vector<std::string> bytesOfWords(const QStringList& words)
{
    std::vector<std::string> bytes;
    bytes.reserve(words.size());
    for (const QString& word : words)
        bytes.push_back(QFile::encodeName(word).toStdString());
    return bytes;
}

TextOptions parseTextOptions(const QCommandLineParser& parser)
{
    TextOptions text;
    std::ranges::copy(bytesOfWords(parser.values("text")), std::back_inserter(text.texts));
    if (parser.isSet("tokens")) {
        text.tokens = parser.value("tokens").toLongLong();
        if (text.tokens <= 0)
            throw usageError("--tokens takes a positive number, not \"{}\".",
                             parser.value("tokens").toStdString());
    }
    return text;
}

/// Needs no display. Exits after --help and --version.
GuiOptions parseGuiOptions(int argc, char** argv)
{
    const QCoreApplication application(argc, argv);
    QCoreApplication::setApplicationVersion(qt(version()));
    QCommandLineParser parser;
    parser.setApplicationDescription("Shows what quantization loses in a checkpoint.");
    parser.addPositionalArgument("CKPT",
                                 "A file, a shard index, a folder, owner/name in the Hugging Face cache, "
                                 "hf://owner/name, demo, or a saved "
                                 "analysis. With --reference, any number of copies.",
                                 "[CKPT...]");
    parser.addOptions({
        {"scheme", "The schemes to compare; the first is mapped. Default: " + qt(defaultSchemes), "S,...",
         qt(defaultSchemes)},
        {"reference", "The original that CKPT was made from, to show its real error.", "ORIGINAL"},
        {"importance", "An imatrix or importance file, which weights the errors.", "FILE"},
        {"include", "Measure only the tensors that match. Repeatable.", "GLOB"},
        {"exclude", "Leave out the tensors that match. Repeatable.", "GLOB"},
        {"map", "Rename a copy's tensors, so that they pair with the original's. Repeatable.",
         "REGEX=REPLACEMENT"},
        {"text", "The text that the Outputs page runs the model on. Repeatable. Default: the built-in one.",
         "FILE"},
        {"tokens", "How many of its tokens to run.", "N"},
        {"tensor", "The tensor to select.", "NAME"},
        {"view", "The page to show: " + MainWindow::viewNames().join(" or ") + '.', "PAGE", "overview"},
        {"device", "auto, cpu or cuda[:N].", "DEVICE", "auto"},
        {"theme", "auto, light or dark. Default: as last chosen in the window.", "THEME"},
        {"screenshot", "Wait for the results, save the window and exit. Needs no display.", "FILE.png"},
        {"size", "The window's size in pixels, such as 1280x720.", "WxH"},
        {"report", "Draw the saved analysis CKPT as a PDF and exit. Needs no display.", "FILE.pdf"},
        {"force", "Let --screenshot or --report replace a file."},
        {{"h", "help"}, "Show this help."},
        {"version", "Show the version."},
    });
    if (!parser.parse(QCoreApplication::arguments()))
        throw usageError("{} See --help.", parser.errorText().toStdString());
    if (parser.isSet("help"))
        parser.showHelp();
    if (parser.isSet("version"))
        parser.showVersion();

    const std::optional<Device> device = parseDevice(parser.value("device").toStdString());
    GuiOptions options{.reference = QFile::encodeName(parser.value("reference")).toStdString(),
                       .importance = QFile::encodeName(parser.value("importance")).toStdString(),
                       .schemes = parseSchemes(parser.values("scheme").join(',').toStdString()),
                       .tensor = parser.value("tensor").toStdString(),
                       .device = device ? deviceText(*device) : "auto",
                       .view = oneOf(parser, "view", MainWindow::viewNames()),
                       .theme = parser.isSet("theme") ? oneOf(parser, "theme", themeNames()) : QString(),
                       .force = parser.isSet("force")};
    if (parser.isSet("size"))
        options.size = parseWindowSize(parser.value("size"));
    if (parser.isSet("tensor") && !parser.isSet("view"))
        options.view = "tensor";
    options.checkpoints = bytesOfWords(parser.positionalArguments());
    options.rules.filter = {bytesOfWords(parser.values("include")), bytesOfWords(parser.values("exclude"))};
    options.rules.maps = bytesOfWords(parser.values("map"));
    options.text = parseTextOptions(parser);
    if (options.checkpoints.size() > 1 && !parser.isSet("reference"))
        throw usageError("{} checkpoints were given. To compare them, name their original with --reference.",
                         options.checkpoints.size());
    if (options.checkpoints.size() > 1 && !parser.isSet("view") && !parser.isSet("tensor"))
        options.view = "copies";
    if (options.checkpoints.empty() && parser.isSet("tensor"))
        throw usageError("--tensor needs a checkpoint.");
    if (parser.isSet("reference") && options.reference.empty())
        throw usageError("--reference takes a checkpoint, and its name is empty.");
    if (parser.isSet("importance") && (options.importance.empty() || options.checkpoints.empty()))
        throw usageError("--importance takes a file, and needs a checkpoint.");
    if (parser.isSet("screenshot")) {
        options.screenshot = QFile::encodeName(parser.value("screenshot")).toStdString();
        if (!parser.value("screenshot").endsWith(".png", Qt::CaseInsensitive))
            throw usageError("--screenshot writes PNG, so its file must end in .png.");
    }
    if (parser.isSet("report")) {
        options.report = QFile::encodeName(parser.value("report")).toStdString();
        if (!parser.value("report").endsWith(".pdf", Qt::CaseInsensitive))
            throw usageError(
                "--report writes PDF, so its file must end in .pdf; `quantloupe report` writes the rest.");
        if (options.checkpoints.size() != 1 || options.screenshot)
            throw usageError("--report takes a saved analysis, and no --screenshot.");
    }
    return options;
}

/// Without a display Qt would abort.
void choosePlatform(const GuiOptions& options)
{
    if (!desktopNeedsDisplayServer() || (!qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM") && !options.report))
        return;
    if (options.screenshot || options.report) {
        qputenv("QT_QPA_PLATFORM", "offscreen");
        // That platform warns of each thing that only a real window can do.
        QLoggingCategory::setFilterRules("default.warning=false");
    } else if (qEnvironmentVariableIsEmpty("DISPLAY") && qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY")) {
        throw deviceError("There is no display; --screenshot FILE.png and `quantloupe analyze` need none.");
    }
}

/// Qt aborts if DISPLAY names a server that has gone, as in a terminal that outlived its ssh connection.
void exitIfDisplayFails(QtMsgType type, const QMessageLogContext& /*context*/, const QString& message)
{
    const std::string text = type == QtFatalMsg
                                 ? "quantloupe-gui: The display cannot be opened; --screenshot "
                                   "FILE.png and `quantloupe analyze` need none."
                                 : message.toStdString();
    writeToStandardError(fmt::format("{}\n", text));
    if (type == QtFatalMsg)
        std::_Exit(3);
}

Destination destinationOf(const GuiOptions& options, const std::string& path)
{
    Destination destination{path, options.text.paths(), options.force};
    destination.inUse.insert(destination.inUse.end(), {options.reference, options.importance});
    std::ranges::copy(options.checkpoints, std::back_inserter(destination.inUse));
    return destination;
}

/// Returns the exit status.
int takeScreenshot(MainWindow& window, const Destination& destination, bool runsModel)
{
    std::optional<Error> failure;
    const QObject listener;
    QObject::connect(&window.session(), &Session::failed, &listener,
                     [&](const Error& error) { failure = failure.value_or(error); });
    const auto wait = [&] {
        while (window.busy() && !failure)
            QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    };
    wait();
    if (runsModel && window.session().importanceKeeper().runTime()) {
        window.runModel();
        wait();
    }
    if (failure)
        throw Error(*failure);
    // Layouts settle one level at a time.
    for (int level = 0; level < 8; ++level)
        QCoreApplication::processEvents();

    QBuffer png;
    if (!window.grab().save(&png, "PNG"))
        throw outputError("Cannot draw the window for {}.", destination.path.string());
    writeToDestination(destination, png.data().toStdString());
    return window.checker().list()->errors > 0 ? 1 : 0;
}

int drawReport(const std::string& saved, const Destination& destination, char** argv)
{
    int qtArgc = 1;
    const QGuiApplication application(qtArgc, argv);
    const auto drawPdf = [](const Report& report, const fs::path& staged) { writePdfReport(report, staged); };
    runJob(ReportJob{.savedFiles = {saved},
                     .reports = {.files = {destination}, .findPdfWriter = [&] { return drawPdf; }},
                     .keepsSinglePart = true});
    return 0;
}

int runGui(int argc, char** argv)
{
    const GuiOptions options = parseGuiOptions(argc, argv);
    if (options.screenshot)
        requireDestination(destinationOf(options, *options.screenshot));
    choosePlatform(options);
    if (options.report)
        return drawReport(options.checkpoints.front(), destinationOf(options, *options.report), argv);
    gpu::addCudaDevices();

    int qtArgc = 1;
    const QtMessageHandler usual = qInstallMessageHandler(exitIfDisplayFails);
    const QApplication application(qtArgc, argv);
    qInstallMessageHandler(usual);
    QApplication::setDesktopFileName("quantloupe");
    // A screenshot is the same for everyone, and leaves no trace.
    const auto store = options.screenshot ? nullptr : std::make_unique<QSettings>("quantloupe", "quantloupe");
    const Preferences preferences(store.get());
    applyThemeNamed(options.theme.isEmpty() ? preferences.theme() : options.theme);
    MainWindow window(preferences);
    window.session().setSchemes(options.schemes);
    window.session().setDevice(options.device);
    window.showView(options.view);
    window.session().opener().setRules(options.rules);
    window.evaluator().setOptions({.text = options.text});
    if (!options.checkpoints.empty())
        window.openSeveral(options.checkpoints, options.tensor, options.reference);
    else if (!options.reference.empty())
        window.session().openOriginal(options.reference);
    if (!options.importance.empty())
        window.session().openImportance(options.importance);
    if (options.size.isValid())
        window.resize(options.size);
    else if (options.screenshot)
        window.resize(MainWindow::preferredSize);
    window.setAttribute(Qt::WA_DontShowOnScreen, options.screenshot && !desktopNeedsDisplayServer());
    window.show();
    return options.screenshot ? takeScreenshot(window, destinationOf(options, *options.screenshot),
                                               options.view == "outputs")
                              : QApplication::exec();
}

} // namespace
} // namespace quantloupe

int main(int argc, char** argv)
{
    try {
        quantloupe::startProgram(argc, argv);
        return quantloupe::runGui(argc, argv);
    } catch (const quantloupe::Error& error) {
        quantloupe::writeToStandardError(fmt::format("quantloupe-gui: {}\n", error.what()));
        return error.kind() == quantloupe::Error::Kind::Usage ? 2 : 3;
    } catch (const std::exception& error) {
        quantloupe::writeToStandardError(fmt::format("quantloupe-gui: Cannot go on: {}.\n", error.what()));
        return 3;
    }
}
