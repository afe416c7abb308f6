#include "ui/session/copies.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "core/compare/compare.h"
#include "core/jobs/check_job.h"
#include "core/jobs/compare_job.h"
#include "core/jobs/transfer.h"
#include "core/opening/file_names.h"
#include "core/writing/checkpoint_writer.h"
#include "ui/session/discard.h"
#include "ui/session/pair_listing.h"
#include "ui/session/same_checkpoint.h"
#include "ui/session/session.h"

namespace quantloupe {
namespace {

const std::string& nameOfCopy(const Copy& copy)
{
    return copy.input.name;
}

/// A folder with several GGUF models stands for each of them. Any other name stands for itself.
std::vector<std::string> copiesNamedBy(const std::string& name)
{
    std::vector<std::string> models;
    for (const fs::path& file : folderEntries(name)) {
        const std::string lower = lowerName(file);
        const auto shard = parseShardName(file);
        const bool isLaterShard = shard && shard->numbered(1) != file.filename().string();
        if (lower.ends_with(".gguf") && !isLaterShard && !contains(lower, "mmproj") &&
            !contains(lower, "imatrix"))
            models.push_back(file.string());
    }
    return models.size() > 1 ? models : std::vector{name};
}

bool isUncompared(const Copy& copy)
{
    return copy.input.opened && !copy.figures && copy.failure.empty();
}

/// Those that hold a tenth of the weights or more, the commonest first.
std::string mainFormatsOf(const Checkpoint& copy)
{
    std::map<std::string, std::int64_t> elementsIn;
    std::int64_t all = 0;
    for (const auto& tensor : copy.tensors) {
        const TensorInfo& info = tensor->info();
        elementsIn[info.quantized ? info.layout : info.dtype] += info.elements();
        all += info.elements();
    }
    std::vector<std::pair<std::string, std::int64_t>> ranked(elementsIn.begin(), elementsIn.end());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
    std::string text;
    for (const auto& [format, elements] : ranked) {
        if (text.empty() || 10 * elements >= all)
            text += (text.empty() ? "" : ", ") + format;
    }
    return text;
}

CopyFigures measureCopy(const CompareJob& job, const JobContext& context)
{
    const Analysis comparison = runJob(job, context).comparison;
    std::vector<Finding> findings = runJob(CheckJob{.checkpoint = job.copy}, context).result.findings;
    const auto firstError = std::ranges::find(findings, Severity::Error, &Finding::severity);
    const SchemeResult total = comparison.totals().at(0);
    CopyFigures figures{.verdict = firstError != findings.end() ? namedMessage(*firstError)
                                                                : comparisonVerdict(comparison),
                        .formats = mainFormatsOf(*job.copy.opened),
                        .bytes = bytesWithSideFiles(*job.copy.opened),
                        .bitsPerWeight = total.bitsPerWeight(),
                        .sqnrDb = total.errors.sqnrDb(),
                        .weightedError = total.errors.weightedNoise,
                        .estimatedKl = estimatedKl(comparison, 0)};
    std::ranges::copy(comparison.findings, std::back_inserter(findings));
    figures.errors = std::ranges::count(findings, Severity::Error, &Finding::severity);
    figures.warnings = std::ranges::count(findings, Severity::Warning, &Finding::severity);
    return figures;
}

CheckpointInput openCopyOf(const CheckpointInput& original, const std::string& name,
                           const std::vector<std::string>& maps, const std::stop_token& stop)
{
    const auto copy = CheckpointInput{name}.open(stop);
    if (isSameCheckpoint(*copy, *original.opened))
        throw inputError("{} is the original itself.", copy->title);
    if (!PairListing(original.opened, copy, {.maps = maps}).isOfSameModel()) {
        throw inputError("{} is not a copy of {}: most of its tensors have other names or shapes.",
                         copy->title, original.opened->title);
    }
    return {name, copy};
}

} // namespace

Copies::Copies(Session& session) : m_session(session)
{
    session.track(m_openLane);
    session.track(m_measureLane);
    m_ticking.setInterval(200);
    connect(&m_ticking, &QTimer::timeout, this, [this] {
        if (!m_measureLane.busy())
            m_ticking.stop();
        emit progressed();
    });
    connect(&session, &Session::referenceChanged, this, [this] {
        m_openLane.cancel();
        m_measureLane.cancel();
        discard(std::exchange(m_list, {}));
        emit changed();
    });
    connect(&session, &Session::comparisonChanged, this, &Copies::adoptShownCopy);
    connect(&session, &Session::importanceChanged, this, [this] {
        m_measureLane.cancel();
        m_mayDownload = false;
        for (Copy& copy : m_list)
            copy.figures.reset();
        resume();
    });
}

void Copies::adoptShownCopy()
{
    const CheckpointInput shown = m_session.mode().input();
    const auto isShown = [&](const Copy& copy) { return copy.input.opened == shown.opened; };
    if (shown.opened != m_session.reference().opened && std::ranges::none_of(m_list, isShown)) {
        m_mayDownload = false;
        put({shown});
    }
}

void Copies::add(const std::string& name)
{
    if (!m_session.checkpoint() || m_session.opener().refuses(WindowMode::Feature::CopiesPage))
        return;
    m_session.opener().keepReferenceAsOriginal();
    m_mayDownload = false;
    for (const std::string& copy : copiesNamedBy(name))
        put({.input = {copy}});
}

/// Takes the place of the entry with the same name or the same files.
void Copies::put(const Copy& copy)
{
    const auto isSame = [&](const Copy& other) {
        return other.input.name == copy.input.name ||
               (other.input.opened && copy.input.opened &&
                isSameCheckpoint(*other.input.opened, *copy.input.opened));
    };
    if (std::ranges::any_of(
            m_list, [&](const Copy& other) { return isSame(other) && other.input.name == measuring(); }))
        m_measureLane.cancel();
    const auto place = std::ranges::find_if(m_list, isSame) - m_list.begin();
    std::erase_if(m_list, isSame);
    m_list.insert(m_list.begin() + place, copy);
    resume();
}

void Copies::remove(const std::string& name)
{
    if (name == measuring())
        m_measureLane.cancel();
    const bool isShown = name == m_session.mode().name();
    std::erase_if(m_list, [&](const Copy& copy) { return copy.input.name == name; });
    if (isShown)
        m_session.opener().showOriginal({});
    resume();
}

void Copies::setFiguresWanted(bool wanted)
{
    m_wantsFigures = wanted;
    if (wanted)
        resume();
}

void Copies::compareAll()
{
    m_mayDownload = true;
    resume();
}

std::uint64_t Copies::bytesToDownload() const
{
    std::uint64_t bytes = 0;
    for (const Copy& copy : m_list) {
        // The copy is read twice: to compare it, and to check it.
        if (isUncompared(copy))
            bytes += bytesToFetch({{.checkpoint = m_session.reference().opened.get()},
                                   {.checkpoint = copy.input.opened.get(), .passes = 2}});
    }
    return bytes;
}

void Copies::resume()
{
    openNext();
    measureNext();
    emit changed();
    emit m_session.statusChanged();
}

const Copy* Copies::find(const std::string& name) const
{
    const auto found = std::ranges::find(m_list, name, nameOfCopy);
    return found == m_list.end() ? nullptr : &*found;
}

void Copies::openNext()
{
    const auto next = std::ranges::find_if(
        m_list, [](const Copy& copy) { return !copy.input.opened && copy.failure.empty(); });
    if (next == m_list.end() || m_openLane.busy())
        return;
    m_openLane.start([this, copy = *next, original = m_session.reference(),
                      maps = m_session.opener().rules().maps](const std::stop_token& stop) mutable {
        try {
            copy.input = openCopyOf(original, copy.input.name, maps, stop);
        } catch (const Error& error) {
            copy.failure = error.what();
        }
        return [this, copy] {
            if (find(copy.input.name) != nullptr)
                put(copy);
            else
                resume();
        };
    });
}

void Copies::measureNext()
{
    const auto next = std::ranges::find_if(m_list, [this](const Copy& copy) {
        return isUncompared(copy) &&
               (m_mayDownload || !(isRemote(*copy.input.opened) || isRemote(*m_session.reference().opened)));
    });
    if (next == m_list.end() || !m_wantsFigures || m_measureLane.busy())
        return;
    m_measuring = next->input.name;
    m_progress = {};
    const CompareJob job{.original = m_session.reference(),
                         .copy = next->input,
                         .maps = m_session.opener().rules().maps,
                         .importance = {.opened = m_session.importance()}};
    m_measureLane.start([this, job, copy = *next, device = m_session.device(),
                         progress = m_progress](const std::stop_token& stop) mutable {
        try {
            copy.figures = measureCopy(job, {.backend = {device}, .stop = stop, .onProgress = progress});
        } catch (const Error& error) {
            copy.failure = error.what();
        }
        return [this, copy] { put(copy); };
    });
    m_ticking.start();
}

} // namespace quantloupe
