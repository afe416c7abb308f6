#pragma once

#include "ui/session/evaluator.h"

#include <QDialog>
#include <QFileDialog>

class QComboBox;
class QLabel;
class QSpinBox;

namespace quantloupe {

/// Opens a file dialog that does not block. `chosen` gets at least one path.
void askForPaths(QWidget* owner, const QString& title, QFileDialog::FileMode mode, const QString& filter,
                 const std::function<void(const std::vector<fs::path>&)>& chosen);

/// "the built-in text", or the names of the files.
QString textSourceText(const TextOptions& text);

/// The text that the models read, and what is rounded besides the weights.
class RunOptionsDialog : public QDialog {
public:
    RunOptionsDialog(Evaluator& evaluator, QWidget* parent);

    void accept() override;

private:
    QLayout* createSourceButtons();
    void setSource(std::vector<fs::path> texts, fs::path tokenIds);

    Evaluator& m_evaluator;
    TextOptions m_text;
    QLabel* m_source;
    QSpinBox* m_tokens;
    QSpinBox* m_context;
    QComboBox* m_activations;
    QComboBox* m_kvCache;
    QLabel* m_refusal;
};

} // namespace quantloupe
