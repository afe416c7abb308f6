#pragma once

// The one reading of every value of a pair.

#include "core/compare/noise_model.h"
#include "core/compute/pair_kernels.h"

namespace quantloupe {

struct MatrixImportance;

/// A cell is suspect from 7.8 dB over what is expected. However unlucky its values, rounding to integers
/// cannot pass 4.8 dB, nor rounding to floats 7.4 dB.
inline constexpr double suspectCellExcess = 6;

/// Two tensors with matrices of the same size.
struct MeasuredPair {
    const Tensor* original = nullptr;
    const Tensor* copy = nullptr;
    NoiseModel model;

    /// Bands of whole cells where those fit, in stored orientation. They follow from the shapes alone.
    std::vector<Rect> panels() const;
    /// Parts with a multiple of these rows, and with such columns, cut no cell, packed word or block.
    std::int64_t rowUnit() const;
    std::int64_t columnsFor(std::int64_t wanted) const;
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
                          DecodeContext& context, const MatrixImportance* weights = nullptr);

} // namespace quantloupe
