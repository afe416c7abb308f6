#include "ui/session/session.h"

#include "core/analysis/analyze.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compare/compare.h"
#include "core/compute/backends.h"
#include "core/report/saved_report.h"
#include "ui/session/discard.h"

#include <algorithm>

namespace quantloupe {
namespace {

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

Session::Session() : m_schemes(parseSchemes(defaultSchemes))
{
    connect(&m_sweeper, &Sweeper::resultsArrived, this, &Session::resultsArrived);
    connect(&m_sweeper, &Sweeper::resultsCleared, this, &Session::resultsCleared);
    connect(&m_sweeper, &Sweeper::progressed, this, &Session::statusChanged);
    connect(&m_sweeper, &Sweeper::ended, this, &Session::finishSweep);
    connect(&m_detailLane, &JobLane::finished, this, &Session::detailChanged);
    for (const JobLane* lane : std::initializer_list<const JobLane*>{&m_openLane, &m_importanceLane,
                                                                     &m_detailLane, &m_sweeper.lane()}) {
        connect(lane, &JobLane::failed, this, &Session::failed);
        connect(lane, &JobLane::finished, this, &Session::statusChanged);
    }
}

void Session::open(const std::string& name, const std::string& tensorName, const std::string& original)
{
    emit requested();
    m_openingName = name;
    const std::string originalName = original.empty() && !m_checkpoint ? m_originalName : original;
    m_openLane.start([this, name, tensorName, original,
                      originalName](const std::stop_token& stop) -> JobLane::Delivery {
        if (isSavedReport(name)) {
            if (!original.empty())
                throw usageError("{} is a saved analysis, without the weights that a comparison needs.",
                                 name);
            return openSaved(name, tensorName);
        }
        const auto listing = std::make_shared<const TensorListing>(Checkpoint::salvage(name, stop));
        std::shared_ptr<const PairListing> pairs;
        if (!originalName.empty())
            pairs = std::make_shared<PairListing>(Checkpoint::open(originalName, stop), listing->checkpoint);
        return [this, listing, pairs, name, tensorName, originalName] {
            discard(std::exchange(m_pairs, pairs));
            m_originalName = originalName;
            setSaved(nullptr);
            adopt(listing, name, tensorName);
        };
    });
    emit statusChanged();
}

JobLane::Delivery Session::openSaved(const std::string& name, const std::string& tensorName)
{
    return [this, name, tensorName, saved = std::make_shared<const SavedListing>(readSavedReport(name))] {
        discard(std::exchange(m_pairs, nullptr));
        m_originalName.clear();
        setSaved(saved);
        adopt(saved->listing(), name, tensorName);
    };
}

/// The user's own schemes wait for the next checkpoint.
void Session::setSaved(std::shared_ptr<const SavedListing> saved)
{
    if (saved || m_saved)
        m_scheme = 0;
    discard(std::exchange(m_saved, std::move(saved)));
}

bool Session::refusesWithoutWeights(std::string_view what)
{
    if (m_saved)
        emit failed(usageError("{} needs the weights, which a saved analysis does not hold.", what));
    return m_saved != nullptr;
}

void Session::openOriginal(const std::string& name)
{
    if (opening() && !m_openingName.empty()) {
        open(std::string(m_openingName), {}, name);
        return;
    }
    if (refusesWithoutWeights("A comparison"))
        return;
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

void Session::openImportance(const std::string& name)
{
    if (!m_checkpoint || (opening() && !m_openingName.empty())) {
        m_waitingImportance = name;
        return;
    }
    emit requested();
    startImportance(name);
    emit statusChanged();
}

void Session::closeImportance()
{
    m_importanceLane.cancel();
    if (m_importance)
        adoptImportance(nullptr);
}

void Session::startImportance(const std::string& name)
{
    if (refusesWithoutWeights("An importance file"))
        return;
    m_importanceLane.start([this, name, checkpoint = m_checkpoint](const std::stop_token&) {
        return [this, importance = Importance::open(name, *checkpoint)] { adoptImportance(importance); };
    });
}

void Session::adoptImportance(std::shared_ptr<const Importance> importance)
{
    m_importance = std::move(importance);
    emit importanceChanged();
    restart();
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
    m_importance.reset();
    m_importanceLane.cancel();
    const std::string importance = std::exchange(m_waitingImportance, {});
    if (!importance.empty() && !m_saved)
        startImportance(importance);
    discard(std::exchange(m_listing, std::move(listing)));
    m_sweeper.clear();
    m_detail.reset();
    m_matrix = 0;
    m_alone = false;
    m_selected = tensorName.empty() ? std::nullopt : tensorNamed(*m_checkpoint, tensorName);
    if (const auto pair = m_pairs && !m_selected ? m_pairs->pairNamed(tensorName) : std::nullopt) {
        m_selected = m_pairs->tensorsOf(*pair).at(0);
        m_matrix = m_pairs->numberOf(*m_selected, {*pair});
    }
    m_selectedByUser = m_selected.has_value();
    if (!m_selected && m_saved && !m_saved->report().maps.empty()) // The most telling comes first.
        m_selected = tensorNamed(*m_checkpoint, m_saved->report().maps.front().tensor);
    if (!m_selected)
        m_selected = firstMatrix(*m_listing);
    if (m_saved && m_selected)
        m_matrix = m_saved->mappedMatrix(*m_selected);
    emit checkpointChanged();
    emit selectionChanged();
    restart();
    if (!importance.empty())
        refusesWithoutWeights("An importance file");
    if (!tensorName.empty() && !m_selectedByUser)
        emit failed(usageError("{} has no tensor named {}.", m_checkpoint->title, tensorName));
}

void Session::setSchemes(std::vector<Scheme> schemes, std::size_t current)
{
    if (refusesWithoutWeights("Changing the schemes"))
        return;
    m_schemes = std::move(schemes);
    m_scheme = current;
    if (m_pairs) { // The real error owes nothing to the schemes.
        emit settingsChanged();
        startDetail();
        return;
    }
    m_sweeper.clear();
    m_detail.reset();
    emit settingsChanged();
    restart();
}

bool Session::addScheme(const std::string& text)
{
    if (refusesWithoutWeights("Another scheme"))
        return false;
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
    if (scheme == m_scheme || scheme >= schemes().size())
        return;
    m_scheme = scheme;
    m_sweeper.follow(currentResult());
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
    if (m_saved)
        return m_saved->mappedMatrix(tensor);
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

bool Session::selectWorstPair()
{
    if (!m_selected || !selectedPart() || m_pairs->pairsOf(*m_selected).size() < 2)
        return false;
    selectMatrix(mostTellingPart(*m_selected));
    return true;
}

bool Session::busy() const
{
    return opening() || openingImportance() || computingDetail() || m_sweeper.lane().busy() ||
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
    m_importanceLane.cancel();
    m_detailLane.cancel();
    for (JobLane* lane : m_pageLanes) {
        if (lane != nullptr)
            lane->cancel();
    }
    m_sweeper.cancel();
    emit detailChanged();
    emit statusChanged();
}

void Session::restart()
{
    emit requested();
    if (!m_checkpoint)
        return;
    m_sweeper.clear();
    m_sweeper.follow(currentResult());
    startDetail();
    if (!m_saved)
        m_sweeper.start({m_listing, m_pairs, m_schemes, m_device, m_importance});
    emit resultsCleared();
    if (m_saved)
        m_sweeper.adopt(m_saved);
    emit comparisonChanged();
    emit statusChanged();
}

void Session::finishSweep()
{
    if (m_pairs) {
        adoptCause();
        emit detailChanged();
        emit comparisonChanged();
    }
    const std::vector<TensorAnalysis>& results = analysis().tensors;
    if (sweep() != Sweep::Done || m_selectedByUser || results.empty())
        return;
    if (!comparing())
        select(tensorNamed(*m_checkpoint, mostTelling(analysis(), verdict()).name));
    else if (m_saved)
        select(tensorNamed(*m_checkpoint, std::ranges::min_element(results, losesMore)->name));
    else if (const auto pair = m_pairs->pairNamed(std::ranges::min_element(results, losesMore)->name))
        select(m_pairs->tensorsOf(*pair).at(0));
}

/// The sweep knows a tensor's peers, and so has the last word on its cause.
void Session::adoptCause()
{
    const auto part = selectedPart();
    if (!part || !m_detail || !m_detail->original)
        return;
    if (const TensorAnalysis* result = m_sweeper.resultOfPair(part->pair))
        m_detail->analysis.counterpart = result->counterpart;
}

void Session::startSavedDetail()
{
    if (!m_selected || !m_saved->hasDetail(*m_selected))
        return;
    m_detailLane.start([this, saved = m_saved, tensor = *m_selected, matrix = m_matrix,
                        scheme = m_scheme](const std::stop_token&) {
        return [this, detail = saved->detailOf(tensor, matrix, scheme)] { m_detail = detail; };
    });
}

void Session::startDetail()
{
    m_detail.reset();
    m_detailLane.cancel();
    DetailRequest request{.matrix = m_matrix, .schemes = m_schemes, .mappedScheme = m_scheme};
    if (m_saved) {
        startSavedDetail();
    } else if (const auto part = selectedPart()) {
        const TensorPair& pair = m_pairs->pairing().pairs[part->pair];
        request.tensor = pair.other;
        request.matrix = part->matrix;
        if (linesUp(pair)) {
            request.original = pair.original;
            request.measure = [pairs = m_pairs, copy = m_checkpoint, pair](const Execution& execution) {
                return compare(pairs->original(), *copy, {.pairs = {pair}}, execution).tensors.at(0);
            };
            if (const TensorAnalysis* known = m_sweeper.resultOfPair(part->pair))
                request.known = *known;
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
