#pragma once

#include "ui/session/writer.h"

#include <QDialog>

class QComboBox;
class QLabel;
class QLineEdit;
class QProgressBar;

namespace quantloupe {

class Session;

/// Quantizes or dequantizes the checkpoint that was open when it was made. It asks before closing stops a
/// write.
class WriteDialog : public QDialog {
    Q_OBJECT

public:
    /// `plan` is offered beside the schemes unless it is null, and chosen if `usePlan`.
    WriteDialog(const Session& session, WriteTask::Kind kind, std::shared_ptr<const Plan> plan, bool usePlan,
                QWidget* parent);

    const Writer& writer() const { return m_writer; }
    /// Says which write is running, and what stopping it leaves.
    QString unfinishedText() const;
    /// Asks nothing.
    void stopAndClose();
    /// During a write, asks first.
    void reject() override;

signals:
    void openRequested(const std::string& output, const std::string& original);

private:
    void layOutForm(const Session& session, bool usePlan);
    void preview();
    void proceed();
    void refresh();

    WriteTask m_task; ///< What the form does not decide.
    std::string m_inputName;
    QString m_outputStem;
    bool m_outputChosen = false;
    Writer m_writer;
    QWidget* m_form;
    QComboBox* m_scheme;
    QComboBox* m_target;
    QComboBox* m_layout;
    QComboBox* m_dtype;
    QLineEdit* m_output;
    QLabel* m_summary;
    QLabel* m_refusal;
    QLabel* m_notes;
    QProgressBar* m_bar;
    QPushButton* m_close;
    QPushButton* m_proceed;
};

} // namespace quantloupe
