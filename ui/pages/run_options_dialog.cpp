#include "ui/pages/run_options_dialog.h"

#include "core/base/error.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"
#include "ui/widgets/parts.h"

#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QPushButton>
#include <QSpinBox>

namespace quantloupe {
namespace {

constexpr const char* declaredRounding = "As each candidate declares";

QSpinBox* tokenCountBox(const char* name, int least, int step, std::int64_t value)
{
    auto* box = new QSpinBox;
    box->setObjectName(name);
    box->setRange(least, 100'000'000);
    box->setSingleStep(step);
    box->setValue(static_cast<int>(value));
    return box;
}

QComboBox* roundingBox(const char* name, const QStringList& schemes, const std::string& value)
{
    auto* box = new QComboBox;
    box->setObjectName(name);
    box->setEditable(true);
    box->addItems(QStringList{declaredRounding, "none"} + schemes);
    box->setToolTip("Choose a scheme, or type any other.");
    if (!value.empty())
        box->setCurrentText(QString::fromStdString(value));
    return box;
}

std::string roundingIn(const QComboBox& box)
{
    return box.currentText() == declaredRounding ? "" : box.currentText().trimmed().toStdString();
}

auto optionFields(const Evaluator::Options& options)
{
    return std::tie(options.text.texts, options.text.tokenIds, options.text.tokens, options.text.context,
                    options.rounding.activations, options.rounding.kvCache);
}

} // namespace

void askForPaths(QWidget* owner, const QString& title, QFileDialog::FileMode mode, const QString& filter,
                 const std::function<void(const std::vector<fs::path>&)>& chosen)
{
    auto* dialog = new QFileDialog(owner, title, {}, filter);
    dialog->setObjectName("pathsDialog");
    dialog->setFileMode(mode);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &QFileDialog::filesSelected, owner, [chosen](const QStringList& names) {
        std::vector<fs::path> paths;
        for (const QString& name : names)
            paths.emplace_back(QFile::encodeName(name).toStdString());
        if (!paths.empty())
            chosen(paths);
    });
    dialog->open();
}

QString textSourceText(const TextOptions& text)
{
    QStringList names;
    for (const fs::path& path : text.paths())
        names << qt(path.filename().string());
    return names.isEmpty() ? "the built-in text" : names.join(", ");
}

RunOptionsDialog::RunOptionsDialog(Evaluator& evaluator, QWidget* parent)
    : QDialog(parent), m_evaluator(evaluator), m_text(evaluator.options().text),
      m_source(new ElidedLabel("")),
      m_tokens(
          tokenCountBox("runTokens", 1, 1024, m_text.tokens.value_or(defaultTokens(TextUse::Evaluation)))),
      m_context(tokenCountBox("runContext", 0, 128, m_text.context.value_or(0))),
      m_activations(roundingBox("runActivations", {"fp8", "e4m3:token", "int8:token", "int8:tensor", "nvfp4"},
                                evaluator.options().rounding.activations)),
      m_kvCache(roundingBox("runKvCache", {"fp8", "int8:token", "int4:group32"},
                            evaluator.options().rounding.kvCache)),
      m_refusal(paragraph({}, "refusal"))
{
    setObjectName("runOptionsDialog");
    setWindowTitle("How to run the model");
    setAttribute(Qt::WA_DeleteOnClose);
    m_tokens->setToolTip("More tokens take longer, and tell closer candidates apart.");
    m_context->setToolTip("How many tokens the model reads together.");
    m_context->setSpecialValueText("Automatic: up to 512");
    m_refusal->setObjectName("runOptionsRefusal");
    m_refusal->hide();
    setSource(m_text.texts, m_text.tokenIds);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    buttons->button(QDialogButtonBox::Ok)->setObjectName("applyRunOptions");
    buttons->button(QDialogButtonBox::Ok)->setProperty("look", "primary");
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    auto* form = new QFormLayout(this);
    form->setSpacing(8);
    form->addRow("Text", m_source);
    form->addRow("", createSourceButtons());
    form->addRow("Tokens", m_tokens);
    form->addRow("Context", m_context);
    form->addRow("Round activations", m_activations);
    form->addRow("Round the KV cache", m_kvCache);
    if (evaluator.evaluation() || evaluator.busy())
        form->addRow(paragraph("A change discards the results so far.", "note"));
    form->addRow(m_refusal);
    form->addRow(buttons);
}

QLayout* RunOptionsDialog::createSourceButtons()
{
    auto* row = new QHBoxLayout;
    const auto add = [&](const char* name, const char* text, const std::function<void()>& act) {
        auto* button = new QPushButton(text);
        button->setObjectName(name);
        button->setAutoDefault(false);
        connect(button, &QPushButton::clicked, this, act);
        row->addWidget(button);
    };
    add("builtInText", "Built-in text", [this] { setSource({}, {}); });
    add("chooseTexts", "Text files…", [this] {
        askForPaths(this, "Choose text files", QFileDialog::ExistingFiles, {},
                    [this](const auto& paths) { setSource(paths, {}); });
    });
    add("chooseTokenIds", "Token ids…", [this] {
        askForPaths(this, "Choose a file of token ids", QFileDialog::ExistingFile, "NumPy arrays (*.npy)",
                    [this](const auto& paths) { setSource({}, paths.front()); });
    });
    return row;
}

void RunOptionsDialog::setSource(std::vector<fs::path> texts, fs::path tokenIds)
{
    m_text = {.texts = std::move(texts), .tokenIds = std::move(tokenIds)};
    m_source->setText(m_text.paths().empty() ? "The built-in text" : textSourceText(m_text));
    // A file of ids holds the windows as they are to be read.
    m_tokens->setEnabled(m_text.tokenIds.empty());
    m_context->setEnabled(m_text.tokenIds.empty());
}

void RunOptionsDialog::accept()
{
    const RoundingOptions rounding{roundingIn(*m_activations), roundingIn(*m_kvCache)};
    Evaluator::Options options{m_text, rounding};
    if (m_tokens->isEnabled() && m_tokens->value() != defaultTokens(TextUse::Evaluation))
        options.text.tokens = m_tokens->value();
    if (m_context->isEnabled() && m_context->value() > 0)
        options.text.context = m_context->value();
    try {
        rounding.validate();
    } catch (const Error& error) {
        m_refusal->setText(
            qt(error.what()).replace("--activations", "Activations").replace("--kv-cache", "KV cache"));
        m_refusal->show();
        return;
    }
    if (optionFields(options) != optionFields(m_evaluator.options()))
        m_evaluator.setOptions(options);
    QDialog::accept();
}

} // namespace quantloupe
