// Highway includes this file once for each instruction set, as it does kernels.cpp.

#include "core/compute/pair_kernels.h"
#include "core/formats/dtype_traits.h"

#include <array>
#include <bit>

#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/simd/pairs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

HWY_BEFORE_NAMESPACE();
namespace quantloupe::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// clang-format off: each part uses those before it.
#include "core/compute/simd/vectors-inl.h"
#include "core/compute/simd/octaves-inl.h"
#include "core/compute/simd/summer-inl.h"
// clang-format on

/// Adds elements [begin, end), which are less than a vector, one by one.
template <typename Sums>
void addRest(const Panel& original, const float* decoded, std::int64_t begin, std::int64_t end, Sums& sums)
{
    std::array<float, lanes> rest{};
    widenScalar(original.dtype, original.data + byteCount(original.dtype, begin), end - begin, rest.data());
    for (std::int64_t at = begin; at < end; ++at)
        sums.add(rest[at - begin], decoded[at]);
}

template <DType Type>
HWY_NOINLINE ErrorStats measurePairAs(const Panel& original, const float* decoded)
{
    const std::byte* data = original.data;
    const std::int64_t count = original.extent.area();
    const std::int64_t whole = count - (count % lanes);
    ErrorSummer summer;
    Doubles signal = hn::Zero(dd);
    for (std::int64_t at = 0; at < whole; at += ErrorSummer::batch) {
        const std::int64_t length = std::min(ErrorSummer::batch, whole - at);
        Floats squares = hn::Zero(df);
        for (std::int64_t i = 0; i < length; i += lanes) {
            const Floats x = loadValues<Type>(data, at + i);
            squares = hn::MulAdd(x, x, squares);
            summer.store(i, x, hn::LoadU(df, decoded + at + i));
        }
        signal = plusLanes(signal, squares);
        if (length == ErrorSummer::batch)
            summer.sumBatch();
    }
    ErrorStats errors = summer.finish(whole % ErrorSummer::batch);
    errors.count = whole;
    errors.signal = totalOf(signal);
    ErrorStats rest;
    addRest(original, decoded, whole, count, rest);
    errors.merge(rest);
    return errors;
}

ErrorStats measurePair(const Panel& original, const float* decoded)
{
    return withComputeType(original.dtype,
                           [&]<DType Type>() HWY_ATTR { return measurePairAs<Type>(original, decoded); });
}

template <DType Type>
HWY_NOINLINE void sumRunsAs(const Panel& original, const float* decoded, std::int64_t run, RunSums* out)
{
    const std::byte* data = original.data;
    const std::int64_t cols = original.extent.cols;
    for (std::int64_t row = 0; row < original.extent.rows; ++row) {
        for (std::int64_t col = 0; col < cols; col += run, ++out) {
            std::int64_t at = (row * cols) + col;
            const std::int64_t end = at + std::min(run, cols - col);
            Floats signal = hn::Zero(df);
            Floats noise = signal;
            Floats amax = signal;
            for (; at + lanes <= end; at += lanes) {
                const Floats x = loadValues<Type>(data, at);
                const Floats error = hn::Sub(hn::LoadU(df, decoded + at), x);
                signal = hn::MulAdd(x, x, signal);
                noise = hn::MulAdd(error, error, noise);
                amax = hn::Max(amax, hn::Abs(x));
            }
            *out = {hn::GetLane(hn::SumOfLanes(df, signal)), hn::GetLane(hn::SumOfLanes(df, noise)),
                    hn::GetLane(hn::MaxOfLanes(df, amax))};
            if (at < end)
                addRest(original, decoded, at, end, *out);
        }
    }
}

void sumRuns(const Panel& original, const float* decoded, std::int64_t run, RunSums* out)
{
    withComputeType(original.dtype,
                    [&]<DType Type>() HWY_ATTR { sumRunsAs<Type>(original, decoded, run, out); });
}

constexpr PairKernels pairKernels{measurePair, sumRuns};

} // namespace
} // namespace quantloupe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE

namespace quantloupe {

const PairKernels* vectorPairKernels(std::string_view target)
{
    const std::array<std::pair<std::string_view, const PairKernels*>, 5> compiled{{
        {"avx512", HWY_CHOOSE_AVX3(pairKernels)},
        {"avx2", HWY_CHOOSE_AVX2(pairKernels)},
        {"sse4", HWY_CHOOSE_SSE4(pairKernels)},
        {"ssse3", HWY_CHOOSE_SSSE3(pairKernels)},
        {"neon", HWY_CHOOSE_NEON(pairKernels)},
    }};
    for (const auto& [name, kernels] : compiled) {
        if (name == target)
            return kernels;
    }
    return nullptr;
}

} // namespace quantloupe

#endif
