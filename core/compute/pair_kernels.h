#pragma once

// The loops that compare an original with its decoded copy.

#include "core/compute/cpu_kernels.h"

namespace quantloupe {

/// Of a few neighbours in a row. Good enough to screen by, and not to report.
struct RunSums {
    float signal = 0;
    float noise = 0;
    float amax = 0; ///< Of the original.

    void add(float original, float decoded)
    {
        signal += original * original;
        noise += (decoded - original) * (decoded - original);
        amax = greater(magnitude(original), amax);
    }
};

/// As with CpuKernels, the results of vector kernels hold for ordinary values only.
struct PairKernels {
    ErrorStats (*measure)(const Panel& original, const float* decoded);
    /// Cuts each row into runs of `run` elements, of which the last may be shorter.
    void (*sumRuns)(const Panel& original, const float* decoded, std::int64_t run, RunSums* out);
};

/// Null unless `target` names a vector instruction set of this build.
const PairKernels* vectorPairKernels(std::string_view target);

class PairMeter {
public:
    /// With the instruction set of a CPU backend; for any other, the widest.
    explicit PairMeter(const Backend& backend);

    const CpuKernels& cpuKernels() const { return *m_cpu; }

    /// Exact for any values. `original` needs no padding.
    std::pair<ValueStats, ErrorStats> measure(const Panel& original, const float* decoded) const;
    void sumRuns(const Panel& original, const float* decoded, std::int64_t run, RunSums* out) const;

private:
    const CpuKernels* m_cpu = &referenceKernels();
    const PairKernels* m_vectors = nullptr;
};

} // namespace quantloupe
