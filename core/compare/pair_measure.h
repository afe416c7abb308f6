#pragma once

// The one reading of every value of a pair.

#include "core/compare/noise_model.h"
#include "core/compute/pair_kernels.h"

namespace quantloupe {

/// A cell is suspect from 6 dB over what is expected: even rounding cannot pass 4.8 dB, however unlucky.
inline constexpr double suspectCellExcess = 4;
/// A panel or tensor is suspect from 2 dB: recipes of one scheme differ by less, and a second rounding
/// adds 3.
inline constexpr double suspectExcess = 1.6;

/// Two tensors with matrices of the same size.
struct MeasuredPair {
    const Tensor* original = nullptr;
    const Tensor* copy = nullptr;
    NoiseModel model;

    /// Bands of whole cells where those fit, in stored orientation. They follow from the shapes alone.
    std::vector<Rect> panels() const;
    bool holdsIntegers() const;
};

struct PanelMeasure {
    Rect rect;
    ValueStats values;
    ErrorStats errors;
    double expectedNoise = 0; ///< By formula.
    bool isPlainlyFine = true;
    std::optional<Rect> firstNonfinite; ///< A finite value that decodes to NaN or infinity.
    std::optional<Rect> firstUnequal;   ///< Of integers.
};

PanelMeasure measurePanel(const MeasuredPair& pair, const Rect& panel, const PairMeter& meter, Worker& worker,
                          DecodeContext& context);

} // namespace quantloupe
