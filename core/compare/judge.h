#pragma once

// From a tensor's sums to what explains them.

#include "core/compare/evidence.h"
#include "core/results/finding.h"

namespace quantloupe {

/// All that the readings of one pair have shown.
struct PairSurvey {
    ValueStats values;
    ErrorStats errors;
    std::optional<Rect> firstNonfinite;
    std::optional<Rect> firstUnequal;
    /// A plainly fine panel adds its formula's noise, and has no suspects.
    PanelReview review;
    Rect lastSuspect;
    std::vector<std::int64_t> suspectMatrices; ///< Those that have any, rising.

    /// In the order of the panels.
    void add(const PanelMeasure& measure, const PanelReview& simulated);
    std::optional<double> expectedSqnrDb(const MeasuredPair& pair) const;
};

struct Judgement {
    FindingCode cause = FindingCode::None;
    std::optional<Finding> finding; ///< Unless it is identical or noise.
    bool isRescaled = false;        ///< It is the original with a gain for each row and column.
};

Judgement judgePair(const Examiner& examiner, const PairSurvey& survey, const Intent& intent);
/// For a pair without haveSameMatrices().
Judgement judgeShapes(const Examiner& examiner, const Intent& intent);
std::optional<Finding> nonfiniteDecodedFinding(const TensorInfo& original, const PairSurvey& survey);
Judgement movedOnPurpose(const std::string& tensor, std::string_view how);

} // namespace quantloupe
