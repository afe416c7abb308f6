#include "core/compute/pair_kernels.h"

#include "core/formats/dtype_traits.h"

#include <cmath>

namespace quantloupe {
namespace {

std::vector<float> widenedPanel(const Panel& panel, const HostCodec& codec)
{
    std::vector<float> values(panel.extent.area());
    codec.widen(panel.dtype, panel.data, values.size(), values.data());
    return values;
}

/// Whether no square overflowed or vanished in F32, and no NaN was met.
bool fitLanes(const ValueStats& values, const ErrorStats& errors)
{
    const float amax = values.range().amax();
    const bool hasOrdinaryValues = amax == 0 || (amax >= leastSafeAmax && amax <= mostSafeAmax);
    const bool hasOrdinaryErrors =
        errors.maxAbsError == 0 ||
        (errors.maxAbsError >= leastSafeError && errors.decodedEnergy >= leastSafeAmax * leastSafeAmax);
    return hasOrdinaryValues && hasOrdinaryErrors && std::isfinite(errors.noise + errors.decodedEnergy);
}

} // namespace

PairMeter::PairMeter(const Backend& backend)
{
    const std::string name = backend.name();
    for (const VectorTarget& target : vectorTargets()) {
        if (target.kernels != nullptr && (!name.starts_with("cpu/") || name.substr(4) == target.name)) {
            m_cpu = target.kernels;
            m_vectors = vectorPairKernels(target.name);
            break;
        }
    }
}

std::pair<ValueStats, ErrorStats> PairMeter::measure(const Panel& original, const float* decoded) const
{
    if (m_vectors != nullptr) {
        const std::pair sums{m_cpu->summarize(original), m_vectors->measure(original, decoded)};
        if (fitLanes(sums.first, sums.second))
            return sums;
    }
    std::pair<ValueStats, ErrorStats> sums;
    for (const float value : widenedPanel(original, m_cpu->codec)) {
        sums.first.add(value);
        sums.second.add(value, *decoded++);
    }
    return sums;
}

void PairMeter::sumRuns(const Panel& original, const float* decoded, std::int64_t run, RunSums* out) const
{
    if (m_vectors != nullptr) {
        m_vectors->sumRuns(original, decoded, run, out);
        return;
    }
    const std::vector<float> values = widenedPanel(original, m_cpu->codec);
    const auto [rows, cols] = original.extent;
    for (std::int64_t row = 0, at = 0; row < rows; ++row) {
        for (std::int64_t col = 0; col < cols; col += run, ++out) {
            *out = {};
            for (const std::int64_t end = at + std::min(run, cols - col); at < end; ++at)
                out->add(values[at], decoded[at]);
        }
    }
}

} // namespace quantloupe
