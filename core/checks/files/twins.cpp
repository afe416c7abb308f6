#include "core/checks/files/twins.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/layouts/assembly.h"
#include "core/scheduling/scheduler.h"

#include <set>

namespace quantloupe {
namespace {

constexpr std::uint64_t twinChunkBytes = 1 << 20;

std::string typeAndShape(const StoredTensor& array)
{
    return fmt::format("{} {}", array.blocks != nullptr ? array.blocks->name : dtypeName(array.dtype),
                       shapeText(array.shape));
}

/// A scale goes by the name of its weight.
std::string logicalNameOf(const Checkpoint& checkpoint, const StoredTensor& array)
{
    const std::string weight = modulePrefix(array.name) + "weight";
    return checkpoint.find(array.name) == nullptr && checkpoint.find(weight) != nullptr ? weight : array.name;
}

Finding twinFinding(const Checkpoint& checkpoint, const TwinArrays& twins, std::string_view difference)
{
    const auto fileOf = [](const StoredTensor& array) {
        return fs::path(array.source->name()).filename().string();
    };
    return {FindingCode::ShardsDisagree, Severity::Error, logicalNameOf(checkpoint, twins.used),
            fmt::format("{} is in both {} and {}, {}.", twins.used.name, fileOf(twins.used),
                        fileOf(twins.unused), difference)};
}

std::optional<std::uint64_t> firstDifferingByte(const TwinArrays& twins, const Scheduler& scheduler)
{
    std::vector<std::byte> used;
    std::vector<std::byte> unused;
    for (std::uint64_t at = 0; at < twins.used.bytes(); at += twinChunkBytes) {
        scheduler.throwIfStopped();
        used.resize(std::min(twinChunkBytes, twins.used.bytes() - at));
        unused.resize(used.size());
        twins.used.read(at, used);
        twins.unused.read(at, unused);
        if (used != unused)
            return at + (std::ranges::mismatch(used, unused).in1 - used.begin());
    }
    return std::nullopt;
}

} // namespace

void compareTwinHeaders(const Checkpoint& checkpoint, std::vector<Finding>& findings)
{
    for (const TwinArrays& twins : checkpoint.twins) {
        const std::string used = typeAndShape(twins.used);
        const std::string unused = typeAndShape(twins.unused);
        if (used == unused)
            continue;
        Finding& finding = findings.emplace_back(
            twinFinding(checkpoint, twins, fmt::format("as {} and as {}", used, unused)));
        finding.expected = used;
        finding.found = unused;
    }
}

void compareTwinBytes(const Checkpoint& checkpoint, const TensorFilter& filter, const Execution& execution,
                      std::vector<Finding>& findings)
{
    std::vector<const TwinArrays*> alike;
    std::vector<std::int64_t> sizes;
    std::uint64_t total = 0;
    for (const TwinArrays& twins : checkpoint.twins) {
        if (typeAndShape(twins.used) == typeAndShape(twins.unused) &&
            filter.accepts(logicalNameOf(checkpoint, twins.used))) {
            alike.push_back(&twins);
            total += sizes.emplace_back(twins.used.bytes());
        }
    }
    if (alike.empty())
        return;

    std::vector<std::optional<Finding>> outcomes(alike.size());
    Scheduler scheduler(execution, total);
    scheduler.run(sizes, [&](std::size_t begin, std::size_t end, ThreadState&) {
        for (std::size_t index = begin; index < end; ++index) {
            try {
                if (const auto byte = firstDifferingByte(*alike[index], scheduler)) {
                    outcomes[index] = twinFinding(checkpoint, *alike[index],
                                                  "and the copies first differ at byte " + countText(*byte));
                }
            } catch (const ReadObstacle&) {
                throw;
            } catch (const Error& error) {
                outcomes[index] = {FindingCode::DamagedFile, Severity::Error, std::nullopt, error.what()};
            }
        }
    });
    std::set<std::optional<std::string>> named;
    for (std::optional<Finding>& outcome : outcomes) {
        if (outcome && named.insert(outcome->tensor).second)
            findings.push_back(std::move(*outcome));
    }
}

} // namespace quantloupe
