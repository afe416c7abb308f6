#pragma once

#include "core/opening/checkpoint.h"
#include <array>

namespace quantloupe {

struct ComponentView;
struct TensorScan;

/// Called for each component. Reads no more than headers, configs and arrays of a few elements.
using HeaderRule = void(const ComponentView& view, std::vector<Finding>& findings);
/// Judges what the one reading of all values has gathered.
using ValueRule = void(const Checkpoint& checkpoint, std::span<const TensorScan> scans,
                       std::vector<Finding>& findings);

// Each has a file of its own, in structure/ or values/.
HeaderRule checkGptqVersion;
HeaderRule checkActivationScalesPresent;
HeaderRule checkCacheScalesPresent;
HeaderRule checkActivationScaleValues;
HeaderRule checkStorageIsDeclared;
HeaderRule checkIgnoreList;
HeaderRule checkHead;
HeaderRule checkDeclaredCounts;
HeaderRule checkRepeatedSegments;
HeaderRule checkFusedSets;

ValueRule findFailedReads;
ValueRule findNanCodes;
ValueRule findNonfiniteScales;
ValueRule findNonfiniteWeights;
ValueRule findZeroScales;
ValueRule findNegativeScales;
ValueRule findReciprocalScales;
ValueRule findUnscaledUpcasts;
ValueRule findRoundedScales;
ValueRule findZeroWeights;

/// In the order in which they run.
inline constexpr std::array headerRules{&checkGptqVersion,
                                        &checkActivationScalesPresent,
                                        &checkCacheScalesPresent,
                                        &checkActivationScaleValues,
                                        &checkStorageIsDeclared,
                                        &checkIgnoreList,
                                        &checkHead,
                                        &checkDeclaredCounts,
                                        &checkRepeatedSegments,
                                        &checkFusedSets};
inline constexpr std::array valueRules{&findFailedReads,      &findNanCodes,        &findNonfiniteScales,
                                       &findNonfiniteWeights, &findZeroScales,      &findNegativeScales,
                                       &findReciprocalScales, &findUnscaledUpcasts, &findRoundedScales,
                                       &findZeroWeights};

} // namespace quantloupe
