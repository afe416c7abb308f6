#pragma once

// What a device must do. Backends know panels and recipes; files, tensors and threads are the engine's.

#include "core/base/shape.h"
#include "core/compute/error_feedback.h"
#include "core/compute/host_codec.h"
#include "core/formats/recipe.h"
#include "core/results/statistics.h"

#include <memory>
#include <span>
#include <string>

namespace quantloupe {

struct BlockCodec;

/// No panel is larger, so its indices fit 32 bits and a thread's memory is bounded.
inline constexpr std::int64_t maxPanelElements = std::int64_t{1} << 22;
/// Panels start at multiples of this in a worker's stage, and as many readable bytes follow the stage.
inline constexpr std::int64_t panelAlignment = 256;

/// A dense, row-major rectangle of BF16, F16 or F32 values in a worker's stage. It is not empty.
struct Panel {
    const std::byte* data = nullptr;
    DType dtype = DType::F32;
    Extent extent;
    /// The range of the matrix or tile that the panel is part of, for recipes that need it.
    Range outer;
    /// Both null, or both in the stage: an element's squared error counts as the product of its two weights.
    const float* rowWeights = nullptr;
    const float* colWeights = nullptr;
    FeedbackTable feedback; ///< In the host's memory. Backends ignore it; see workerWithHostEncoding().
};

/// A recipe with its tiles, the first of which starts at a panel's corner.
struct Tiling {
    Recipe recipe;
    Extent tile; ///< May be larger than the panel.
    /// The whole panel lies in one tile, whose range is Panel::outer.
    bool tileIsOuter = false;
    /// Encodes in place of the recipe. Only the workers of a Scheduler take such a tiling.
    const BlockCodec* blocks = nullptr;
};

struct MeasureTask {
    Panel panel;
    std::span<const Tiling> tilings; ///< May be empty, to learn about the values alone.
    ValueStats* values = nullptr;    ///< Overwritten.
    std::span<ErrorStats> errors;    ///< Overwritten, one for each tiling.
};

struct QuantizeTask {
    Panel panel;
    Tiling tiling;
    std::span<TileScale> scales;     ///< One for each tile, row-major.
    std::span<std::uint8_t> codes;   ///< One for each element; empty if not wanted.
    std::span<TileError> tileErrors; ///< One for each tile; empty if not wanted.
    ValueStats* values = nullptr;    ///< Overwritten, unless it is null.
    ErrorStats* errors = nullptr;    ///< As MeasureTask would give them, unless it is null.
    /// For Tiling::blocks, each empty if not wanted: the panel as a GGUF stores it, and what that decodes to.
    std::span<std::byte> blocks;
    std::span<float> decoded;
};

/// FP8 codes times their tiles' scales, in F32, rounded once.
struct DequantizeTask {
    const std::byte* codes = nullptr; ///< In the stage, dense and row-major.
    DType codeType = DType::F8E4M3;
    Extent extent;
    Extent tile;
    Extent skipped; ///< The rows and columns of the first tile that lie before the panel's corner.
    std::span<const float> scales; ///< One for each tile touched, row-major.
    DType outType = DType::BF16;
    std::byte* out = nullptr; ///< In the stage.

    Extent tilesTouched() const
    {
        return Extent{skipped.rows + extent.rows, skipped.cols + extent.cols}.inTiles(tile);
    }
};

/// One thread's buffers and queue on a device. Each call takes a batch, and returns when it is done.
class Worker {
public:
    virtual ~Worker() = default;

    /// Memory for the next batch, of the kind that the device reads fastest. Ends the life of the last.
    virtual std::span<std::byte> stage(std::size_t bytes) = 0;

    virtual void measure(std::span<const MeasureTask> tasks) = 0;
    virtual void quantize(std::span<const QuantizeTask> tasks) = 0;
    virtual void dequantize(std::span<const DequantizeTask> tasks) = 0;

    /// How long the kernels of the last call ran, without the copies. Nothing where there are no copies.
    virtual std::optional<double> deviceSeconds() const { return std::nullopt; }
};

/// In bytes a second.
struct TransferSpeeds {
    double hostToDevice = 0;
    double deviceToDevice = 0; ///< Reads and writes together.
};

class Backend {
public:
    virtual ~Backend() = default;

    /// "cpu/avx2"
    virtual std::string name() const = 0;
    /// How many elements to give a worker at once. Results do not depend on it.
    virtual std::int64_t batchElements() const = 0;
    /// For the unpacking that stays on the CPU.
    virtual const HostCodec& hostCodec() const = 0;
    /// Safe to call from any thread.
    virtual std::unique_ptr<Worker> createWorker() const = 0;
    /// How many workers to run. `requested` is 0 where the user has not said.
    virtual int threadsFor(int requested, int cores) const { return requested > 0 ? requested : cores; }
    /// Nothing for a device that works in the host's memory.
    virtual std::optional<TransferSpeeds> measureTransfers() const { return std::nullopt; }
    /// Throws a device Error if the device's results cannot be trusted. See guardedBackend().
    virtual void requireTrusted() const {}
};

} // namespace quantloupe
