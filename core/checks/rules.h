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
HeaderRule checkQuantizedList;
HeaderRule checkHead;
HeaderRule checkDeclaredCounts;
HeaderRule checkEmptyTensors;
HeaderRule checkExpectedTensors;
HeaderRule checkIncompleteBlocks; ///< Skips the tensors that earlier findings name.
HeaderRule checkRepeatedSegments;
HeaderRule checkWrappedNames;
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
ValueRule findZeroNorms;
ValueRule findAbsurdValues;

/// In the order in which they run.
inline constexpr std::array headerRules{&checkGptqVersion,        &checkActivationScalesPresent,
                                        &checkCacheScalesPresent, &checkActivationScaleValues,
                                        &checkStorageIsDeclared,  &checkIgnoreList,
                                        &checkQuantizedList,      &checkHead,
                                        &checkDeclaredCounts,     &checkEmptyTensors,
                                        &checkExpectedTensors,    &checkIncompleteBlocks,
                                        &checkRepeatedSegments,   &checkWrappedNames,
                                        &checkFusedSets};
inline constexpr std::array valueRules{&findFailedReads,      &findNanCodes,        &findNonfiniteScales,
                                       &findNonfiniteWeights, &findZeroScales,      &findNegativeScales,
                                       &findReciprocalScales, &findUnscaledUpcasts, &findRoundedScales,
                                       &findZeroWeights,      &findZeroNorms,       &findAbsurdValues};

} // namespace quantloupe
