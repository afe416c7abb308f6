#include "ui/session/session.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compute/backends.h"
#include "core/engine/analyze.h"
#include "core/engine/workload.h"
#include "ui/session/discard.h"

#include <algorithm>

namespace quantloupe {
namespace {

/// The sweep waits once this many results are uncollected, which bounds the work of one collection.
constexpr std::size_t mailboxCapacity = 8192;

/// Each batch of results costs a pass over all so far, so batches grow rarer as results grow many.
int collectIntervalMs(std::size_t results)
{
    return 100 + static_cast<int>(results / 250);
}

std::optional<std::size_t> firstMatrix(const TensorListing& listing)
{
    const auto found = std::ranges::find(listing.tensors, false, &TensorListing::Entry::skipped);
    return found == listing.tensors.end() ? std::nullopt
                                          : std::optional<std::size_t>(found - listing.tensors.begin());
}

std::optional<std::size_t> tensorNamed(const Checkpoint& checkpoint, const std::string& name)
{
    const auto found = std::ranges::find(checkpoint.tensors, checkpoint.find(name),
                                         [](const auto& tensor) { return tensor.get(); });
    return found == checkpoint.tensors.end() ? std::nullopt
                                             : std::optional<std::size_t>(found - checkpoint.tensors.begin());
}

/// The tensor that the verdict is about, else the one with the largest outlier.
const TensorAnalysis& mostTelling(const Analysis& analysis, const SchemeVerdict& verdict)
{
    if (!verdict.standouts.empty())
        return analysis.tensors[verdict.standouts.front().tensor];
    return *std::ranges::max_element(analysis.tensors, {}, [](const TensorAnalysis& tensor) {
        return tensor.values.peakRatio().value_or(0);
    });
}

} // namespace

/// The sweep leaves its results here and a timer collects them, so small tensors cannot flood the event loop.
struct Session::Mailbox {
    std::mutex mutex;
    std::condition_variable_any emptied;
    std::vector<TensorAnalysis> results;
    Progress progress;
};

Session::Session() : m_schemes(parseSchemes(defaultSchemes))
{
    connect(&m_collecting, &QTimer::timeout, this, &Session::collectResults);
    connect(&m_sweepLane, &JobLane::failed, this, [this] { finishSweep(Sweep::Stopped); });
    connect(&m_detailLane, &JobLane::finished, this, &Session::detailChanged);
    for (const JobLane* lane : {&m_openLane, &m_detailLane, &m_sweepLane}) {
        connect(lane, &JobLane::failed, this, &Session::failed);
        connect(lane, &JobLane::finished, this, &Session::statusChanged);
    }
}

void Session::open(const std::string& name, const std::string& tensorName)
{
    emit requested();
    m_openLane.start([this, name, tensorName](const std::stop_token& stop) {
        const auto listing = std::make_shared<const TensorListing>(Checkpoint::open(name, stop));
        return [this, listing, name, tensorName] { adopt(listing, name, tensorName); };
    });
    emit statusChanged();
}

void Session::adopt(std::shared_ptr<const TensorListing> listing, const std::string& name,
                    const std::string& tensorName)
{
    m_checkpoint = listing->checkpoint;
    m_checkpointName = name;
    discard(std::exchange(m_listing, std::move(listing)));
    m_resultIndex.clear();
    m_detail.reset();
    m_matrix = 0;
    m_selected = tensorName.empty() ? std::nullopt : tensorNamed(*m_checkpoint, tensorName);
    m_selectedByUser = m_selected.has_value();
    if (!m_selected)
        m_selected = firstMatrix(*m_listing);
    emit checkpointChanged();
    emit selectionChanged();
    restart();
    if (!tensorName.empty() && !m_selectedByUser)
        emit failed(usageError("{} has no tensor named {}.", m_checkpoint->title, tensorName));
}

void Session::setSchemes(std::vector<Scheme> schemes, std::size_t current)
{
    m_schemes = std::move(schemes);
    m_scheme = current;
    m_resultIndex.clear();
    m_detail.reset();
    emit settingsChanged();
    restart();
}

bool Session::addScheme(const std::string& text)
{
    std::vector<Scheme> added;
    try {
        added = parseSchemes(text);
    } catch (const Error& error) {
        emit failed(error);
        return false;
    }
    emit requested();
    std::vector<Scheme> schemes = m_schemes;
    std::size_t current = m_scheme;
    for (const Scheme& scheme : added) {
        const auto same = [&](const Scheme& other) {
            return lowercase(other.text) == lowercase(scheme.text);
        };
        current = std::ranges::find_if(schemes, same) - schemes.begin();
        if (current == schemes.size())
            schemes.push_back(scheme);
    }
    if (schemes.size() == m_schemes.size())
        setCurrentScheme(current);
    else
        setSchemes(std::move(schemes), current);
    return true;
}

void Session::removeScheme(std::size_t scheme)
{
    if (m_schemes.size() < 2 || scheme >= m_schemes.size())
        return;
    std::vector<Scheme> schemes = m_schemes;
    schemes.erase(schemes.begin() + static_cast<std::ptrdiff_t>(scheme));
    setSchemes(std::move(schemes), m_scheme > 0 && m_scheme >= scheme ? m_scheme - 1 : m_scheme);
}

void Session::setCurrentScheme(std::size_t scheme)
{
    if (scheme == m_scheme || scheme >= m_schemes.size())
        return;
    m_scheme = scheme;
    if (m_checkpoint)
        judge();
    emit settingsChanged();
    startDetail();
}

void Session::setDevice(const std::string& device)
{
    if (device == m_device)
        return;
    m_device = device;
    emit settingsChanged();
    restart();
}

void Session::selectTensor(std::size_t tensor)
{
    m_selectedByUser = true;
    select(tensor);
}

void Session::select(std::optional<std::size_t> tensor)
{
    if (m_selected == tensor)
        return;
    m_selected = tensor;
    m_matrix = 0;
    emit selectionChanged();
    startDetail();
}

void Session::selectMatrix(std::int64_t matrix)
{
    m_selectedByUser = true;
    if (matrix == m_matrix)
        return;
    m_matrix = matrix;
    startDetail();
}

bool Session::busy() const
{
    return opening() || computingDetail() || m_sweepLane.busy() ||
           std::ranges::any_of(m_pageLanes,
                               [](const JobLane* lane) { return lane != nullptr && lane->busy(); });
}

void Session::track(JobLane& lane)
{
    m_pageLanes.emplace_back(&lane);
    connect(&lane, &JobLane::failed, this, &Session::failed);
    connect(&lane, &JobLane::finished, this, &Session::statusChanged);
}

void Session::cancel()
{
    m_openLane.cancel();
    m_detailLane.cancel();
    m_sweepLane.cancel();
    for (JobLane* lane : m_pageLanes) {
        if (lane != nullptr)
            lane->cancel();
    }
    if (m_sweep == Sweep::Running)
        finishSweep(Sweep::Stopped);
    emit detailChanged();
    emit statusChanged();
}

void Session::restart()
{
    emit requested();
    if (!m_checkpoint)
        return;
    discard(
        std::exchange(m_analysis, {.checkpoint = m_checkpoint->title, .findings = m_checkpoint->findings}));
    m_analysis.tensors.reserve(m_listing->tensors.size() - m_listing->skippedCount);
    for (const Scheme& scheme : m_schemes)
        m_analysis.schemes.push_back(scheme.text);
    m_resultIndex.clear();
    m_verdict = {};
    m_progress = {};
    m_sweep = Sweep::Running;
    emit resultsCleared();
    startDetail();
    startSweep();
    emit statusChanged();
}

const TensorAnalysis* Session::resultOf(std::size_t tensor) const
{
    const auto index = tensor < m_resultIndex.size() ? m_resultIndex[tensor] : std::nullopt;
    return index ? &m_analysis.tensors[*index] : nullptr;
}

void Session::startSweep()
{
    discard(std::exchange(m_mailbox, std::make_shared<Mailbox>()));
    m_collecting.start(collectIntervalMs(0));
    m_sweepLane.start([this, checkpoint = m_checkpoint, schemes = m_schemes, device = m_device,
                       mailbox = m_mailbox](const std::stop_token& stop) {
        const auto onTensor = [&](const TensorAnalysis& result) {
            TensorAnalysis copy = result;
            std::unique_lock lock(mailbox->mutex);
            mailbox->emptied.wait(lock, stop, [&] { return mailbox->results.size() < mailboxCapacity; });
            mailbox->results.push_back(std::move(copy));
        };
        const auto onProgress = [&](Progress progress) {
            const std::scoped_lock lock(mailbox->mutex);
            mailbox->progress = progress;
        };
        const auto giveWay = [&] { m_detailLane.waitUntilIdle(stop); }; // The selected tensor goes first.
        const AnalysisRequest request{.schemes = schemes, .onTensor = onTensor};
        const auto chosen = openBackend({device}, workloadOf(*checkpoint, request));
        Analysis whole =
            analyze(*checkpoint, request,
                    {.backend = chosen, .stop = stop, .onProgress = onProgress, .beforeBatch = giveWay});
        std::vector<SchemeVerdict> verdicts;
        verdicts.reserve(schemes.size());
        for (std::size_t scheme = 0; scheme < schemes.size(); ++scheme)
            verdicts.push_back(judgeScheme(whole, scheme));
        return [this, verdicts = std::move(verdicts), backend = whole.backend,
                skipped = std::move(whole.skipped), findings = std::move(whole.findings)]() mutable {
            m_analysis.backend = backend;
            m_analysis.skipped = std::move(skipped);
            m_analysis.findings = std::move(findings);
            m_finalVerdicts = std::move(verdicts);
            finishSweep(Sweep::Done);
        };
    });
}

void Session::collectResults()
{
    std::vector<TensorAnalysis> results;
    {
        // The sweep has a low priority, so on a busy machine it may sit on the lock for long.
        std::unique_lock lock(m_mailbox->mutex, std::defer_lock);
        if (m_sweep != Sweep::Running)
            lock.lock();
        else if (!lock.try_lock())
            return;
        results.swap(m_mailbox->results);
        m_progress = m_mailbox->progress;
    }
    m_mailbox->emptied.notify_all();
    const std::size_t begin = m_resultIndex.size();
    for (TensorAnalysis& result : results) {
        // Results come in the checkpoint's order, without the skipped tensors.
        while (m_listing->tensors.at(m_resultIndex.size()).skipped)
            m_resultIndex.emplace_back();
        m_resultIndex.emplace_back(m_analysis.tensors.size());
        m_analysis.tensors.push_back(std::move(result));
    }
    m_collecting.setInterval(collectIntervalMs(m_analysis.tensors.size()));
    if (!results.empty() || m_sweep == Sweep::Done) {
        judge();
        emit resultsArrived(begin, m_resultIndex.size());
    }
    emit statusChanged();
}

void Session::judge()
{
    m_verdict = m_sweep == Sweep::Done ? m_finalVerdicts[m_scheme] : judgeScheme(m_analysis, m_scheme);
}

void Session::finishSweep(Sweep outcome)
{
    m_collecting.stop();
    m_sweep = outcome;
    collectResults();
    if (outcome == Sweep::Done && !m_selectedByUser && !m_analysis.tensors.empty())
        select(tensorNamed(*m_checkpoint, mostTelling(m_analysis, m_verdict).name));
}

void Session::startDetail()
{
    m_detail.reset();
    m_detailLane.cancel();
    if (m_selected && !skipReason(m_checkpoint->tensors[*m_selected]->info())) {
        DetailRequest request{m_checkpoint->tensors[*m_selected], m_matrix, m_schemes, m_scheme};
        if (const TensorAnalysis* known = resultOf(*m_selected))
            request.known = *known;
        m_detailLane.start([this, request, device = m_device](const std::stop_token& stop) {
            const Execution execution{.backend = openBackend({device}), .stop = stop};
            return [this, detail = computeDetail(request, execution)] { m_detail = detail; };
        });
    }
    emit detailChanged();
    emit statusChanged();
}

} // namespace quantloupe
