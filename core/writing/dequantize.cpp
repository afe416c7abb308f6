#include "core/writing/dequantize.h"

#include "core/analysis/workload.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/model/gguf_names.h"
#include "core/opening/companion_files.h"
#include "core/writing/model_folder.h"
#include "core/writing/plain_arrays.h"
#include "core/writing/plain_form.h"
#include "core/writing/unmatched_globs.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

std::string fillPlainShard(std::span<const Conversion> conversions, std::span<const WriteUnit> units,
                           const OutputFile& file, Scheduler& scheduler)
{
    std::vector<std::uint64_t> offsets;
    for (const WriteUnit& unit : units)
        offsets.push_back(unit.arrays.front().offset);
    return writePlainArrays(conversions.first(units.size()), offsets, file, scheduler);
}

Finding whatGgufLeavesBehind(const Checkpoint& checkpoint)
{
    const bool isPermuted = std::ranges::any_of(checkpoint.tensors, [&](const auto& tensor) {
        return ggufPermutedHeads(tensor->info().name, checkpoint.model) > 0;
    });
    return {
        FindingCode::LoaderLimit, Severity::Warning, std::nullopt,
        fmt::format(
            "transformers will not load this output. It has llama.cpp's names for the tensors, {}, and no "
            "config or tokenizer. To run the GGUF there, give it to from_pretrained() as gguf_file.",
            isPermuted ? "the rows of Q and K as llama.cpp's converter permuted them"
                       : "whatever its converter transposed, permuted or added")};
}

} // namespace

DequantizeResult dequantize(const Checkpoint& checkpoint, const DequantizeRequest& request,
                            const Execution& execution)
{
    if (request.dtype && !isComputeType(*request.dtype))
        throw usageError("Cannot dequantize to {}; give bf16, f16 or f32.", dtypeName(*request.dtype));
    requireGlobsToMatch(request.filter, checkpoint);
    WriteJob job{.metadata = outputMetadata(checkpoint),
                 .config = std::make_shared<Config>(plainConfig(checkpoint, request.dtype)),
                 .identity = "dequantize"};
    const PlainForms forms(checkpoint, request.dtype);
    DequantizeResult result{.decodedType = forms.decodedType()};
    std::vector<Conversion> conversions;
    job.tensors = request.filter.select(checkpoint);
    for (const Tensor* tensor : job.tensors) {
        const Conversion& conversion = conversions.emplace_back(forms.of(*tensor));
        job.units.push_back({{plainArray(conversion)}, conversionCost({&conversion, 1})});
        ++result.tensors;
        result.dequantized += tensor->info().quantized ? 1 : 0;
    }
    std::vector<Finding> findings = request.filter.select(checkpoint.findings);
    for (const Finding& finding : findings) {
        if (finding.severity == Severity::Error)
            throw inputError("Cannot dequantize {}: {}", checkpoint.title, finding.message);
    }
    if (result.tensors < checkpoint.tensors.size() ||
        std::ranges::any_of(checkpoint.components, &Component::isPartial)) {
        job.isWholeModel = false;
        findings.push_back({FindingCode::PartOfModel, Severity::Note, std::nullopt,
                            "The output holds only some of the model's tensors. It has no config and no "
                            "tokenizer, so that no loader takes it for the whole model."});
    }
    if (isGgufFile(checkpoint))
        findings.push_back(whatGgufLeavesBehind(checkpoint));

    job.fillShard = [&](std::size_t first, std::span<const WriteUnit> units, const OutputFile& file,
                        Scheduler& scheduler) {
        return fillPlainShard(std::span(conversions).subspan(first), units, file, scheduler);
    };
    job.onShard = [&](std::size_t first, const std::string& record) {
        std::ranges::move(findNonfiniteCopies(std::span(conversions).subspan(first), record),
                          std::back_inserter(findings));
    };
    result.written = writeCheckpoint(checkpoint, std::move(job), request.writing, execution);
    result.written.findings.insert(result.written.findings.begin(), findings.begin(), findings.end());
    return result;
}

Workload workloadOf(const Checkpoint& checkpoint, const DequantizeRequest& request)
{
    Workload workload{.kind = Workload::Kind::Dequantization};
    if (request.writing.dryRun)
        return workload;
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        const Planes* planes = tensor->planes();
        if (planes == nullptr || !planes->scaledFp8Type() || !request.filter.accepts(info.name))
            continue;
        workload.elements += info.elements();
        workload.linkBytes +=
            info.elements() + byteCount(request.dtype.value_or(DType::BF16), info.elements());
    }
    return workloadOfPart(workload, request.writing.part);
}

} // namespace quantloupe
