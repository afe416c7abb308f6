#include "app/cli/part_option.h"

#include "core/analysis/parts.h"
#include "core/base/error.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/platform/environment.h"

#include <array>
#include <optional>

namespace quantloupe::cli {
namespace {

struct Launcher {
    const char* rank;
    const char* size;
    const char* localRank;
};

/// The innermost first: mpirun starts its daemons with srun, and their variables reach the ranks.
constexpr std::array launchers{
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    Launcher{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
    // All that many wrappers pass into a container.
    Launcher{"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
};

std::optional<std::int64_t> wholeNumber(std::string_view text)
{
    return parseInteger<std::uint32_t>(trimmed(text));
}

std::optional<Part> validPart(std::int64_t index, std::int64_t count)
{
    if (index < 0 || index >= count || count > maxParts)
        return std::nullopt;
    return Part{static_cast<int>(index), static_cast<int>(count)};
}

std::optional<std::int64_t> numberInVariable(const char* name)
{
    const std::string value = environmentVariable(name).value_or("");
    if (value.empty())
        return std::nullopt;
    if (const auto number = wholeNumber(value))
        return number;
    throw usageError("--part auto needs a whole number in {}, which is \"{}\".", name, excerpt(value));
}

/// Outside srun, a job's script has a rank and a number of tasks too, but runs once.
bool isSlurmScript(const Launcher& launcher)
{
    if (std::string_view(launcher.size) != "SLURM_NTASKS")
        return false;
    const auto has = [](const char* name) { return environmentVariable(name).has_value(); };
    return (has("SLURM_JOB_ID") || has("SLURM_ARRAY_TASK_ID")) && !has("SLURM_STEP_ID");
}

std::optional<Part> launchedPart()
{
    for (const Launcher& launcher : launchers) {
        if (isSlurmScript(launcher))
            continue;
        const auto rank = numberInVariable(launcher.rank);
        const auto size = numberInVariable(launcher.size);
        if (!rank || !size)
            continue;
        if (const auto part = validPart(*rank, *size))
            return part;
        throw usageError("--part auto cannot take {}={} with {}={}.", launcher.rank, *rank, launcher.size,
                         *size);
    }
    return std::nullopt;
}

std::optional<Part> arrayPart()
{
    const auto id = numberInVariable("SLURM_ARRAY_TASK_ID");
    if (!id)
        return std::nullopt;
    const std::int64_t count = numberInVariable("SLURM_ARRAY_TASK_COUNT").value_or(0);
    const std::int64_t first = numberInVariable("SLURM_ARRAY_TASK_MIN").value_or(0);
    const std::int64_t last = numberInVariable("SLURM_ARRAY_TASK_MAX").value_or(first + count - 1);
    const std::int64_t step = numberInVariable("SLURM_ARRAY_TASK_STEP").value_or(1);
    const bool isEven =
        step > 0 && count <= maxParts && (*id - first) % step == 0 && (count - 1) * step == last - first;
    if (const auto part = isEven ? validPart((*id - first) / step, count) : std::nullopt)
        return part;
    throw usageError("--part auto needs a job array that is one range, such as --array=1-8; for a list of "
                     "indices, give --part I/N.");
}

Part automaticPart()
{
    const std::optional<Part> array = arrayPart();
    const std::optional<Part> launched = launchedPart();
    if (!array && !launched) {
        throw usageError("--part auto finds no Slurm job array, srun or mpirun in the environment; start it "
                         "with one of them, or give --part I/N.");
    }
    // Each job of an array may start several tasks.
    const Part outer = array.value_or(Part{});
    const Part inner = launched.value_or(Part{});
    if (const auto part = validPart((std::int64_t{outer.index} * inner.count) + inner.index,
                                    std::int64_t{outer.count} * inner.count))
        return *part;
    throw usageError("--part auto finds more than {}.", countText(maxParts, "part"));
}

} // namespace

bool isAutomaticPart(std::string_view typed)
{
    return lowercase(trimmed(typed)) == "auto";
}

Part parsePart(std::string_view typed)
{
    if (isAutomaticPart(typed))
        return automaticPart();
    if (const std::vector<std::string_view> fields = split(typed, '/'); fields.size() == 2) {
        if (const auto part =
                validPart(wholeNumber(fields[0]).value_or(-1), wholeNumber(fields[1]).value_or(0)))
            return *part;
    }
    throw usageError("--part takes auto, or I/N with I from 0 to N - 1 and N up to {}, not \"{}\".",
                     countText(maxParts), typed);
}

int localRank(Part part)
{
    // Any GPU gives the same results, so a variable that makes no sense is no error here.
    const auto number = [](const char* name) {
        return parseInteger<int>(environmentVariable(name).value_or("")).value_or(-1);
    };
    for (const Launcher& launcher : launchers) {
        if (!isSlurmScript(launcher) && number(launcher.size) > 1 && number(launcher.localRank) >= 0)
            return number(launcher.localRank);
    }
    return part.index;
}

std::string partLabel(Part part)
{
    return fmt::format("part {}/{}", part.index, part.count);
}

} // namespace quantloupe::cli
