#include "ui/plots/plot_export.h"

#include "core/base/error.h"
#include "core/report/destination.h"
#include "ui/plots/plot_style.h"

#include <QPdfWriter>

namespace quantloupe {
namespace {

/// Sharp on a dense screen and in print.
constexpr double exportedImageScale = 2;

constexpr const char* openInputsProperty = "openInputs";

std::vector<fs::path> openInputsAround(const QObject* object)
{
    for (; object != nullptr; object = object->parent()) {
        if (const QVariant inputs = object->property(openInputsProperty); inputs.isValid())
            return inputs.value<OpenInputs>()();
    }
    return {};
}

QImage imageOfPlot(QWidget& plot)
{
    if (auto* custom = plot.findChild<QCustomPlot*>())
        return custom->toPixmap(0, 0, exportedImageScale).toImage();
    QImage image(plot.size() * exportedImageScale, QImage::Format_RGB32);
    image.setDevicePixelRatio(exportedImageScale);
    image.fill(plot.palette().base().color());
    plot.render(&image, {}, {}, QWidget::DrawChildren);
    return image;
}

QByteArray pngOfPlot(QWidget& plot)
{
    QBuffer png;
    if (!imageOfPlot(plot).save(&png, "PNG"))
        throw outputError("The plot is too small or too large to draw.");
    return png.data();
}

QByteArray pdfOfPlot(QWidget& plot)
{
    QBuffer pdf;
    pdf.open(QIODevice::WriteOnly);
    QPdfWriter writer(&pdf);
    writer.setCreator("quantloupe");
    writer.setResolution(72);
    writer.setPageSize(QPageSize(plot.size(), {}, QPageSize::ExactMatch));
    writer.setPageMargins({});
    QCPPainter painter(&writer);
    painter.setMode(QCPPainter::pmVectorized);
    painter.fillRect(plot.rect(), plot.palette().base());
    if (auto* custom = plot.findChild<QCustomPlot*>())
        custom->toPainter(&painter);
    else
        plot.render(&painter, {}, {}, QWidget::DrawChildren);
    painter.end();
    return pdf.data();
}

void showSaveFailure(QWidget* plot, const Error& error)
{
    auto* box = new QMessageBox(QMessageBox::Warning, "Not saved", error.what(), QMessageBox::Ok, plot);
    box->setTextFormat(Qt::PlainText);
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->open();
}

} // namespace

void declareOpenInputs(QWidget& window, const OpenInputs& inputs)
{
    window.setProperty(openInputsProperty, QVariant::fromValue(inputs));
}

void askWhereToSave(QWidget* owner, const QString& name, const QString& suffix,
                    const std::function<QByteArray()>& bytes)
{
    auto* dialog = new QFileDialog(owner, "Save as " + suffix.toUpper(), name + '.' + suffix,
                                   QString("%1 (*.%2)").arg(suffix.toUpper(), suffix));
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(suffix);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &QFileDialog::fileSelected, owner, [owner, bytes](const QString& path) {
        try {
            // The dialog has asked before it lets a file be replaced.
            writeToDestination(
                {QFile::encodeName(path).toStdString(), openInputsAround(owner), /*force=*/true},
                bytes().toStdString());
        } catch (const Error& error) {
            showSaveFailure(owner, error);
        }
    });
    dialog->open();
}

void makeExportable(QWidget* plot, const QString& name, const std::function<PlotTable()>& table)
{
    plot->setContextMenuPolicy(Qt::ActionsContextMenu);
    plot->setFocusPolicy(Qt::StrongFocus);
    const auto add = [plot](const char* id, const QString& text, const QKeySequence& keys, const auto& act) {
        QAction* action = plot->addAction(text, keys, plot, act);
        action->setObjectName(id);
        action->setShortcutContext(Qt::WidgetWithChildrenShortcut);
    };
    const auto saver = [plot, name](const QString& suffix, const std::function<QByteArray()>& bytes) {
        return [=] { askWhereToSave(plot, name, suffix, bytes); };
    };
    add("copyImage", "&Copy image", QKeySequence::Copy,
        [plot] { QApplication::clipboard()->setImage(imageOfPlot(*plot)); });
    add("copyCsv", "Copy &data as CSV", QKeySequence("Ctrl+Alt+C"),
        [table] { QApplication::clipboard()->setText(QString::fromUtf8(csvOf(table()))); });
    add("savePng", "Save as &PNG…", QKeySequence::Save, saver("png", [plot] { return pngOfPlot(*plot); }));
    add("savePdf", "Save as PD&F…", {}, saver("pdf", [plot] { return pdfOfPlot(*plot); }));
    add("saveCsv", "Save data as CS&V…", {}, saver("csv", [table] { return csvOf(table()); }));
}

} // namespace quantloupe
