// The installed face of the engine, which is free to change behind it.

#include "core/analysis/workload.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/importance/importance.h"
#include "core/scheduling/device_job.h"

#include <quantloupe/model.h>

namespace quantloupe {
namespace {

/// Bounds the buffers that decoding needs beside the caller's.
constexpr std::int64_t elementsPerRead = std::int64_t{1} << 20;

const Tensor& readableTensor(const Checkpoint& checkpoint, std::string_view name)
{
    const Tensor* tensor = checkpoint.find(name);
    if (tensor == nullptr)
        throw usageError("{} has no tensor named \"{}\".", checkpoint.title, excerpt(name));
    if (!tensor->info().unreadable.empty())
        throw inputError("Cannot decode {}: {}.", name, tensor->info().unreadable);
    return *tensor;
}

/// The largest rectangle of up to `count` elements that follow one another from element `first` on.
Rect runOfElements(Extent matrix, std::int64_t first, std::int64_t count)
{
    const std::int64_t row = first % matrix.area() / matrix.cols;
    const std::int64_t col = first % matrix.cols;
    const std::int64_t rows = col == 0 ? std::max<std::int64_t>(count / matrix.cols, 1) : 1;
    return {first / matrix.area(), row, col, std::min(rows, matrix.rows - row),
            std::min(count, matrix.cols - col)};
}

std::vector<ModelAnalysis::Loss> publicLosses(const Analysis& analysis, std::span<const SchemeResult> results)
{
    std::vector<ModelAnalysis::Loss> losses;
    for (const SchemeResult& result : results) {
        const ErrorStats& errors = result.errors;
        Histogram histogram = errors.histogram();
        losses.push_back({.scheme = analysis.schemes.at(losses.size()),
                          .bitsPerWeight = result.bitsPerWeight(),
                          .bytes = result.bytes(),
                          .mse = errors.mse(),
                          .sqnrDb = errors.sqnrDb(),
                          .maxAbsError = errors.maxAbsError,
                          .cosine = errors.cosine(),
                          .flushed = errors.flushed,
                          .nonfiniteDecoded = errors.nonfiniteDecoded,
                          .weightedError = errors.weightedNoise,
                          .histogramEdges = std::move(histogram.edges),
                          .histogramCounts = std::move(histogram.counts)});
    }
    return losses;
}

ModelAnalysis::Finding::Severity publicSeverity(Severity severity)
{
    using Public = ModelAnalysis::Finding::Severity;
    if (severity == Severity::Error)
        return Public::Error;
    return severity == Severity::Warning ? Public::Warning : Public::Note;
}

ModelAnalysis publicAnalysis(const Analysis& analysis)
{
    ModelAnalysis figures{.backend = analysis.backend, .totals = publicLosses(analysis, analysis.totals())};
    for (const TensorAnalysis& tensor : analysis.tensors) {
        const ValueStats& values = tensor.values;
        const auto ifAny = [&](double value) {
            return values.finite > 0 ? std::optional(value) : std::nullopt;
        };
        figures.tensors.push_back({tensor.name, values.nonfinite, ifAny(values.min), ifAny(values.max),
                                   values.rms(), publicLosses(analysis, tensor.results)});
    }
    for (const SkippedTensor& tensor : analysis.skipped)
        figures.skipped.push_back({tensor.name, tensor.reason});
    for (const Finding& finding : analysis.findings)
        figures.findings.push_back(
            {finding.code, publicSeverity(finding.severity), finding.tensor, finding.message});
    return figures;
}

} // namespace

struct Model::State {
    std::shared_ptr<const Checkpoint> checkpoint;
    std::vector<ModelTensor> tensors;
};

Model::Model(std::shared_ptr<const State> state) : m_state(std::move(state)) {}

Model Model::open(const std::string& name, const std::stop_token& stop)
{
    auto state = std::make_shared<State>();
    state->checkpoint = Checkpoint::open(name, stop);
    for (const auto& tensor : state->checkpoint->tensors) {
        const TensorInfo& info = tensor->info();
        state->tensors.push_back({info.name, info.shape, info.dtype, info.layout, info.elements(),
                                  info.storedBytes, info.bitsPerWeight()});
    }
    return Model(std::move(state));
}

const std::string& Model::title() const
{
    return m_state->checkpoint->title;
}

const std::vector<ModelTensor>& Model::tensors() const
{
    return m_state->tensors;
}

const ModelTensor* Model::find(std::string_view name) const
{
    const auto found = std::ranges::lower_bound(tensors(), name, naturalLess, &ModelTensor::name);
    return found != tensors().end() && found->name == name ? &*found : nullptr;
}

std::vector<float> Model::read(std::string_view name) const
{
    std::vector<float> values(readableTensor(*m_state->checkpoint, name).info().elements());
    read(name, 0, values);
    return values;
}

void Model::read(std::string_view name, std::int64_t first, std::span<float> values) const
{
    const Tensor& tensor = readableTensor(*m_state->checkpoint, name);
    const std::int64_t elements = tensor.info().elements();
    if (first < 0 || first > elements - std::ssize(values)) {
        throw usageError("{} has {}, so {} cannot be read from element {} on.", name,
                         countText(elements, "element"), countText(values.size()), first);
    }
    DecodeContext context;
    while (!values.empty()) {
        const Rect run = runOfElements(tensor.info().storedExtent(), first,
                                       std::min<std::int64_t>(std::ssize(values), elementsPerRead));
        tensor.decode(run, values.data(), context);
        first += run.area();
        values = values.subspan(run.area());
    }
}

ModelAnalysis Model::analyze(const AnalysisOptions& options) const
{
    if (options.threads < 0 || options.threads > Execution::maxThreads)
        throw usageError("A job takes from 0 to {} threads, not {}.", Execution::maxThreads, options.threads);
    std::string schemes;
    for (const std::string& scheme : options.schemes)
        schemes += (schemes.empty() ? "" : ",") + scheme;

    const Checkpoint& checkpoint = *m_state->checkpoint;
    AnalysisRequest request{.schemes = parseSchemes(options.schemes.empty() ? defaultSchemes : schemes),
                            .filter = {options.include, options.exclude}};
    if (!options.importance.empty())
        request.importance = Importance::open(options.importance, checkpoint);

    const BackendChoice choice{.device = options.device ? deviceText(*options.device) : "auto",
                               .threads = options.threads};
    Execution execution{.threads = options.threads, .stop = options.stop};
    if (options.onProgress)
        execution.onProgress = [&](Progress progress) { options.onProgress(progress.done, progress.total); };
    return runOnDevice(choice, workloadOf(checkpoint, request), execution, [&](const Execution& onDevice) {
        return publicAnalysis(quantloupe::analyze(checkpoint, request, onDevice));
    });
}

} // namespace quantloupe
