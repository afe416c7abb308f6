#pragma once

// The parts of a suspect tensor on which explanations are tried.

#include "core/compare/sample.h"

#include <functional>

namespace quantloupe {

/// What a copy's quantizer does to weights on purpose, besides rounding them.
struct Intent {
    bool compensates = false; ///< Moves weights to make up for the rounding of others: GPTQ.
    bool rescales = false;    ///< Moves gain from channels to the layer before: AWQ, SmoothQuant.
    bool rotates = false;
    bool usesImatrix = false; ///< llama.cpp's. It moves only a few cells, so it is no part of movesWeights().

    bool movesWeights() const { return compensates || rescales || rotates; }
};

/// Sums over the judged cells, once something has been undone.
struct ErrorSums {
    double signal = 0;
    double noise = 0;
    double reference = 0;
};

/// A factor for each row and each column of a sample.
struct ChannelGains {
    std::vector<float> rows;
    std::vector<float> cols;

    explicit ChannelGains(Extent extent) : rows(extent.rows, 1), cols(extent.cols, 1) {}

    /// Each makes applied(original) as near to `copy` as it can, by least squares.
    void fitRows(std::span<const float> original, std::span<const float> copy);
    void fitColumns(std::span<const float> original, std::span<const float> copy);
    void fitBoth(std::span<const float> original, std::span<const float> copy);

    std::vector<float> applied(std::span<const float> original) const;
};

class Evidence {
public:
    /// Gives a sample's copy as it would be without the fault.
    using Undo = std::function<std::vector<float>(const Sample&)>;

    /// Loads a small part around each anchor. Where few of a part's cells are suspect, only those are judged.
    Evidence(const Examiner& examiner, const Intent& intent, std::span<const Rect> anchors, bool areSuspect);

    const Examiner& examiner() const { return m_examiner; }
    const Intent& intent() const { return m_intent; }
    std::span<const Sample> samples() const { return m_samples; }
    const ErrorSums& asStored() const { return m_asStored; }
    bool judgesAllCells() const { return m_judgesAllCells; }
    /// Of the judged cells.
    const ErrorStats& errors() const { return m_errors; }

    ErrorSums tryUndoing(const Undo& undo) const;
    /// Against the original with the gains for rows and columns that suit the result best.
    ErrorSums tryRescaled(const Undo& undo) const;

    /// Whether the noise is back within 3 dB of the reference; where `isLenient`, within 7.8 dB.
    bool isExpected(const ErrorSums& tried, bool isLenient) const;
    /// The sums after `undo`, if it brings back the expected SQNR and clearly beats doing nothing.
    std::optional<ErrorSums> proves(const Undo& undo) const;
    /// The same, allowing for what the quantizer does on purpose.
    std::optional<ErrorSums> provesDespiteIntent(const Undo& undo) const;

private:
    const Examiner& m_examiner;
    Intent m_intent;
    std::vector<Sample> m_samples; ///< `isSuspect` marks the judged cells.
    bool m_judgesAllCells = true;
    ErrorStats m_errors;
    ErrorSums m_asStored;
};

inline std::vector<float> leftAsStored(const Sample& sample)
{
    return sample.copy;
}

/// Whether `tried` leaves under 60% of the noise. Fitting a gain to 16 values takes only 6% by chance.
bool clearlyBeats(const ErrorSums& tried, const ErrorSums& before);

} // namespace quantloupe
