#include "ui/session/same_checkpoint.h"

#include "core/base/sha256.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// A file that is not on this machine keeps its name, and so does one that has gone.
std::string lastingNameOf(const fs::path& file)
{
    std::error_code absent;
    const fs::path resolved = fs::canonical(file, absent);
    return (absent ? file : resolved).string();
}

} // namespace

bool isSameCheckpoint(const Checkpoint& left, const Checkpoint& right)
{
    if (left.files.empty())
        return right.files.empty() && left.title == right.title;
    return std::ranges::equal(left.files, right.files, {}, lastingNameOf, lastingNameOf);
}

std::string fingerprintOf(const Checkpoint& checkpoint)
{
    std::string facts =
        fmt::format("{} {}", checkpoint.fileBytes,
                    checkpoint.config->dump(-1, ' ', false, Config::error_handler_t::replace));
    if (checkpoint.files.empty())
        facts += checkpoint.title;
    for (const fs::path& file : checkpoint.files) {
        std::error_code absent;
        facts += fmt::format("\n{} {}", lastingNameOf(file),
                             fs::last_write_time(file, absent).time_since_epoch().count());
    }
    return sha256Of(*memoryView("the fingerprint", std::as_bytes(std::span(facts))));
}

} // namespace quantloupe
