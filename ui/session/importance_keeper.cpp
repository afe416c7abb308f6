#include "ui/session/importance_keeper.h"

#include "core/base/error.h"
#include "core/importance/importance_file.h"
#include "core/jobs/calibrate_job.h"
#include "ui/session/discard.h"
#include "ui/session/same_checkpoint.h"

namespace quantloupe {
namespace {

fs::path keptFileOf(const fs::path& folder, const Checkpoint& model)
{
    constexpr std::size_t digits = 24;
    return folder / (fingerprintOf(model).substr(0, digits) + ".importance.safetensors");
}

} // namespace

ImportanceKeeper::ImportanceKeeper()
{
    m_ticking.setInterval(200);
    connect(&m_ticking, &QTimer::timeout, this, &ImportanceKeeper::statusChanged);
    connect(&m_lane, &JobLane::finished, &m_ticking, &QTimer::stop);
    for (const JobLane* lane : {&m_lane, &m_surveyLane}) {
        connect(lane, &JobLane::failed, this, &ImportanceKeeper::failed);
        connect(lane, &JobLane::finished, this, &ImportanceKeeper::statusChanged);
    }
}

void ImportanceKeeper::setModel(const CheckpointInput& model, const fs::path& file)
{
    cancel();
    m_surveyLane.cancel();
    discard(std::exchange(m_model, model));
    discard(std::exchange(m_importance, nullptr));
    m_runTime.reset();
    m_whyNotRunnable.clear();
    if (!model.opened)
        return;
    survey();
    if (!file.empty()) {
        open(file);
    } else if (!m_folder.empty()) {
        start([folder = m_folder, opened = model.opened](const std::stop_token&) {
            const fs::path kept = keptFileOf(folder, *opened);
            std::error_code unreadable;
            return fs::exists(kept, unreadable) ? Importance::open(kept, *opened) : nullptr;
        });
    }
}

void ImportanceKeeper::survey()
{
    m_surveyLane.start([this, model = m_model.opened](const std::stop_token&) -> JobLane::Delivery {
        try {
            return [this, time = estimateRunTime(*model)] { m_runTime = time; };
        } catch (const Error& error) {
            return [this, why = std::string(error.what())] { m_whyNotRunnable = why; };
        }
    });
}

void ImportanceKeeper::open(const fs::path& file)
{
    start([file, model = m_model.opened](const std::stop_token&) { return Importance::open(file, *model); });
}

void ImportanceKeeper::collect(const TextOptions& text)
{
    if (!m_model.opened)
        return;
    try {
        if (m_folder.empty())
            m_folder = m_temporaryFolder.emplace().path();
    } catch (const Error& error) {
        emit failed(error);
        return;
    }
    m_progress = {};
    start([folder = m_folder, model = m_model, text, progress = m_progress](const std::stop_token& stop) {
        fs::create_directories(folder);
        const Destination output{
            .path = keptFileOf(folder, *model.opened), .force = true, .isOfSameKind = isImportanceFile};
        runJob(CalibrateJob{.checkpoint = model, .output = output, .text = text},
               {.stop = stop, .onProgress = progress});
        return Importance::open(output.path, *model.opened);
    });
    m_ticking.start();
    emit statusChanged();
}

void ImportanceKeeper::start(const Finder& find)
{
    m_ticking.stop();
    m_lane.start([this, find](const std::stop_token& stop) {
        return [this, found = find(stop)] {
            if (!found)
                return;
            discard(std::exchange(m_importance, found));
            emit importanceChanged();
        };
    });
}

void ImportanceKeeper::close()
{
    cancel();
    if (!m_importance)
        return;
    std::error_code stays;
    if (chosenFile().empty())
        fs::remove(m_importance->path(), stays);
    discard(std::exchange(m_importance, nullptr));
    emit importanceChanged();
}

void ImportanceKeeper::cancel()
{
    m_lane.cancel();
    m_ticking.stop();
}

fs::path ImportanceKeeper::chosenFile() const
{
    const bool isChosen =
        m_importance && (m_folder.empty() || m_importance->path().parent_path() != m_folder);
    return isChosen ? m_importance->path() : fs::path();
}

} // namespace quantloupe
