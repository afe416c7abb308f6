#pragma once

#include "core/base/matrix_view.h"
#include "core/formats/scheme.h"
#include "core/layouts/static_scales.h"
#include "core/scheduling/execution.h"

namespace quantloupe {

/// What a fixed range did to the finite values that came.
struct ClippingCount {
    double limit = 0;   ///< The largest magnitude in the range.
    double largest = 0; ///< The largest magnitude that came.
    std::int64_t clipped = 0;
    std::int64_t values = 0;

    /// Keeps the `limit` and `largest` that are furthest apart.
    void merge(const ClippingCount& other);
};

/// Replaces values with what their codes stand for. NaN and infinity stay as they are, and change no scale.
/// It works on the CPU, whatever the backend is. For one thread at a time.
class MatrixRounder {
public:
    /// Each window of `context` rows is rounded as a matrix of its own.
    void round(const Scheme& scheme, MatrixView values, std::int64_t context, const Execution& execution);
    /// With `scale` as the scale of the tensor, or as NVFP4's global scale. Integers use all signed codes.
    ClippingCount roundStatic(const Scheme& scheme, StaticScale scale, MatrixView values,
                              const Execution& execution);

private:
    struct Buffers {
        std::unique_ptr<Worker> worker;
        std::vector<TileScale> scales;
        std::vector<std::uint8_t> codes;

        /// Room in the worker's stage.
        std::span<float> stage(std::int64_t count);
        /// `staged` is the panel's data, and `codeValues` has an entry for each byte.
        void roundStaged(std::span<float> staged, const Panel& panel, const Tiling& tiling,
                         std::span<const float> codeValues);
    };

    void forEachPiece(std::size_t count, const Execution& execution,
                      const std::function<void(std::size_t, Buffers&)>& work);

    std::shared_ptr<const Backend> m_cpu;
    std::vector<Buffers> m_buffers; ///< One for each thread.
};

/// Limits the magnitudes of the finite values.
ClippingCount clipMagnitudes(MatrixView values, float bound, const Execution& execution);

} // namespace quantloupe
