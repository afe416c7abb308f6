#include "ui/session/session.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compare/compare.h"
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

/// The tensors with a fault stand out.
SchemeVerdict judgeComparison(const Analysis& comparison)
{
    SchemeVerdict verdict{.sentence = comparisonVerdict(comparison)};
    for (std::size_t tensor = 0; tensor < comparison.tensors.size(); ++tensor) {
        if (hasFault(comparison.tensors[tensor]))
            verdict.standouts.push_back({tensor, {}});
    }
    return verdict;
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

void Session::open(const std::string& name, const std::string& tensorName, const std::string& original)
{
    emit requested();
    m_openingName = name;
    const std::string originalName = original.empty() && !m_checkpoint ? m_originalName : original;
    m_openLane.start([this, name, tensorName, originalName](const std::stop_token& stop) {
        const auto listing = std::make_shared<const TensorListing>(Checkpoint::salvage(name, stop));
        std::shared_ptr<const PairListing> pairs;
        if (!originalName.empty())
            pairs = std::make_shared<PairListing>(Checkpoint::open(originalName, stop), listing->checkpoint);
        return [this, listing, pairs, name, tensorName, originalName] {
            discard(std::exchange(m_pairs, pairs));
            m_originalName = originalName;
            adopt(listing, name, tensorName);
        };
    });
    emit statusChanged();
}

void Session::openOriginal(const std::string& name)
{
    if (opening() && !m_openingName.empty()) {
        open(std::string(m_openingName), {}, name);
        return;
    }
    emit requested();
    m_openingName.clear();
    m_openLane.start([this, name, copy = m_checkpoint](const std::stop_token& stop) {
        const auto original = Checkpoint::open(name, stop);
        const auto pairs = copy ? std::make_shared<const PairListing>(original, copy) : nullptr;
        return [this, pairs, name] { adoptOriginal(pairs, name); };
    });
    emit statusChanged();
}

void Session::closeOriginal()
{
    if (!m_originalName.empty())
        adoptOriginal(nullptr, {});
}

void Session::adoptOriginal(std::shared_ptr<const PairListing> pairs, const std::string& name)
{
    discard(std::exchange(m_pairs, std::move(pairs)));
    m_originalName = name;
    m_matrix = 0;
    m_alone = false;
    if (m_checkpoint)
        restart();
    else
        emit comparisonChanged();
}

void Session::adopt(std::shared_ptr<const TensorListing> listing, const std::string& name,
                    const std::string& tensorName)
{
    m_checkpoint = listing->checkpoint;
    m_checkpointName = name;
    discard(std::exchange(m_listing, std::move(listing)));
    m_resultIndex.clear();
    m_resultOfPair.clear();
    m_detail.reset();
    m_matrix = 0;
    m_alone = false;
    m_selected = tensorName.empty() ? std::nullopt : tensorNamed(*m_checkpoint, tensorName);
    if (const auto pair = m_pairs && !m_selected ? m_pairs->pairNamed(tensorName) : std::nullopt) {
        m_selected = m_pairs->tensorsOf(*pair).at(0);
        m_matrix = m_pairs->numberOf(*m_selected, {*pair});
    }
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
    if (m_pairs) { // The real error owes nothing to the schemes.
        emit settingsChanged();
        startDetail();
        return;
    }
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
    if (m_checkpoint && !m_pairs)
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
    if (tensor && m_selected != tensor)
        selectPart(*tensor, mostTellingPart(*tensor), false);
}

void Session::selectPart(std::size_t tensor, std::int64_t matrix, bool alone)
{
    const bool another = m_selected != tensor;
    if (!another && matrix == m_matrix && alone == m_alone && (m_detail || computingDetail()))
        return;
    m_selected = tensor;
    m_matrix = matrix;
    m_alone = alone;
    if (another)
        emit selectionChanged();
    startDetail();
}

/// The part whose result the tree shows, or the tensor's own matrix of a stack that the original keeps.
std::int64_t Session::mostTellingPart(std::size_t tensor) const
{
    if (!m_pairs || m_pairs->pairsOf(tensor).empty())
        return 0;
    PairedMatrix part{m_pairs->pairsOf(tensor).front()};
    if (const TensorAnalysis* worst = resultOf(tensor))
        part.pair = m_pairs->pairNamed(worst->name).value_or(part.pair);
    const std::vector<std::size_t>& sharing = m_pairs->tensorsOf(part.pair);
    const std::int64_t matrices = m_pairs->pairing().pairs[part.pair].other->info().matrices();
    part.matrix = (std::ranges::find(sharing, tensor) - sharing.begin()) * matrices / std::ssize(sharing);
    return m_pairs->numberOf(tensor, part);
}

std::optional<PairedMatrix> Session::selectedPart() const
{
    return m_pairs && m_selected && !m_alone ? m_pairs->part(*m_selected, m_matrix) : std::nullopt;
}

const TensorPair* Session::selectedPair() const
{
    const auto part = selectedPart();
    return part ? &m_pairs->pairing().pairs[part->pair] : nullptr;
}

void Session::showPlace(std::size_t tensor, const Rect& place)
{
    // A view moves rows about, so the place would be wrong in it.
    const auto part = m_pairs ? m_pairs->part(tensor, 0) : std::nullopt;
    const bool viewed = part && m_pairs->pairing().pairs[part->pair].other != m_checkpoint->tensors[tensor];
    m_selectedByUser = true;
    selectPart(tensor, place.matrix, viewed);
    emit placeRequested(place);
}

bool Session::showComparedPlace(const std::string& originalName, const std::optional<Rect>& place)
{
    const auto pair = m_pairs ? m_pairs->pairNamed(originalName) : std::nullopt;
    if (!pair)
        return false;
    const std::size_t tensor = m_pairs->tensorsOf(*pair).at(0);
    m_selectedByUser = true;
    selectPart(tensor, m_pairs->numberOf(tensor, {*pair, place ? place->matrix : 0}), false);
    emit placeRequested(place.value_or(Rect{}));
    return true;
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
    m_resultOfPair.clear();
    if (m_pairs) {
        m_analysis = {.checkpoint = m_pairs->original().title,
                      .other = m_checkpoint->title,
                      .schemes = {"all"},
                      .findings = m_pairs->pairing().findings};
        m_resultIndex.resize(m_checkpoint->tensors.size());
        m_resultOfPair.resize(m_pairs->pairing().pairs.size());
    }
    m_verdict = {};
    m_progress = {};
    m_sweep = Sweep::Running;
    emit resultsCleared();
    emit comparisonChanged();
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
    m_sweepLane.start([this, checkpoint = m_checkpoint, pairs = m_pairs, schemes = m_schemes,
                       device = m_device, mailbox = m_mailbox](const std::stop_token& stop) {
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
        const auto chosen =
            pairs ? openBackend({device}) : openBackend({device}, workloadOf(*checkpoint, request));
        const Execution execution{
            .backend = chosen, .stop = stop, .onProgress = onProgress, .beforeBatch = giveWay};
        return pairs ? sweepPairs(*pairs, *checkpoint, request, execution)
                     : sweepSchemes(*checkpoint, request, execution);
    });
}

JobLane::Delivery Session::sweepSchemes(const Checkpoint& checkpoint, const AnalysisRequest& request,
                                        const Execution& execution)
{
    Analysis whole = analyze(checkpoint, request, execution);
    std::vector<SchemeVerdict> verdicts;
    verdicts.reserve(request.schemes.size());
    for (std::size_t scheme = 0; scheme < request.schemes.size(); ++scheme)
        verdicts.push_back(judgeScheme(whole, scheme));
    return [this, verdicts = std::move(verdicts), backend = whole.backend, skipped = std::move(whole.skipped),
            findings = std::move(whole.findings)]() mutable {
        m_analysis.backend = backend;
        m_analysis.skipped = std::move(skipped);
        m_analysis.findings = std::move(findings);
        m_finalVerdicts = std::move(verdicts);
        finishSweep(Sweep::Done);
    };
}

JobLane::Delivery Session::sweepPairs(const PairListing& pairs, const Checkpoint& copy,
                                      const AnalysisRequest& request, const Execution& execution)
{
    Analysis whole = compare(pairs.original(), copy, pairs.pairing(), execution, request.onTensor);
    SchemeVerdict verdict = judgeComparison(whole);
    // Causes can change until the last tensor is known, so the results so far are replaced.
    return [this, whole = std::move(whole), verdict = std::move(verdict)]() mutable {
        m_mailbox->results.clear();
        discard(std::exchange(m_analysis, std::move(whole)));
        std::ranges::fill(m_resultIndex, std::nullopt);
        std::ranges::fill(m_resultOfPair, std::nullopt);
        for (std::size_t result = 0; result < m_analysis.tensors.size(); ++result)
            indexResult(result);
        m_finalVerdicts = {std::move(verdict)};
        adoptCause();
        finishSweep(Sweep::Done);
        emit detailChanged();
    };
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
    const std::size_t begin = m_pairs ? 0 : m_resultIndex.size();
    for (TensorAnalysis& result : results) {
        m_analysis.tensors.push_back(std::move(result));
        indexResult(m_analysis.tensors.size() - 1);
    }
    m_collecting.setInterval(collectIntervalMs(m_analysis.tensors.size()));
    if (!results.empty() || m_sweep == Sweep::Done) {
        judge();
        emit resultsArrived(begin, m_resultIndex.size());
    }
    emit statusChanged();
}

void Session::indexResult(std::size_t result)
{
    if (!m_pairs) {
        // Results come in the checkpoint's order, without the skipped tensors.
        while (m_listing->tensors.at(m_resultIndex.size()).skipped)
            m_resultIndex.emplace_back();
        m_resultIndex.emplace_back(result);
    } else if (const auto pair = m_pairs->pairNamed(m_analysis.tensors[result].name)) {
        m_resultOfPair[*pair] = result;
        for (const std::size_t tensor : m_pairs->tensorsOf(*pair)) {
            const TensorAnalysis* worst = resultOf(tensor);
            if (worst == nullptr || losesMore(m_analysis.tensors[result], *worst))
                m_resultIndex[tensor] = result;
        }
    }
}

void Session::judge()
{
    if (m_sweep == Sweep::Done)
        m_verdict = m_finalVerdicts[currentResult()];
    else
        m_verdict = m_pairs ? judgeComparison(m_analysis) : judgeScheme(m_analysis, m_scheme);
}

void Session::finishSweep(Sweep outcome)
{
    m_collecting.stop();
    m_sweep = outcome;
    collectResults();
    if (m_pairs)
        emit comparisonChanged();
    if (outcome != Sweep::Done || m_selectedByUser || m_analysis.tensors.empty())
        return;
    if (!m_pairs)
        select(tensorNamed(*m_checkpoint, mostTelling(m_analysis, m_verdict).name));
    else if (const auto pair =
                 m_pairs->pairNamed(std::ranges::min_element(m_analysis.tensors, losesMore)->name))
        select(m_pairs->tensorsOf(*pair).at(0));
}

/// The sweep knows a tensor's peers, and so has the last word on its cause.
void Session::adoptCause()
{
    const auto part = selectedPart();
    if (!part || !m_detail || !m_detail->original)
        return;
    if (const auto result = m_resultOfPair[part->pair])
        m_detail->analysis.counterpart = m_analysis.tensors[*result].counterpart;
}

void Session::startDetail()
{
    m_detail.reset();
    m_detailLane.cancel();
    DetailRequest request{.matrix = m_matrix, .schemes = m_schemes, .mappedScheme = m_scheme};
    if (const auto part = selectedPart()) {
        const TensorPair& pair = m_pairs->pairing().pairs[part->pair];
        request.tensor = pair.other;
        request.matrix = part->matrix;
        if (linesUp(pair)) {
            request.original = pair.original;
            request.measure = [pairs = m_pairs, copy = m_checkpoint, pair](const Execution& execution) {
                return compare(pairs->original(), *copy, {.pairs = {pair}}, execution).tensors.at(0);
            };
            if (const auto result = m_resultOfPair[part->pair])
                request.known = m_analysis.tensors[*result];
        }
    } else if (m_selected) {
        request.tensor = m_checkpoint->tensors[*m_selected];
        if (const TensorAnalysis* known = m_pairs ? nullptr : resultOf(*m_selected))
            request.known = *known;
    }
    if (request.original || (request.tensor && !skipReason(request.tensor->info()))) {
        m_detailLane.start([this, request, device = m_device](const std::stop_token& stop) {
            const Execution execution{.backend = openBackend({device}), .stop = stop};
            return [this, detail = computeDetail(request, execution)] {
                m_detail = detail;
                adoptCause();
            };
        });
    }
    emit detailChanged();
    emit statusChanged();
}

} // namespace quantloupe
