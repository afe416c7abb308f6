#pragma once

// A plan's errors hold only if its scales are searched with the importance file that it was made with.

#include "core/importance/importance.h"
#include "core/results/plan.h"

namespace quantloupe {

/// Records the way from the folder of `planFile` to the importance file, if that lies in or below the folder.
/// Any other way would name the user's folders, so the plan keeps the file's name alone.
void locateImportanceFrom(const fs::path& planFile, const Importance& importance, Plan& plan);

/// The importance with which to quantize by a plan: `given`, or else the plan's own file, which is looked for
/// beside `planFile`, in the current folder and in the checkpoint's. Null if none is given or needed.
/// Throws a usage Error if the plan needs a file that is neither given nor found, or if `given` is another.
std::shared_ptr<const Importance> importanceForPlan(const Plan& plan, const Checkpoint& checkpoint,
                                                    std::shared_ptr<const Importance> given,
                                                    const fs::path& planFile = {});

} // namespace quantloupe
