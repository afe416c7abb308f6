#include "core/importance/importance.h"

#include "core/base/assertion.h"
#include "core/base/error.h"
#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/importance/importance_names.h"
#include "core/results/name_folding.h"

#include <mutex>

namespace quantloupe {
namespace {

/// Throws Error unless the array has rows of `length`: one, or one for each matrix of the tensor.
void requireImportanceShape(const StoredTensor& array, bool isFlat, const TensorInfo& tensor, bool isInputs,
                            std::optional<std::int64_t> expert)
{
    const std::int64_t length = isInputs ? tensor.viewExtent().cols : tensor.viewExtent().rows;
    const std::int64_t rows = elementCount(array.shape) / length;
    const bool hasRows = isFlat ? rows * length == elementCount(array.shape)
                                : !array.shape.empty() && array.shape.back() == length;
    if (hasRows && (rows == 1 || (expert ? *expert < rows : rows == tensor.matrices())))
        return;
    throw inputError("{}: {} has the shape {}, but {} {}has {}{}. Is the file of another model?",
                     array.source->name(), excerpt(array.name), shapeText(array.shape), tensor.name,
                     expert ? "is one expert, and " : "", countText(length, isInputs ? "input" : "output"),
                     tensor.matrices() > 1 ? " in each of " + countText(tensor.matrices(), "expert") : "");
}

std::vector<float> importanceRow(const StoredTensor& array, std::int64_t row, std::int64_t length)
{
    return readImportanceValues(array, elementCount(array.shape) == length ? 0 : row * length, length);
}

float countOfRow(const ImportanceEntry& entry, std::int64_t row)
{
    return entry.isOfImatrix() ? entry.counts[entry.counts.size() == 1 ? 0 : row] : 1;
}

std::vector<float> meanSquaresOfRow(const ImportanceEntry& entry, std::int64_t row, std::int64_t length)
{
    std::vector<float> values = importanceRow(entry.inputs, row, length);
    const float count = countOfRow(entry, row);
    for (float& value : values)
        value = std::min(value / count, std::numeric_limits<float>::max());
    return values;
}

/// The mean of the experts that the text reached. It stands in for the others.
std::vector<float> meanOfReachedRows(const ImportanceEntry& entry, std::int64_t length)
{
    std::vector<float> mean(length);
    float reached = 0;
    for (std::int64_t row = 0; row < std::ssize(entry.counts); ++row) {
        if (entry.counts[row] == 0)
            continue;
        const std::vector<float> values = meanSquaresOfRow(entry, row, length);
        ++reached;
        for (std::int64_t col = 0; col < length; ++col)
            mean[col] += (values[col] - mean[col]) / reached;
    }
    return mean;
}

/// As llama.cpp's converter orders the rows of queries and keys.
std::vector<float> interleavedWithinHeads(const std::vector<float>& rows, std::size_t heads)
{
    const std::size_t size = rows.size() / heads;
    if (rows.size() % (2 * heads) != 0)
        return rows;
    std::vector<float> interleaved(rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row)
        interleaved[row] = rows[(row / size * size) + (row % 2 * size / 2) + (row % size / 2)];
    return interleaved;
}

class MatchedImportance final : public Importance {
public:
    MatchedImportance(fs::path path, std::shared_ptr<const ByteSource> file, const Checkpoint& checkpoint)
        : m_path(std::move(path)), m_file(std::move(file)), m_entries(readImportanceFile(m_file)),
          m_matches(matchImportance(m_entries, checkpoint))
    {
        if (m_matches.empty())
            throw inputError("{} names no matrix of {}; its first entry is {}. Is it of another model?",
                             m_file->name(), checkpoint.title, excerpt(m_entries.front().name));
        std::erase_if(m_matches, [&](const auto& match) {
            const std::vector<float>& counts = m_entries[match.second.entry].counts;
            return !counts.empty() && std::ranges::max(counts) == 0;
        });
        if (m_matches.empty())
            throw inputError("{} was collected from no text: its counts are all 0.", m_file->name());
        for (const auto& tensor : checkpoint.tensors) {
            if (covers(tensor->info()))
                admit(tensor->info());
            else if (!skipReason(tensor->info()))
                m_uncovered.emplace_back(tensor->info().name, tensor->info().role);
        }
    }

    bool covers(const TensorInfo& tensor) const override { return m_matches.contains(tensor.name); }

    std::shared_ptr<const MatrixImportance> of(const TensorInfo& tensor, std::int64_t matrix) const override
    {
        QUANTLOUPE_ASSERT(matrix >= 0 && matrix < tensor.matrices());
        if (!covers(tensor))
            return nullptr;
        const ImportanceMatch& match = m_matches.at(tensor.name);
        const ImportanceEntry& entry = m_entries[match.entry];
        const std::int64_t row = match.expert.value_or(matrix);
        auto weights = std::make_shared<MatrixImportance>();
        weights->inputs = countOfRow(entry, row) == 0
                              ? m_standIns.at(match.entry)
                              : meanSquaresOfRow(entry, row, tensor.viewExtent().cols);
        if (entry.outputs)
            weights->outputs = importanceRow(*entry.outputs, row, tensor.viewExtent().rows);
        if (entry.feedback)
            weights->feedback = readFeedbackTable(*entry.feedback, tensor.viewExtent().cols);
        if (match.permutedHeads > 0)
            weights->outputs = interleavedWithinHeads(weights->outputs, match.permutedHeads);
        return weights;
    }

    bool weighsOutputs(const TensorInfo& tensor) const override
    {
        return covers(tensor) && m_entries[m_matches.at(tensor.name).entry].outputs.has_value();
    }

    const fs::path& path() const override { return m_path; }
    const ByteSource& file() const override { return *m_file; }

    const std::string& sha256() const override
    {
        const std::scoped_lock lock(m_hashing);
        if (m_sha256.empty())
            m_sha256 = sha256Of(*m_file);
        return m_sha256;
    }

    std::vector<Finding> findingsFor(const TensorFilter& filter) const override
    {
        std::vector<Finding> findings;
        const std::string file = m_path.empty() ? m_file->name() : m_path.filename().string();
        std::vector<NameToFold> names;
        bool lacksLinear = false;
        for (const auto& [name, role] : m_uncovered) {
            if (!filter.accepts(name))
                continue;
            names.push_back({name});
            lacksLinear = lacksLinear || role.isLinearLayer() || role.kind == TensorKind::Experts;
        }
        if (!names.empty()) {
            const std::vector<FoldedName> folded = foldNames(names);
            // Only `calibrate` covers embeddings, so their absence is no fault.
            findings.push_back(
                {FindingCode::ImportanceUncovered, lacksLinear ? Severity::Warning : Severity::Note,
                 std::nullopt,
                 fmt::format("The weighted error leaves out {} ({}{}), of which {} says nothing.",
                             countText(names.size(), "tensor"), folded.front().text,
                             folded.size() > 1 ? " and more" : "", file)});
        }
        if (const auto unreached = std::ranges::count_if(
                m_unreached, [&](const std::string& name) { return filter.accepts(name); });
            unreached > 0)
            findings.push_back({FindingCode::ImportanceUnreached, Severity::Note, std::nullopt,
                                fmt::format("The text behind {} never reached an expert in {}. Such experts "
                                            "count as the mean of their layer's others.",
                                            file, countText(unreached, "tensor"))});
        return findings;
    }

private:
    /// Reads all that is about the tensor, so that a bad file fails before a long job and not within it.
    void admit(const TensorInfo& tensor)
    {
        const ImportanceMatch& match = m_matches.at(tensor.name);
        const ImportanceEntry& entry = m_entries[match.entry];
        requireImportanceShape(entry.inputs, entry.isFlat, tensor, true, match.expert);
        if (entry.outputs)
            requireImportanceShape(*entry.outputs, false, tensor, false, match.expert);
        bool isReached = true;
        for (std::int64_t matrix = 0; matrix < tensor.matrices(); ++matrix) {
            if (countOfRow(entry, match.expert.value_or(matrix)) == 0) {
                isReached = false;
                if (!m_standIns.contains(match.entry))
                    m_standIns[match.entry] = meanOfReachedRows(entry, tensor.viewExtent().cols);
            }
            of(tensor, matrix);
        }
        if (!isReached)
            m_unreached.push_back(tensor.name);
    }

    fs::path m_path;
    std::shared_ptr<const ByteSource> m_file;
    std::vector<ImportanceEntry> m_entries;
    std::map<std::string, ImportanceMatch> m_matches;
    std::map<std::size_t, std::vector<float>> m_standIns; ///< By entry, for its rows with a count of 0.
    std::vector<std::pair<std::string, TensorRole>> m_uncovered;
    std::vector<std::string> m_unreached;
    mutable std::mutex m_hashing;
    mutable std::string m_sha256;
};

} // namespace

std::shared_ptr<const Importance> Importance::open(const fs::path& path, const Checkpoint& checkpoint)
{
    return std::make_shared<MatchedImportance>(path, openFile(path), checkpoint);
}

std::shared_ptr<const Importance> Importance::open(std::shared_ptr<const ByteSource> file,
                                                   const Checkpoint& checkpoint)
{
    return std::make_shared<MatchedImportance>(fs::path(), std::move(file), checkpoint);
}

} // namespace quantloupe
