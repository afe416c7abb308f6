// Highway includes this file once for each instruction set, each time in a namespace of its own. The
// -inl.h files beside it are its parts, and so have no include guards.

#include "core/base/widest_target.h"
#include "core/compute/cpu_kernels.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"

#include <array>
#include <cmath>
#include <cstring>

// The kernels keep vectors in arrays and members, which needs a length that is known when compiling.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

HWY_BEFORE_NAMESPACE();
namespace quantloupe::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// clang-format off: each part uses those before it.
#include "core/compute/simd/vectors-inl.h"
#include "core/compute/simd/codec-inl.h"
#include "core/compute/simd/extremes-inl.h"
#include "core/compute/simd/rounding-inl.h"
#include "core/compute/simd/search-inl.h"
#include "core/compute/simd/screening-inl.h"
#include "core/compute/simd/tiles-inl.h"
#include "core/compute/simd/octaves-inl.h"
#include "core/compute/simd/summer-inl.h"
#include "core/compute/simd/summarize-inl.h"
#include "core/compute/simd/measure-inl.h"
#include "core/compute/simd/error_tables-inl.h"
#include "core/compute/simd/quantize-inl.h"
// clang-format on

#if HWY_TARGET == HWY_AVX3
constexpr std::string_view targetName = "avx512";
#elif HWY_TARGET == HWY_AVX2
constexpr std::string_view targetName = "avx2";
#elif HWY_TARGET == HWY_SSE4
constexpr std::string_view targetName = "sse4";
#elif HWY_TARGET == HWY_SSSE3
constexpr std::string_view targetName = "ssse3";
#else
constexpr std::string_view targetName = "neon";
#endif

constexpr CpuKernels kernels{targetName, {widen, narrow, scaleRuns}, summarize, quantize, costCandidates};

} // namespace
} // namespace quantloupe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE

namespace quantloupe {

const std::vector<VectorTarget>& vectorTargets()
{
    static const std::vector<VectorTarget> targets = [] {
#if HWY_ARCH_X86
        const std::array<bool, 4> runnable = runnableX86Targets();
        const std::array<std::pair<const CpuKernels*, bool>, 4> compiled{{
            {HWY_CHOOSE_AVX3(kernels), runnable[0]},
            {HWY_CHOOSE_AVX2(kernels), runnable[1]},
            {HWY_CHOOSE_SSE4(kernels), runnable[2]},
            {HWY_CHOOSE_SSSE3(kernels), runnable[3]},
        }};
#else
        const std::array<std::pair<const CpuKernels*, bool>, 1> compiled{{{HWY_CHOOSE_NEON(kernels), true}}};
#endif
        std::vector<VectorTarget> found;
        for (const auto& [kernels, runs] : compiled) {
            if (kernels != nullptr)
                found.push_back({kernels->name, runs ? kernels : nullptr});
        }
        return found;
    }();
    return targets;
}

} // namespace quantloupe

#endif
