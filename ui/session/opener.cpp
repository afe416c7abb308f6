#include "ui/session/opener.h"

#include "core/base/error.h"
#include "core/jobs/report_job.h"
#include "core/report/saved_report.h"
#include "ui/modes/paired_mode.h"
#include "ui/modes/saved_mode.h"
#include "ui/modes/single_mode.h"
#include "ui/session/discard.h"

namespace quantloupe {
namespace {

CheckpointInput openOriginalInput(const std::string& name, const std::stop_token& stop)
{
    return {name, CheckpointInput{name}.open(stop)};
}

std::shared_ptr<const WindowMode> openSavedMode(const std::string& name, const std::string& original)
{
    if (!original.empty())
        throw usageError("{} is a saved analysis, without the weights that a comparison needs.", name);
    const ReportJob job{.savedFiles = {name}, .keepsSinglePart = true};
    Report report = runJob(job);
    if (std::holds_alternative<Evaluation>(report.result)) {
        throw inputError(
            "{} is a saved evaluation, which the window cannot show. `quantloupe report` prints it, "
            "or turns it into a web page or a PDF.",
            name);
    }
    return std::make_shared<SavedMode>(name, std::make_shared<SavedListing>(std::move(report)));
}

std::shared_ptr<const WindowMode> openCheckpointMode(const std::string& name, const std::string& original,
                                                     const std::stop_token& stop)
{
    const auto listing = std::make_shared<const TensorListing>(CheckpointInput{name}.salvage(stop));
    if (original.empty())
        return std::make_shared<SingleMode>(name, listing);
    return std::make_shared<PairedMode>(name, listing, openOriginalInput(original, stop));
}

} // namespace

Opener::Opener() : m_mode(std::make_shared<SingleMode>())
{
    for (const JobLane* lane : {&m_checkpointLane, &m_importanceLane}) {
        connect(lane, &JobLane::failed, this, &Opener::failed);
        connect(lane, &JobLane::finished, this, &Opener::statusChanged);
    }
}

void Opener::open(const std::string& name, const std::string& tensorName, const std::string& original)
{
    emit requested();
    m_openingName = name;
    m_checkpointLane.start(
        [this, name, tensorName, original, waiting = m_waitingOriginal](const std::stop_token& stop) {
            const auto opened = isSavedReport(name)
                                    ? openSavedMode(name, original)
                                    : openCheckpointMode(name, original.empty() ? waiting : original, stop);
            return [this, opened, tensorName] { adoptCheckpoint(opened, tensorName); };
        });
    emit statusChanged();
}

void Opener::adoptCheckpoint(std::shared_ptr<const WindowMode> mode, const std::string& tensorName)
{
    setMode(std::move(mode));
    m_importance.reset();
    m_importanceLane.cancel();
    const std::string importanceName = std::exchange(m_waitingImportance, {});
    // Planning must see that the file is on its way, so it is started before the signal.
    if (!importanceName.empty() && m_mode->offers(WindowMode::Feature::OpenImportance))
        startImportance(importanceName);
    emit checkpointOpened(tensorName);
    // The signal clears the error banner, so a refusal comes after it.
    if (!importanceName.empty())
        refuses(WindowMode::Feature::OpenImportance);
}

void Opener::setMode(std::shared_ptr<const WindowMode> mode)
{
    discard(std::exchange(m_mode, std::move(mode)));
    m_waitingOriginal.clear();
}

void Opener::openOriginal(const std::string& name)
{
    if (openingCheckpoint()) {
        open(std::string(m_openingName), {}, name);
        return;
    }
    if (refuses(WindowMode::Feature::OpenOriginal))
        return;
    emit requested();
    m_openingName.clear();
    m_checkpointLane.start([this, name, copy = m_mode](const std::stop_token& stop) {
        const auto original = openOriginalInput(name, stop);
        std::shared_ptr<const WindowMode> paired;
        if (copy->checkpoint())
            paired = std::make_shared<PairedMode>(copy->name(), copy->listing(), original);
        return [this, paired, name] {
            if (paired)
                setMode(paired);
            else
                m_waitingOriginal = name;
            emit originalChanged();
        };
    });
    emit statusChanged();
}

void Opener::closeOriginal()
{
    if (originalName().empty())
        return;
    if (m_mode->checkpoint())
        setMode(std::make_shared<SingleMode>(m_mode->name(), m_mode->listing()));
    m_waitingOriginal.clear();
    emit originalChanged();
}

std::string Opener::originalName() const
{
    return m_mode->checkpoint() ? m_mode->originalName() : m_waitingOriginal;
}

void Opener::openImportance(const std::string& name)
{
    if (!m_mode->checkpoint() || openingCheckpoint()) {
        m_waitingImportance = name;
        return;
    }
    emit requested();
    if (!refuses(WindowMode::Feature::OpenImportance))
        startImportance(name);
    emit statusChanged();
}

void Opener::startImportance(const std::string& name)
{
    m_importanceLane.start([this, name, checkpoint = m_mode->checkpoint()](const std::stop_token&) {
        return [this, opened = ImportanceInput{name}.open(*checkpoint)] {
            m_importance = opened;
            emit importanceChanged();
        };
    });
}

void Opener::closeImportance()
{
    m_importanceLane.cancel();
    if (std::exchange(m_importance, nullptr))
        emit importanceChanged();
}

void Opener::cancel()
{
    m_checkpointLane.cancel();
    m_importanceLane.cancel();
}

bool Opener::refuses(WindowMode::Feature feature)
{
    const QString reason = m_mode->whyNot(feature);
    if (!reason.isEmpty())
        emit failed(usageError("{}", reason.toStdString()));
    return !reason.isEmpty();
}

} // namespace quantloupe
