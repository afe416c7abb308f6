#include "ui/session/session.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/jobs/transfer.h"
#include "ui/session/discard.h"

#include <algorithm>

namespace quantloupe {

Session::Session() : m_chosenSchemes(parseSchemes(defaultSchemes))
{
    assignColours();
    connect(&m_opener, &Opener::checkpointOpened, this, &Session::adoptCheckpoint);
    connect(&m_opener, &Opener::originalChanged, this, &Session::adoptOriginal);
    connect(&m_keeper, &ImportanceKeeper::importanceChanged, this, [this] {
        emit importanceChanged();
        restart();
    });
    connect(&m_keeper, &ImportanceKeeper::statusChanged, this, &Session::statusChanged);
    connect(&m_keeper, &ImportanceKeeper::failed, this, &Session::failed);
    connect(&m_opener, &Opener::requested, this, &Session::requested);
    connect(&m_opener, &Opener::statusChanged, this, &Session::statusChanged);
    connect(&m_opener, &Opener::failed, this, &Session::failed);
    connect(&m_opener, &Opener::failed, this, [this] { m_wantedTensor = nullptr; });
    connect(this, &Session::selectionChanged, this, [this] { m_wantedTensor = nullptr; });
    connect(this, &Session::referenceChanged, this, [this] { m_wantedTensor = nullptr; });

    connect(&m_analyzer, &Analyzer::resultsArrived, this, &Session::resultsArrived);
    connect(&m_analyzer, &Analyzer::resultsCleared, this, &Session::resultsCleared);
    connect(&m_analyzer, &Analyzer::progressed, this, &Session::statusChanged);
    connect(&m_analyzer, &Analyzer::ended, this, &Session::finishAnalysis);
    connect(&m_selector.lane(), &JobLane::finished, this, &Session::detailChanged);
    for (const JobLane* lane :
         std::initializer_list<const JobLane*>{&m_selector.lane(), &m_analyzer.lane()}) {
        connect(lane, &JobLane::failed, this, &Session::failed);
        connect(lane, &JobLane::finished, this, &Session::statusChanged);
    }
}

void Session::adoptCheckpoint(const std::string& tensorName)
{
    const bool wereFixed = std::exchange(m_schemesAreFixed, mode().fixedSchemes() != nullptr);
    if (wereFixed || m_schemesAreFixed)
        m_currentScheme = 0;
    m_analyzer.clear();
    m_mayDownload = false;
    const bool found = m_selector.reset(tensorName);
    const std::string importanceFile = std::exchange(m_waitingImportance, {});
    followReference(importanceFile);
    auto wanted = std::exchange(m_wantedTensor, nullptr); // It holds for another copy of the same model.
    emit checkpointChanged();
    emit selectionChanged();
    m_wantedTensor = std::move(wanted);
    restart();
    // Restarting clears the error banner, so refusals come after it.
    if (!importanceFile.empty())
        m_opener.refuses(WindowMode::Feature::OpenImportance);
    if (!found)
        emit failed(usageError("{} has no tensor named {}.", checkpoint()->title, tensorName));
}

void Session::adoptOriginal()
{
    m_mayDownload = false;
    m_selector.resetMatrix();
    if (mode().reference().opened != m_reference.opened)
        followReference(m_keeper.chosenFile());
    if (checkpoint())
        restart();
    else
        emit comparisonChanged();
}

/// `importanceFile` is to be opened for the reference, and may be empty.
void Session::followReference(fs::path importanceFile)
{
    const bool hasWeights = mode().offers(WindowMode::Feature::OpenImportance);
    if (!hasWeights)
        importanceFile.clear();
    if (mode().reference().opened == m_reference.opened) {
        if (!importanceFile.empty())
            m_keeper.open(importanceFile);
        return;
    }
    discard(std::exchange(m_reference, mode().reference()));
    // Planning must see that importance is on its way, so that is started before the signal.
    m_keeper.setModel(hasWeights ? m_reference : CheckpointInput(), importanceFile);
    emit referenceChanged();
}

void Session::openImportance(const std::string& name)
{
    if (!checkpoint() || m_opener.openingCheckpoint()) {
        m_waitingImportance = name;
        return;
    }
    emit requested();
    if (!m_opener.refuses(WindowMode::Feature::OpenImportance))
        m_keeper.open(name);
    emit statusChanged();
}

bool Session::waitsToDownload() const
{
    const auto isOnTheHub = [](const Checkpoint* open) { return isRemote(*open); };
    return checkpoint() && !m_mayDownload && std::ranges::any_of(mode().openCheckpoints(), isOnTheHub);
}

void Session::download()
{
    m_mayDownload = true;
    restart();
    emit downloadAllowed();
}

void Session::assignColours()
{
    for (std::string& text : m_schemeOfColour) {
        if (std::ranges::count(m_chosenSchemes, text, &Scheme::text) == 0)
            text.clear();
    }
    for (const Scheme& scheme : m_chosenSchemes) {
        if (std::ranges::count(m_schemeOfColour, scheme.text) > 0)
            continue;
        if (const auto free = std::ranges::find(m_schemeOfColour, ""); free != m_schemeOfColour.end())
            *free = scheme.text;
        else
            m_schemeOfColour.push_back(scheme.text);
    }
}

std::size_t Session::colourOf(std::size_t scheme) const
{
    if (m_schemesAreFixed || scheme >= m_chosenSchemes.size())
        return scheme;
    return std::ranges::find(m_schemeOfColour, m_chosenSchemes[scheme].text) - m_schemeOfColour.begin();
}

const std::vector<Scheme>& Session::schemes() const
{
    const std::vector<Scheme>* fixed = mode().fixedSchemes();
    return fixed != nullptr ? *fixed : m_chosenSchemes;
}

void Session::setSchemes(std::vector<Scheme> schemes, std::size_t current)
{
    if (m_opener.refuses(WindowMode::Feature::ChangeSchemes))
        return;
    m_chosenSchemes = std::move(schemes);
    if (!checkpoint())
        m_schemeOfColour.clear();
    assignColours();
    m_currentScheme = current;
    if (mode().showsRealError()) { // The real error does not depend on the schemes.
        emit settingsChanged();
        m_selector.startDetail();
        return;
    }
    m_analyzer.setAside();
    m_selector.forgetDetail();
    emit settingsChanged();
    startAnalysis();
}

bool Session::addScheme(const std::string& text)
{
    if (m_opener.refuses(WindowMode::Feature::AddScheme))
        return false;
    std::vector<Scheme> added;
    try {
        added = parseSchemes(text);
    } catch (const Error& error) {
        emit failed(error);
        return false;
    }
    emit requested();
    std::vector<Scheme> schemes = m_chosenSchemes;
    std::size_t current = m_currentScheme;
    for (const Scheme& scheme : added) {
        const auto same = [&](const Scheme& other) {
            return lowercase(other.text) == lowercase(scheme.text);
        };
        current = std::ranges::find_if(schemes, same) - schemes.begin();
        if (current == schemes.size())
            schemes.push_back(scheme);
    }
    if (schemes.size() == m_chosenSchemes.size())
        setCurrentScheme(current);
    else
        setSchemes(std::move(schemes), current);
    return true;
}

void Session::removeScheme(std::size_t scheme)
{
    if (m_chosenSchemes.size() < 2 || scheme >= m_chosenSchemes.size())
        return;
    std::vector<Scheme> schemes = m_chosenSchemes;
    schemes.erase(schemes.begin() + static_cast<std::ptrdiff_t>(scheme));
    setSchemes(std::move(schemes),
               m_currentScheme > 0 && m_currentScheme >= scheme ? m_currentScheme - 1 : m_currentScheme);
}

void Session::setCurrentScheme(std::size_t scheme)
{
    if (scheme == m_currentScheme || scheme >= schemes().size())
        return;
    m_currentScheme = scheme;
    m_analyzer.setCurrentResult(currentResult());
    emit settingsChanged();
    followWorst();
    m_selector.startDetail();
}

void Session::setDevice(const std::string& device)
{
    if (device == m_device)
        return;
    m_device = device;
    emit settingsChanged();
    restart();
}

std::optional<std::size_t> Session::selectedTensor() const
{
    return selection() ? std::optional(selection()->tensor) : std::nullopt;
}

void Session::showWorstTensor()
{
    m_wantedTensor = [this] { return m_analyzer.worstTensor(); };
    followWorst();
}

void Session::selectWorstOfLayer(std::int64_t layer)
{
    m_wantedTensor = [this, layer] { return m_analyzer.worstOfLayer(layer); };
    followWorst();
}

void Session::followWorst()
{
    if (analysisState() == AnalysisState::Running || analysisState() == AnalysisState::None)
        return;
    if (m_wantedTensor) {
        const auto tensor = opening() ? std::nullopt : std::exchange(m_wantedTensor, nullptr)();
        if (tensor && tensor == selectedTensor())
            emit selectionChanged(); // The user may have scrolled it out of view.
        if (tensor)
            m_selector.selectTensor(*tensor);
    } else if (analysisState() == AnalysisState::Done) {
        if (const auto worst = m_analyzer.worstTensor())
            m_selector.suggest(*worst);
    }
}

bool Session::busy() const
{
    return opening() || openingImportance() || m_keeper.surveying() || computingDetail() ||
           m_analyzer.lane().busy() || std::ranges::any_of(m_pageLanes, [](const JobLane* lane) {
               return lane != nullptr && lane->busy();
           });
}

void Session::track(JobLane& lane)
{
    m_pageLanes.emplace_back(&lane);
    connect(&lane, &JobLane::failed, this, &Session::failed);
    connect(&lane, &JobLane::finished, this, &Session::statusChanged);
}

void Session::cancel()
{
    m_wantedTensor = nullptr;
    m_opener.cancel();
    m_keeper.cancel();
    m_selector.lane().cancel();
    for (JobLane* lane : m_pageLanes) {
        if (lane != nullptr)
            lane->cancel();
    }
    m_analyzer.cancel();
    emit cancelled();
    emit detailChanged();
    emit statusChanged();
}

void Session::restart()
{
    m_analyzer.clear();
    startAnalysis();
}

void Session::startAnalysis()
{
    emit requested();
    if (!checkpoint())
        return;
    m_analyzer.setCurrentResult(currentResult());
    m_selector.startDetail();
    if (waitsToDownload())
        m_analyzer.startEmpty(m_opener.mode(), settings());
    else
        m_analyzer.start(m_opener.mode(), settings());
    emit comparisonChanged();
    emit statusChanged();
}

void Session::finishAnalysis()
{
    if (mode().measuringAddsFindings()) {
        m_selector.updateCause();
        emit detailChanged();
        emit comparisonChanged();
    }
    followWorst();
}

} // namespace quantloupe
