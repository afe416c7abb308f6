#include "core/writing/plain_arrays.h"

#include "core/base/error.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/compute/backends.h"
#include "core/compute/scan_kernels.h"
#include "core/formats/dtype_traits.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstring>
#include <fmt/format.h>

namespace quantloupe {
namespace {

/// What has passed of one tensor's values. Any thread may add to it.
class ValueWatch {
public:
    std::atomic<std::uint64_t> nans = 0;
    std::atomic<std::uint64_t> infinities = 0;
    std::atomic<bool> hasNonzero = false;

    void add(DType dtype, std::span<const std::byte> bytes)
    {
        if (!isFloat(dtype) || !canWiden(dtype))
            return;
        const std::size_t count = bytes.size() * 8 / dtypeBits(dtype);
        if (isComputeType(dtype) && addIfFinite(dtype, bytes.data(), count))
            return;
        if (dtype == DType::F64) {
            std::vector<double> values(count);
            std::memcpy(values.data(), bytes.data(), bytes.size());
            addEach(values);
        } else {
            std::vector<float> values(count);
            widenScalar(dtype, bytes.data(), count, values.data());
            addEach(values);
        }
    }

private:
    /// The quick way, from the bits of the largest magnitude.
    bool addIfFinite(DType dtype, const std::byte* values, std::size_t count)
    {
        static const ScanKernels& kernels = scanKernels(simdTargets().front());
        const std::uint32_t infinityBits = dtype == DType::F32   ? 0x7F800000
                                           : dtype == DType::F16 ? 0x7C00
                                                                 : 0x7F80;
        const std::uint32_t peak =
            kernels.peakBits(dtypeBits(dtype), values, static_cast<std::int64_t>(count));
        if (peak != 0)
            hasNonzero = true;
        return peak < infinityBits;
    }

    template <typename Float>
    void addEach(const std::vector<Float>& values)
    {
        nans += std::ranges::count_if(values, [](Float value) { return std::isnan(value); });
        infinities += std::ranges::count_if(values, [](Float value) { return std::isinf(value); });
        if (std::ranges::any_of(values, [](Float value) { return value != 0; }))
            hasNonzero = true;
    }
};

/// Reads the input again, but only if what was written looks wrong.
void requireValuesKept(const Conversion& conversion, const ValueWatch& written, Scheduler& scheduler)
{
    const TensorInfo& info = conversion.tensor->info();
    const StoredTensor* stored = conversion.tensor->plain();
    const bool isZeroWeight =
        !written.hasNonzero && (info.shape.size() > 1 || info.role.kind == TensorKind::Norm);
    const bool mayOverflow =
        written.infinities > 0 && info.role.kind != TensorKind::Mask && info.role.kind != TensorKind::Bound;
    if ((stored != nullptr && stored->dtype == conversion.dtype) || (!isZeroWeight && !mayOverflow))
        return;

    const Conversion exact{conversion.tensor, stored != nullptr ? stored->dtype : DType::F32};
    ValueWatch input;
    convertTensors({&exact, 1}, scheduler, [&](std::size_t, std::uint64_t, std::span<const std::byte> bytes) {
        input.add(exact.dtype, bytes);
    });
    const std::string_view type = dtypeName(conversion.dtype);
    const std::string_view advice = conversion.dtype == DType::F16
                                        ? "`dequantize --dtype bf16` has a wider range"
                                    : exact.dtype == DType::F64 ? "Without --dtype it stays in F64"
                                                                : "`dequantize --dtype f32` holds it";
    if (mayOverflow && written.infinities > input.infinities) {
        throw inputError("Cannot write {} as {}: {} would become infinite. {}.", info.name, type,
                         countText(written.infinities - input.infinities, "finite value"), advice);
    }
    if (isZeroWeight && input.hasNonzero)
        throw inputError("Cannot write {} as {}: all its values would become zero. {}.", info.name, type,
                         advice);
}

std::uint64_t countFaultyValues(const TensorInfo& tensor, const ValueWatch& written)
{
    if (written.nans + written.infinities == 0 || tensor.role.kind == TensorKind::Mask)
        return 0;
    return written.nans + (tensor.role.kind == TensorKind::Bound ? 0 : written.infinities.load());
}

} // namespace

std::string writePlainArrays(std::span<const Conversion> conversions, std::span<const std::uint64_t> offsets,
                             const OutputFile& file, Scheduler& scheduler)
{
    std::vector<ValueWatch> written(conversions.size());
    convertTensors(conversions, scheduler,
                   [&](std::size_t index, std::uint64_t offset, std::span<const std::byte> bytes) {
                       written[index].add(conversions[index].dtype, bytes);
                       file.write(offsets[index] + offset, bytes);
                   });
    std::vector<std::uint64_t> faulty;
    for (std::size_t index = 0; index < conversions.size(); ++index) {
        requireValuesKept(conversions[index], written[index], scheduler);
        faulty.push_back(countFaultyValues(conversions[index].tensor->info(), written[index]));
    }
    return fmt::format("[{}]", fmt::join(faulty, ","));
}

std::vector<Finding> findNonfiniteCopies(std::span<const Conversion> conversions, std::string_view record)
{
    const std::vector<std::uint64_t> counts = parseConfig(record, "the record of a shard");
    std::vector<Finding> findings;
    for (std::size_t index = 0; index < std::min(counts.size(), conversions.size()); ++index) {
        const std::string& name = conversions[index].tensor->info().name;
        if (counts[index] > 0) {
            findings.push_back({FindingCode::NonfiniteWeight, Severity::Error, name,
                                fmt::format("{} has {} in the input, and so in the output too.", name,
                                            countText(counts[index], "NaN or infinite value"))});
        }
    }
    return findings;
}

} // namespace quantloupe
