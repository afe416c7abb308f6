#include "core/writing/quantize.h"

#include "core/analysis/workload.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/own_metadata.h"
#include "core/writing/gguf_conversion.h"
#include "core/writing/model_folder.h"
#include "core/writing/plain_arrays.h"
#include "core/writing/plain_form.h"
#include "core/writing/quantize_record.h"
#include "core/writing/split_stacks.h"

#include <nlohmann/json.hpp>

#include <unordered_map>
#include <unordered_set>

namespace quantloupe {
namespace {

/// What goes into a WriteUnit: quantized weights, or else one tensor that is kept.
struct UnitSource {
    WeightSet set;
    Conversion kept;
    std::vector<std::size_t> results; ///< For each member, an index into Analysis::tensors.
};

/// All that follows from the headers.
struct Quantization {
    WriteJob job;
    std::vector<UnitSource> sources; ///< Of job.units.
    GgufContents gguf;               ///< Empty for the other layouts. The sources point into it.
};

/// The result has its sizes, and no errors yet.
TensorAnalysis sizedAnalysis(const TensorInfo& info, const Scheme& scheme)
{
    TensorAnalysis analysis{info.name, info.shape, info.dtype, info.layout, info.storedBytes};
    analysis.results.push_back({.elements = static_cast<std::uint64_t>(info.elements()),
                                .storedBits = scheme.storedBits(info.viewExtent()) * info.matrices()});
    analysis.counterpart = {.names = {info.name}, .layout = scheme.text, .cause = FindingCode::Noise};
    return analysis;
}

Analysis sizedAnalysis(const Checkpoint& checkpoint, std::span<const Assignment> tensors)
{
    Analysis analysis{.checkpoint = checkpoint.title, .schemes = {"all"}};
    for (const Assignment& assignment : tensors) {
        const TensorInfo& info = assignment.tensor->info();
        if (assignment.scheme)
            analysis.tensors.push_back(sizedAnalysis(info, *assignment.scheme));
        else
            analysis.skipped.push_back({info.name, assignment.whyKept});
    }
    return analysis;
}

/// Each tensor is a unit, in the order of the file.
Quantization prepareGguf(const Checkpoint& checkpoint, const OutputLayout& layout,
                         std::span<const Assignment> tensors)
{
    Quantization prepared{.gguf = GgufContents::of(checkpoint)};
    auto& [job, sources, gguf] = prepared;
    job.ggufKeys = std::move(gguf.keys);
    job.ggufAlignment = gguf.alignment;
    std::unordered_map<const Tensor*, std::pair<const Scheme*, std::size_t>> quantized;
    for (const Assignment& assignment : tensors) {
        if (assignment.scheme)
            quantized.insert({assignment.tensor, {&*assignment.scheme, quantized.size()}});
    }
    for (const GgufEntry& entry : gguf.entries) {
        const auto found = quantized.find(entry.input);
        if (found == quantized.end()) {
            sources.push_back({.kept = entry.kept});
            job.units.push_back({{entry.array}, conversionCost({&entry.kept, 1})});
            continue;
        }
        const auto [scheme, result] = found->second;
        if (scheme->usesImportance())
            job.metadata[ggufSearchKey] = standardSearch;
        const WeightSet alone{scheme, {entry.values}};
        sources.push_back({.set = alone, .results = {result}});
        job.units.push_back({{layout.arraysOf(entry.values->info(), *scheme).front().array}});
        job.units.back().arrays.front().name = entry.array.name;
    }
    return prepared;
}

Quantization prepareQuantization(const Checkpoint& checkpoint, const OutputLayout& layout,
                                 std::span<const Assignment> tensors)
{
    for (const Finding& finding : checkpoint.findings) {
        if (finding.severity == Severity::Error)
            throw inputError("Cannot quantize {}: {}", checkpoint.title, finding.message);
    }
    if (layout.isGguf())
        return prepareGguf(checkpoint, layout, tensors);
    Quantization prepared{
        .job = {.metadata = outputMetadata(checkpoint), .isSingleFile = layout.isSingleFile}};
    WriteJob& job = prepared.job;
    std::vector<UnitSource>& sources = prepared.sources;
    auto config = std::make_shared<Config>(plainConfig(checkpoint));
    layout.declare(tensors, checkpoint.model, *config, job.metadata);
    job.config = std::move(config);

    const PlainForms plainForms(checkpoint);
    std::unordered_map<std::size_t, std::size_t> unitOfSet;
    unitOfSet.reserve(tensors.size());
    sources.reserve(tensors.size());
    job.units.reserve(tensors.size());
    std::size_t quantized = 0;
    for (const Assignment& assignment : tensors) {
        const TensorInfo& info = assignment.tensor->info();
        if (!assignment.scheme) {
            const Conversion kept = plainForms.of(*assignment.tensor);
            sources.push_back({.kept = kept});
            job.units.push_back({{plainArray(kept)}, conversionCost({&kept, 1})});
            continue;
        }
        if (assignment.scheme->recipe.searches)
            job.metadata[searchKey] = standardSearch;
        const auto [entry, isNew] = unitOfSet.try_emplace(assignment.fusedSet, sources.size());
        if (isNew) {
            sources.push_back({.set = {&*assignment.scheme}});
            job.units.emplace_back();
        }
        sources[entry->second].set.members.push_back(assignment.tensor);
        sources[entry->second].results.push_back(quantized++);
        std::vector<OutputArray> targets = layout.arraysOf(info, *assignment.scheme);
        std::vector<StoredTensor>& arrays = job.units[entry->second].arrays;
        if (isNew)
            arrays.reserve(targets.size());
        for (OutputArray& target : targets)
            arrays.push_back(std::move(target.array));
    }
    return prepared;
}

std::string quantizationIdentity(const Assignments& assignments, const Importance* importance)
{
    std::string identity = fmt::format("quantize {}", assignments.layout->name);
    for (const Assignment& assignment : assignments.tensors) {
        if (assignment.scheme)
            identity += fmt::format(" {}={}", assignment.fusedSet, lowercase(assignment.scheme->text));
    }
    // By its content, since `--calibrate` makes the same bytes anew in each run.
    if (importance != nullptr)
        identity += " importance " + importance->sha256();
    return identity;
}

std::vector<Conversion> keptAmong(std::span<const UnitSource> sources)
{
    std::vector<Conversion> kept;
    for (const UnitSource& source : sources) {
        if (source.set.scheme == nullptr)
            kept.push_back(source.kept);
    }
    return kept;
}

/// `losses` are those of the sets' members, in order.
void requireWeightsToSurvive(std::span<const PlacedSet> sets, std::span<const WeightLoss> losses)
{
    auto loss = losses.begin();
    for (const PlacedSet& placed : sets) {
        for (const Tensor* tensor : placed.set->members) {
            if (const ErrorStats& errors = loss++->errors; errors.flushed > 0 && errors.decodedEnergy == 0) {
                throw inputError(
                    "Cannot quantize {} as {}: all its values would become zero, because they are "
                    "too small for the scheme's scales. Choose another scheme for it with --rule, "
                    "or keep it with --exclude.",
                    tensor->info().name, placed.set->scheme->text);
            }
        }
    }
}

/// The shard's record has two lines: one on the kept tensors, and one on the quantized ones.
std::string fillQuantizedShard(std::span<const UnitSource> sources, std::span<const WriteUnit> units,
                               const OutputLayout& layout, const Importance* importance,
                               const OutputFile& file, Scheduler& scheduler)
{
    std::vector<PlacedSet> sets;
    std::vector<std::uint64_t> keptOffsets;
    for (std::size_t index = 0; index < units.size(); ++index) {
        if (sources[index].set.scheme != nullptr)
            sets.push_back({&sources[index].set, units[index].arrays});
        else
            keptOffsets.push_back(units[index].arrays.front().offset);
    }
    const std::vector<WeightLoss> losses = writeWeightSets(sets, layout, importance, file, scheduler);
    requireWeightsToSurvive(sets, losses);
    const std::string kept =
        writePlainArrays(keptAmong(sources.first(units.size())), keptOffsets, file, scheduler);
    return fmt::format("{}\n{}", kept, lossRecord(losses));
}

/// `sources` start with the shard's.
void takeLosses(std::span<const UnitSource> sources, std::string_view record, Analysis& analysis,
                std::unordered_set<std::string>& measured)
{
    const std::vector<WeightLoss> losses = parseLossRecord(record);
    auto loss = losses.begin();
    for (auto source = sources.begin(); source != sources.end() && loss != losses.end(); ++source) {
        for (std::size_t member = 0; member < source->results.size() && loss != losses.end(); ++member) {
            TensorAnalysis& tensor = analysis.tensors[source->results[member]];
            measured.insert(tensor.name);
            tensor.values = loss->values;
            tensor.results.front().errors = loss++->errors;
        }
    }
}

void reportRuinedWeights(Analysis& analysis)
{
    for (const TensorAnalysis& tensor : analysis.tensors) {
        const ErrorStats& errors = tensor.results.front().errors;
        if (errors.nonfiniteDecoded > 0) {
            analysis.findings.push_back(
                {FindingCode::NonfiniteDecoded, Severity::Error, tensor.name,
                 fmt::format("As it was written, {} has {} that decode past F32's range.", tensor.name,
                             countText(errors.nonfiniteDecoded, "finite value"))});
        }
        // At 1 dB, the error has four fifths of the weights' power.
        if (errors.count > 0 &&
            (errors.flushed * 100 >= errors.count * 99 || errors.sqnrDb().value_or(1) < 1)) {
            analysis.findings.push_back(
                {FindingCode::MostlyZeroed, Severity::Error, tensor.name,
                 fmt::format("{} turned {} of the {} of {} into zero.", tensor.counterpart->layout,
                             countText(errors.flushed), countText(errors.count, "value"), tensor.name)});
        }
    }
}

} // namespace

QuantizeResult quantize(const Checkpoint& checkpoint, const Assignments& assignments,
                        const Importance* importance, const WriteOptions& options, const Execution& execution)
{
    const SplitAssignments stored(assignments.tensors);
    const auto importanceOfSplit = importance != nullptr ? stored.adapt(*importance) : nullptr;
    Quantization prepared = prepareQuantization(checkpoint, *assignments.layout, stored.tensors());
    const auto importanceAsWritten =
        importanceOfSplit ? importanceInGgufOrder(*importanceOfSplit, prepared.gguf) : nullptr;
    WriteJob& job = prepared.job;
    for (const Assignment& assignment : assignments.tensors)
        job.tensors.push_back(assignment.tensor);
    if (importance != nullptr && !importance->path().empty())
        job.otherInputs.emplace_back(importance->path());
    for (const char* key : {searchKey, ggufSearchKey}) {
        if (importance != nullptr && job.metadata.contains(key))
            job.metadata[key] = weightedSearch;
    }
    Analysis analysis = sizedAnalysis(checkpoint, stored.tensors());
    const std::span<const UnitSource> sources = prepared.sources;
    for (std::size_t index = 0; index < sources.size(); ++index)
        job.units[index].cost += weightSetCost(sources[index].set);
    job.identity = quantizationIdentity(assignments, importance);
    job.fillShard = [&](std::size_t first, std::span<const WriteUnit> units, const OutputFile& file,
                        Scheduler& scheduler) {
        return fillQuantizedShard(sources.subspan(first), units, *assignments.layout,
                                  importanceAsWritten.get(), file, scheduler);
    };
    std::unordered_set<std::string> measured;
    std::vector<Finding> nonfiniteCopies;
    job.onShard = [&](std::size_t first, const std::string& record) {
        if (options.dryRun)
            return;
        const std::vector<std::string_view> lines = split(record, '\n');
        std::ranges::move(findNonfiniteCopies(keptAmong(sources.subspan(first)), lines.front()),
                          std::back_inserter(nonfiniteCopies));
        takeLosses(sources.subspan(first), lines.back(), analysis, measured);
    };
    WriteResult written = writeCheckpoint(checkpoint, std::move(job), options, execution);
    if (!written.isComplete && !options.dryRun) {
        // Other parts have the figures of the rest.
        std::erase_if(analysis.tensors,
                      [&](const TensorAnalysis& tensor) { return !measured.contains(tensor.name); });
    }

    analysis.other = options.output.string();
    analysis.backend = execution.backend->name();
    analysis.findings = checkpoint.findings;
    std::ranges::copy(assignments.findings, std::back_inserter(analysis.findings));
    for (const Finding& finding :
         importance != nullptr ? importance->findingsFor({}) : std::vector<Finding>()) {
        // As a mere note, this is about embeddings and the like, which are kept.
        if (finding.code != FindingCode::ImportanceUncovered || finding.severity != Severity::Note)
            analysis.findings.push_back(finding);
    }
    std::ranges::move(std::exchange(written.findings, {}), std::back_inserter(analysis.findings));
    std::ranges::move(nonfiniteCopies, std::back_inserter(analysis.findings));
    reportRuinedWeights(analysis);
    return {std::move(written), std::move(analysis), assignments.loaders};
}

std::uint64_t quantizedBytes(const Checkpoint& checkpoint, const Assignments& assignments)
{
    const SplitAssignments stored(assignments.tensors);
    std::uint64_t bytes = 0;
    for (const WrittenFile& file : listOutputFiles(
             checkpoint,
             std::move(prepareQuantization(checkpoint, *assignments.layout, stored.tensors()).job), {}))
        bytes += file.bytes;
    return bytes;
}

Workload workloadOf(const Assignments& assignments, const WriteOptions& options)
{
    // Choosing codes with their errors is the arithmetic of analysing one scheme.
    Workload workload{.kind = Workload::Kind::Analysis, .schemes = 1};
    for (const Assignment& assignment : assignments.tensors) {
        if (!assignment.scheme || options.dryRun)
            continue;
        if (assignment.scheme->blocks != nullptr)
            return {}; // The CPU encodes those, so a GPU would gain nothing.
        const TensorInfo& info = assignment.tensor->info();
        const std::int64_t tiles =
            info.viewExtent().inTiles(assignment.scheme->tile).area() * info.matrices();
        workload.elements += info.elements();
        workload.linkBytes +=
            bytesToDevice(*assignment.tensor) + info.elements() + (tiles * sizeof(TileScale));
    }
    return workloadOfPart(workload, options.part);
}

} // namespace quantloupe
