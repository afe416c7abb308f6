#include "ui/session/analyzer.h"

#include "ui/session/discard.h"
#include "ui/session/pair_listing.h"
#include "ui/session/remeasure.h"

#include <algorithm>

namespace quantloupe {
namespace {

/// The job waits once this many results are uncollected, which bounds the work of one collection.
constexpr std::size_t mailboxCapacity = 8192;

/// Up to this many results are copied on the window's thread, so that it never shows them as missing.
constexpr std::size_t resultsCopiedAtOnce = 2000;

/// Judging more results than this takes so long that it gets its own turn of the event loop.
constexpr std::size_t resultsJudgedAtOnce = 20000;

/// Each collection judges all results so far, so collections grow rarer as the results grow in number.
int collectIntervalMs(std::size_t results)
{
    return 100 + static_cast<int>(results / 250);
}

} // namespace

/// The job leaves its results here and a timer collects them, so small tensors cannot flood the event loop.
struct Analyzer::Mailbox {
    std::mutex mutex;
    std::condition_variable_any emptied;
    std::vector<TensorAnalysis> results;
    Progress progress;
    bool discarded = false; ///< A GPU has failed, so the results collected before are void.
};

Analyzer::Analyzer(JobLane& urgent) : m_urgent(urgent)
{
    connect(&m_collecting, &QTimer::timeout, this, &Analyzer::collectResults);
    connect(&m_lane, &JobLane::failed, this, &Analyzer::stop);
}

void Analyzer::clear()
{
    setAside();
    discard(std::exchange(m_earlier, {}));
}

void Analyzer::setAside()
{
    if (m_state == AnalysisState::Done) {
        std::swap(m_earlier, m_final);
        m_earlierResultOfTensor.swap(m_resultOfTensor);
    }
    m_lane.cancel();
    m_collecting.stop();
    discard(std::exchange(m_soFar, {}));
    discard(std::exchange(m_final, {}));
    discard(std::exchange(m_mode, nullptr));
    discard(std::exchange(m_mailbox, std::make_shared<Mailbox>()));
    m_resultOfTensor.clear();
    m_verdict = {};
    m_progress = {};
    m_state = AnalysisState::None;
}

void Analyzer::start(std::shared_ptr<const WindowMode> mode, const MeasureSettings& settings)
{
    setAside();
    m_mode = std::move(mode);
    m_resultOfTensor.resize(m_mode->checkpoint()->tensors.size());
    std::optional<FinalResults> stored = m_mode->storedResults();
    if (m_earlier.analysis && m_earlier.analysis->tensors.size() <= resultsCopiedAtOnce &&
        schemesMissingFrom(*m_earlier.analysis, settings.schemes).empty())
        stored = remeasure(*m_mode, m_earlier, settings, {}, {});
    if (!stored)
        startMeasuring(settings);
    emit resultsCleared();
    if (stored)
        finish(std::move(*stored));
}

void Analyzer::startEmpty(std::shared_ptr<const WindowMode> mode, const MeasureSettings& settings)
{
    clear();
    m_mode = std::move(mode);
    m_soFar = m_mode->emptyAnalysis(settings);
    emit resultsCleared();
}

void Analyzer::startMeasuring(const MeasureSettings& settings)
{
    m_soFar = m_mode->emptyAnalysis(settings);
    m_soFar.tensors.reserve(m_mode->resultCount());
    m_state = AnalysisState::Running;
    m_collecting.start(collectIntervalMs(0));
    m_lane.start([this, mode = m_mode, earlier = m_earlier, settings,
                  mailbox = m_mailbox](const std::stop_token& stopToken) {
        const auto onTensor = [&](const TensorAnalysis& result) {
            TensorAnalysis copy = result;
            std::unique_lock lock(mailbox->mutex);
            mailbox->emptied.wait(lock, stopToken, [&] { return mailbox->results.size() < mailboxCapacity; });
            mailbox->results.push_back(std::move(copy));
        };
        const auto onDiscard = [&] {
            const std::scoped_lock lock(mailbox->mutex);
            mailbox->results.clear();
            mailbox->discarded = true;
        };
        const auto onProgress = [&](Progress progress) {
            const std::scoped_lock lock(mailbox->mutex);
            mailbox->progress = progress;
        };
        const auto giveWay = [&] { m_urgent.waitUntilIdle(stopToken); };
        const JobContext context{.backend = {settings.device},
                                 .stop = stopToken,
                                 .onProgress = onProgress,
                                 .beforeBatch = giveWay,
                                 .onDiscardResults = onDiscard};
        return [this, results = remeasure(*mode, earlier, settings, onTensor, context)]() mutable {
            finish(std::move(results));
        };
    });
}

void Analyzer::cancel()
{
    m_lane.cancel();
    if (m_state == AnalysisState::Running)
        stop();
}

void Analyzer::setCurrentResult(std::size_t result)
{
    m_currentResult = result;
    judge();
}

const TensorAnalysis* Analyzer::resultOf(std::size_t tensor) const
{
    const auto result = tensor < m_resultOfTensor.size() ? m_resultOfTensor[tensor] : std::nullopt;
    return result ? &analysis().tensors[*result] : nullptr;
}

std::optional<std::size_t> Analyzer::worstTensor() const
{
    const std::vector<TensorAnalysis>& results = analysis().tensors;
    if (results.empty())
        return std::nullopt;
    // A tensor that `quantize` would keep loses nothing, whatever its outliers.
    const auto outlierRank = [this](const TensorAnalysis& tensor) {
        return std::pair(tensor.results.at(m_currentResult).whyKept.empty(),
                         tensor.values.peakRatio().value_or(0));
    };
    std::size_t worst = 0;
    if (m_verdict.worst)
        worst = *m_verdict.worst;
    else if (m_mode->showsRealError())
        worst = std::ranges::min_element(results, losesMore) - results.begin();
    else
        worst = std::ranges::max_element(results, {}, outlierRank) - results.begin();
    const auto tensors = m_mode->tensorsOfResult(analysis(), worst);
    return tensors.empty() ? std::nullopt : std::optional(tensors.front());
}

std::optional<std::size_t> Analyzer::worstOfLayer(std::int64_t layer) const
{
    const auto infoOf = [this](std::size_t tensor) -> const TensorInfo& {
        return m_mode->checkpoint()->tensors[tensor]->info();
    };
    const auto rank = [&](std::size_t tensor) {
        const SchemeResult* found = resultOf(tensor, m_currentResult);
        const SchemeResult result = found != nullptr ? *found : SchemeResult();
        // An encoder of images numbers its own layers, and a tensor that is kept loses nothing.
        return std::tuple(!infoOf(tensor).role.isInTower, result.whyKept.empty(),
                          result.errors.nonfiniteDecoded > 0, result.errors.weightedNoise.value_or(0),
                          -result.errors.sqnrDb().value_or(std::numeric_limits<double>::infinity()));
    };
    std::optional<std::size_t> worst;
    for (std::size_t tensor = 0; tensor < m_resultOfTensor.size(); ++tensor) {
        const std::optional<std::uint32_t> own = infoOf(tensor).role.layer;
        if (own && std::cmp_equal(*own, layer) && !m_mode->listing()->tensors[tensor].skipped &&
            (!worst || rank(tensor) > rank(*worst)))
            worst = tensor;
    }
    return worst;
}

Analyzer::Source Analyzer::sourceOf(std::size_t result) const
{
    if (m_final.analysis)
        return {m_final.analysis.get(), result, &m_final.verdicts.at(result)};
    if (m_earlier.analysis && result < m_soFar.schemes.size()) {
        if (const auto earlier = indexOfScheme(*m_earlier.analysis, m_soFar.schemes[result]))
            return {m_earlier.analysis.get(), *earlier, &m_earlier.verdicts[*earlier]};
    }
    return {&m_soFar, result};
}

const SchemeResult* Analyzer::resultOf(std::size_t tensor, std::size_t result) const
{
    if (result >= analysis().schemes.size())
        return nullptr;
    const Source source = sourceOf(result);
    const auto& places = source.analysis == &analysis() ? m_resultOfTensor : m_earlierResultOfTensor;
    const auto place = tensor < places.size() ? places[tensor] : std::nullopt;
    return place ? &source.analysis->tensors[*place].results[source.result] : nullptr;
}

void Analyzer::collectResults()
{
    std::vector<TensorAnalysis> results;
    bool discarded = false;
    {
        // The job has a low priority, so on a busy machine it may hold the lock for long.
        std::unique_lock lock(m_mailbox->mutex, std::defer_lock);
        if (m_state != AnalysisState::Running)
            lock.lock();
        else if (!lock.try_lock())
            return;
        results.swap(m_mailbox->results);
        m_progress = m_mailbox->progress;
        discarded = std::exchange(m_mailbox->discarded, false);
    }
    m_mailbox->emptied.notify_all();
    if (discarded) {
        m_soFar.tensors.clear();
        std::ranges::fill(m_resultOfTensor, std::nullopt);
        m_verdict = {};
        emit resultsCleared();
    }
    if (m_state != AnalysisState::Done && !results.empty()) {
        const std::size_t first = m_soFar.tensors.size();
        std::ranges::move(results, std::back_inserter(m_soFar.tensors));
        m_collecting.setInterval(collectIntervalMs(m_soFar.tensors.size()));
        announceResults(first);
    }
    if (m_state != AnalysisState::Done)
        emit progressed();
}

/// Assigns the results from `first` on to their tensors.
void Analyzer::announceResults(std::size_t first)
{
    const Analysis& all = analysis();
    std::size_t begin = m_resultOfTensor.size();
    std::size_t end = 0;
    for (std::size_t result = first; result < all.tensors.size(); ++result) {
        for (const std::size_t tensor : m_mode->tensorsOfResult(all, result)) {
            const TensorAnalysis* worst = resultOf(tensor);
            if (worst == nullptr || losesMore(all.tensors[result], *worst))
                m_resultOfTensor[tensor] = result;
            begin = std::min(begin, tensor);
            end = std::max(end, tensor + 1);
        }
    }
    // Only in the end is it known that a tensor gets no result.
    if (m_state == AnalysisState::Done && first == 0)
        std::tie(begin, end) = std::pair(0, m_resultOfTensor.size());
    if (m_state == AnalysisState::Running && all.tensors.size() > resultsJudgedAtOnce)
        QTimer::singleShot(m_collecting.interval() / 2, this, &Analyzer::judge);
    else
        judge();
    emit resultsArrived(std::min(begin, end), end);
}

void Analyzer::judge()
{
    if (m_state == AnalysisState::None)
        return;
    m_verdict = m_state == AnalysisState::Done ? m_final.verdicts[m_currentResult]
                                               : m_mode->judge(m_soFar, m_currentResult);
}

void Analyzer::finish(FinalResults results)
{
    m_collecting.stop();
    m_state = AnalysisState::Done;
    m_final.verdicts = std::move(results.verdicts);
    collectResults();
    // A comparison can change its causes until the last tensor is known, so all its results count as new.
    const std::size_t first = m_mode->showsRealError() ? 0 : m_soFar.tensors.size();
    if (first == 0)
        std::ranges::fill(m_resultOfTensor, std::nullopt);
    m_final.analysis = std::move(results.analysis);
    discard(std::exchange(m_soFar, {}));
    discard(std::exchange(m_earlier, {}));
    announceResults(first);
    emit progressed();
    emit ended();
}

void Analyzer::stop()
{
    m_collecting.stop();
    m_state = AnalysisState::Stopped;
    collectResults();
    emit ended();
}

} // namespace quantloupe
