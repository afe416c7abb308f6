#include "core/planning/plan_importance.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/formats/scheme.h"

#include <set>

namespace quantloupe {
namespace {

/// Importance changes what is written only by steering a search, which every block codec makes.
bool planSearchesScales(const Plan& plan)
{
    std::set<std::string_view> seen{keepScheme};
    return std::ranges::any_of(plan.tensors, [&](const PlannedTensor& tensor) {
        return seen.insert(tensor.scheme).second && parseScheme(tensor.scheme).usesImportance();
    });
}

std::shared_ptr<const Importance> findPlannedImportance(const Plan& plan, const Checkpoint& checkpoint,
                                                        const fs::path& planFile)
{
    const fs::path file = plan.importanceFile;
    if (file.empty()) {
        throw usageError(
            "The plan was made with --calibrate but without -o, so its importance was not saved. "
            "Give --calibrate with the same text, or plan again with -o.");
    }
    std::string changed;
    for (const fs::path& path : {planFile.parent_path() / file, file, checkpoint.folder / file.filename()}) {
        if (entryKindOf(path) != EntryKind::File)
            continue;
        if (sha256Of(*openFile(path)) == plan.importanceSha256)
            return Importance::open(path, checkpoint);
        changed = path.string();
    }
    if (!changed.empty()) {
        throw usageError("The plan was made with an importance file, and {} has other content now. Give the "
                         "plan's file with --importance, or plan again.",
                         changed);
    }
    throw usageError(
        "The plan was made with the importance file {}, which is not beside the plan or in the "
        "current folder. Give it with --importance: without it the copy would be worse than planned.",
        excerpt(plan.importanceFile));
}

} // namespace

void locateImportanceFrom(const fs::path& planFile, const Importance& importance, Plan& plan)
{
    const auto whole = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
    const fs::path way = whole(importance.path()).lexically_relative(whole(planFile).parent_path());
    if (!plan.importanceSha256.empty() && !way.empty() && *way.begin() != "..")
        plan.importanceFile = way.generic_string();
}

std::shared_ptr<const Importance> importanceForPlan(const Plan& plan, const Checkpoint& checkpoint,
                                                    std::shared_ptr<const Importance> given,
                                                    const fs::path& planFile)
{
    const bool isRecorded = !plan.importanceSha256.empty();
    if (!plan.usedImportance() || !planSearchesScales(plan))
        return given;
    if (!given && isRecorded)
        return findPlannedImportance(plan, checkpoint, planFile);
    if (!given) {
        throw usageError("The plan was made with an importance file, and does not say which. Give it with "
                         "--importance: without it the copy would be worse than planned.");
    }
    if (isRecorded && given->sha256() != plan.importanceSha256 && given->path().empty()) {
        throw usageError(
            "The plan was made with other importance than --calibrate has found. Leave that option "
            "out to use the plan's own file, or give the text that the plan was made with.");
    }
    if (isRecorded && given->sha256() != plan.importanceSha256) {
        throw usageError(
            "The plan was made with the importance file {}, and {} has other content. Plan again "
            "with this file, or delete \"importance\" from the plan to use it all the same.",
            plan.importanceFile.empty() ? "of a calibration" : excerpt(plan.importanceFile),
            given->path().string());
    }
    return given;
}

} // namespace quantloupe
