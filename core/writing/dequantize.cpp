#include "core/writing/dequantize.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/workload.h"
#include "core/formats/dtype_traits.h"
#include "core/writing/model_folder.h"
#include "core/writing/plain_form.h"

#include <nlohmann/json.hpp>

#include <cstring>

namespace quantloupe {
namespace {

std::uint64_t countF16Infinities(std::span<const std::byte> bytes)
{
    std::uint64_t count = 0;
    for (std::size_t at = 0; at < bytes.size(); at += 2) {
        std::uint16_t code = 0;
        std::memcpy(&code, &bytes[at], sizeof code);
        count += (code & 0x7FFFU) == 0x7C00U ? 1 : 0;
    }
    return count;
}

/// Returns how many values of each tensor are infinite after a conversion to F16, as a JSON array.
std::string fillPlainShard(std::span<const Conversion> conversions, std::span<const WriteUnit> units,
                           const OutputFile& file, Scheduler& scheduler)
{
    std::vector<std::atomic<std::uint64_t>> infinities(conversions.size());
    convertTensors(conversions, scheduler,
                   [&](std::size_t index, std::uint64_t offset, std::span<const std::byte> bytes) {
                       const auto& [tensor, dtype, transposed] = conversions[index];
                       if (dtype == DType::F16 && tensor->info().dtype != dtypeName(dtype))
                           infinities[index] += countF16Infinities(bytes);
                       file.write(units[index].arrays.front().offset + offset, bytes);
                   });
    return configText(std::vector<std::uint64_t>(infinities.begin(), infinities.end()), -1);
}

void reportF16Overflows(std::span<const Conversion> conversions, const std::string& record,
                        std::vector<Finding>& findings)
{
    const std::vector<std::uint64_t> infinities = parseConfig(record, "the record of a shard");
    for (std::size_t index = 0; index < infinities.size(); ++index) {
        const std::string& name = conversions[index].tensor->info().name;
        if (infinities[index] > 0) {
            findings.push_back(
                {"f16-overflow", Severity::Warning, name,
                 fmt::format("{} has {} in F16, which ends at 65504; BF16 has the range of F32.", name,
                             countText(infinities[index], "infinite value"))});
        }
    }
}

} // namespace

DequantizeResult dequantize(const Checkpoint& checkpoint, const DequantizeRequest& request,
                            const Execution& execution)
{
    if (request.dtype && !isComputeType(*request.dtype))
        throw usageError("Cannot dequantize to {}; give bf16, f16 or f32.", dtypeName(*request.dtype));
    WriteJob job{.metadata = outputMetadata(checkpoint),
                 .config = std::make_shared<Config>(plainConfig(checkpoint, request.dtype)),
                 .identity = "dequantize"};
    DequantizeResult result;
    std::vector<Conversion> conversions;
    for (const Tensor* tensor : request.filter.select(checkpoint)) {
        const Conversion& conversion =
            conversions.emplace_back(plainForm(checkpoint, *tensor, request.dtype));
        job.units.push_back({{plainArray(conversion)}, conversionCost({&conversion, 1})});
        ++result.tensors;
        result.dequantized += tensor->info().quantized ? 1 : 0;
    }
    std::vector<Finding> findings = request.filter.select(checkpoint.findings);
    for (const Finding& finding : findings) {
        if (finding.severity == Severity::Error)
            throw inputError("Cannot dequantize {}: {}", checkpoint.title, finding.message);
    }

    job.fillShard = [&](std::size_t first, std::span<const WriteUnit> units, const OutputFile& file,
                        Scheduler& scheduler) {
        return fillPlainShard(std::span(conversions).subspan(first, units.size()), units, file, scheduler);
    };
    job.onShard = [&](std::size_t first, const std::string& record) {
        reportF16Overflows(std::span(conversions).subspan(first), record, findings);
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
