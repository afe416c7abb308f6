#pragma once

// What an analysis means, in words, for the terminal and the window alike.

#include "core/results/result.h"

namespace quantloupe {

/// A tensor stands out when its SQNR is this far below its peers': twice their relative error power.
inline constexpr double standoutGapDb = 3;
/// No format keeps this much by itself; what is lost is the rounding of F32.
inline constexpr double roundingOnlyDb = 100;

/// A tensor that loses clearly more than its peers, or whose values decode to NaN or infinity.
struct Standout {
    std::size_t tensor = 0; ///< An index into Analysis::tensors.
    std::string why;        ///< "its largest value is 84 times its RMS"
};

/// A tensor's part of the estimated KL.
struct HarmShare {
    std::size_t tensor = 0; ///< An index into Analysis::tensors.
    double share = 0;
};

struct SchemeVerdict {
    SchemeResult total;
    /// The tensors that `quantize` would keep are in `total`, and in nothing below.
    std::size_t keptTensors = 0;
    /// The spread of SQNR over the tensors that have one.
    std::optional<double> worstDb;
    std::optional<double> medianDb;
    std::optional<double> bestDb;
    /// Worst first. Empty where the differences between tensors are noise, and so no ranking.
    std::vector<Standout> standouts;
    /// Starts with the scheme. With an estimate of KL, it gives that first, and the tensor with the largest
    /// share.
    std::string sentence;
    std::string sqnrSentence; ///< What SQNR alone says. It names the scheme, and no tensor.
    std::optional<double> estimatedKl;
    /// The few tensors with the largest shares of that estimate, the largest first.
    std::vector<HarmShare> mostHarmful;
    std::size_t unweighedTensors = 0; ///< They would be rounded, and the estimate leaves them out.
};

inline constexpr std::string_view estimatedKlExplained =
    "The estimate of KL is half the weighted error, in nats a token. It counts no rounding of activations; "
    "`quantloupe evaluate` measures the real KL.";

/// Half the weighted error of the tensors that `quantize` would round, in nats a token. Nothing unless the
/// importance weighs the outputs of one of them.
std::optional<double> estimatedKl(const Analysis& analysis, std::size_t scheme);

/// `scheme` is an index into Analysis::schemes. The analysis may be unfinished, or hold no tensors.
SchemeVerdict judgeScheme(const Analysis& analysis, std::size_t scheme);

} // namespace quantloupe
