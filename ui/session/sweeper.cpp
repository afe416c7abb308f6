#include "ui/session/sweeper.h"

#include "core/analysis/analyze.h"
#include "core/analysis/workload.h"
#include "core/compare/compare.h"
#include "core/scheduling/device_job.h"
#include "core/writing/write_preview.h"
#include "ui/session/discard.h"

namespace quantloupe {
namespace {

/// The pass waits once this many results are uncollected, which bounds the work of one collection.
constexpr std::size_t mailboxCapacity = 8192;

/// Each batch of results costs a pass over all so far, so batches grow rarer as results grow many.
int collectIntervalMs(std::size_t results)
{
    return 100 + static_cast<int>(results / 250);
}

} // namespace

/// The pass leaves its results here and a timer collects them, so small tensors cannot flood the event loop.
struct Sweeper::Mailbox {
    std::mutex mutex;
    std::condition_variable_any emptied;
    std::vector<TensorAnalysis> results;
    Progress progress;
    bool retracted = false; ///< A GPU has failed, so the results collected so far are void.

    void retract()
    {
        const std::scoped_lock lock(mutex);
        results.clear();
        retracted = true;
    }
};

Sweeper::Sweeper(JobLane& urgent) : m_urgent(urgent)
{
    connect(&m_collecting, &QTimer::timeout, this, &Sweeper::collectResults);
    connect(&m_lane, &JobLane::failed, this, [this] { finish(State::Stopped); });
}

void Sweeper::clear()
{
    m_lane.cancel();
    m_collecting.stop();
    discard(std::exchange(m_analysis, {}));
    discard(std::exchange(m_request, {}));
    discard(std::exchange(m_mailbox, std::make_shared<Mailbox>()));
    discard(std::exchange(m_saved, nullptr));
    m_resultOfTensor.clear();
    m_resultOfPair.clear();
    m_verdict = {};
    m_progress = {};
    m_state = State::None;
}

void Sweeper::start(SweepRequest request)
{
    clear();
    m_request = std::move(request);
    const Checkpoint& checkpoint = *m_request.listing->checkpoint;
    if (const auto& pairs = m_request.pairs) {
        m_analysis = {.checkpoint = pairs->original().title, .other = checkpoint.title, .schemes = {"all"}};
        m_resultOfTensor.resize(checkpoint.tensors.size());
        m_resultOfPair.resize(pairs->pairing().pairs.size());
    } else {
        m_analysis = {.checkpoint = checkpoint.title, .findings = checkpoint.findings};
        for (const Scheme& scheme : m_request.schemes)
            m_analysis.schemes.push_back(scheme.text);
    }
    m_analysis.tensors.reserve(std::max(checkpoint.tensors.size(), m_resultOfPair.size()));
    m_state = State::Running;
    m_collecting.start(collectIntervalMs(0));
    m_lane.start([this, sweep = m_request, mailbox = m_mailbox](const std::stop_token& stop) {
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
        const Checkpoint& swept = *sweep.listing->checkpoint;
        AnalysisRequest asked{.schemes = sweep.schemes, .onTensor = onTensor, .importance = sweep.importance};
        if (!sweep.pairs)
            asked.previews = previewWrites(swept, sweep.schemes, {});
        const Workload workload = sweep.pairs ? Workload() : workloadOf(swept, asked);
        const auto giveWay = [&] { m_urgent.waitUntilIdle(stop); };
        const Execution execution{.stop = stop, .onProgress = onProgress, .beforeBatch = giveWay};
        return runOnDevice({sweep.device}, workload, execution, [&](const Execution& onDevice) {
            try {
                return sweep.pairs ? measure(sweep, asked, onDevice) : simulate(swept, asked, onDevice);
            } catch (const Error& error) {
                if (error.kind() == Error::Kind::Device)
                    mailbox->retract();
                throw;
            }
        });
    });
}

void Sweeper::adopt(std::shared_ptr<const SavedListing> saved)
{
    clear();
    m_saved = std::move(saved);
    m_resultOfTensor = m_saved->results();
    m_finalVerdicts = m_saved->verdicts();
    m_state = State::Done;
    judge();
    emit resultsArrived(0, m_resultOfTensor.size());
    emit ended();
}

JobLane::Delivery Sweeper::simulate(const Checkpoint& checkpoint, const AnalysisRequest& request,
                                    const Execution& execution)
{
    Analysis whole = analyze(checkpoint, request, execution);
    std::vector<SchemeVerdict> verdicts;
    verdicts.reserve(request.schemes.size());
    for (std::size_t scheme = 0; scheme < request.schemes.size(); ++scheme)
        verdicts.push_back(judgeScheme(whole, scheme));
    return [this, verdicts = std::move(verdicts), backend = whole.backend, skipped = std::move(whole.skipped),
            findings = std::move(whole.findings), written = whole.written,
            bytes = whole.checkpointBytes]() mutable {
        m_analysis.written = written;
        m_analysis.checkpointBytes = bytes;
        m_analysis.backend = backend;
        m_analysis.skipped = std::move(skipped);
        m_analysis.findings = std::move(findings);
        m_finalVerdicts = std::move(verdicts);
        finish(State::Done);
    };
}

JobLane::Delivery Sweeper::measure(const SweepRequest& sweep, const AnalysisRequest& request,
                                   const Execution& execution)
{
    // The session matched the file with the copy, and a comparison goes by the original's names.
    const Checkpoint& original = sweep.pairs->original();
    const auto importance = sweep.importance ? Importance::open(sweep.importance->path(), original) : nullptr;
    Analysis whole = compare(original, *sweep.listing->checkpoint, sweep.pairs->pairing(), execution,
                             request.onTensor, importance.get());
    if (importance)
        std::ranges::move(importance->findingsFor({}), std::back_inserter(whole.findings));
    SchemeVerdict verdict = judgeComparison(whole);
    // Causes can change until the last tensor is known, so the results so far are replaced.
    return [this, whole = std::move(whole), verdict = std::move(verdict)]() mutable {
        m_mailbox->results.clear();
        discard(std::exchange(m_analysis, std::move(whole)));
        std::ranges::fill(m_resultOfTensor, std::nullopt);
        std::ranges::fill(m_resultOfPair, std::nullopt);
        for (std::size_t result = 0; result < m_analysis.tensors.size(); ++result)
            indexResult(result);
        m_finalVerdicts = {std::move(verdict)};
        finish(State::Done);
    };
}

void Sweeper::cancel()
{
    m_lane.cancel();
    if (m_state == State::Running)
        finish(State::Stopped);
}

void Sweeper::follow(std::size_t result)
{
    m_followed = result;
    if (m_state != State::None)
        judge();
}

const TensorAnalysis* Sweeper::resultAt(const Indices& indices, std::size_t at) const
{
    const auto index = at < indices.size() ? indices[at] : std::nullopt;
    return index ? &analysis().tensors[*index] : nullptr;
}

void Sweeper::collectResults()
{
    std::vector<TensorAnalysis> results;
    bool retracted = false;
    {
        // The pass has a low priority, so on a busy machine it may sit on the lock for long.
        std::unique_lock lock(m_mailbox->mutex, std::defer_lock);
        if (m_state != State::Running)
            lock.lock();
        else if (!lock.try_lock())
            return;
        results.swap(m_mailbox->results);
        m_progress = m_mailbox->progress;
        retracted = std::exchange(m_mailbox->retracted, false);
    }
    m_mailbox->emptied.notify_all();
    if (retracted) {
        m_analysis.tensors.clear();
        m_resultOfTensor.assign(m_request.pairs ? m_resultOfTensor.size() : 0, std::nullopt);
        std::ranges::fill(m_resultOfPair, std::nullopt);
        m_verdict = {};
        emit resultsCleared();
    }
    const std::size_t begin = m_request.pairs ? 0 : m_resultOfTensor.size();
    for (TensorAnalysis& result : results) {
        m_analysis.tensors.push_back(std::move(result));
        indexResult(m_analysis.tensors.size() - 1);
    }
    m_collecting.setInterval(collectIntervalMs(m_analysis.tensors.size()));
    if (!results.empty() || m_state == State::Done) {
        judge();
        emit resultsArrived(begin, m_resultOfTensor.size());
    }
    emit progressed();
}

void Sweeper::indexResult(std::size_t result)
{
    if (!m_request.pairs) {
        // Results come in the checkpoint's order, without the skipped tensors.
        while (m_request.listing->tensors.at(m_resultOfTensor.size()).skipped)
            m_resultOfTensor.emplace_back();
        m_resultOfTensor.emplace_back(result);
    } else if (const auto pair = m_request.pairs->pairNamed(m_analysis.tensors[result].name)) {
        m_resultOfPair[*pair] = result;
        for (const std::size_t tensor : m_request.pairs->tensorsOf(*pair)) {
            const TensorAnalysis* worst = resultOf(tensor);
            if (worst == nullptr || losesMore(m_analysis.tensors[result], *worst))
                m_resultOfTensor[tensor] = result;
        }
    }
}

void Sweeper::judge()
{
    if (m_state == State::Done)
        m_verdict = m_finalVerdicts[m_followed];
    else
        m_verdict = m_request.pairs ? judgeComparison(m_analysis) : judgeScheme(m_analysis, m_followed);
}

void Sweeper::finish(State outcome)
{
    m_collecting.stop();
    m_state = outcome;
    collectResults();
    emit ended();
}

} // namespace quantloupe
