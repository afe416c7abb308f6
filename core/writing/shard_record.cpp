#include "core/writing/shard_record.h"

#include "core/base/json.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

// A line of JSON, and then the job's own text.

ShardRecord ShardRecord::parse(std::string_view text)
{
    const std::string_view line = text.substr(0, text.find('\n'));
    const Config facts = parseConfig(line, "the record of a shard");
    ShardRecord record{.isFromGpu = configMember(facts, "gpu") == true,
                       .ofJob = std::string(text.substr(std::min(line.size() + 1, text.size())))};
    for (const Config& hole : configMember(facts, "holes")) {
        record.holes.push_back({FindingCode::UnfinishedDownload, Severity::Error,
                                configString(hole, "tensor"), configString(hole, "message")});
    }
    return record;
}

std::string ShardRecord::text() const
{
    Config facts{{"gpu", isFromGpu}};
    for (const Finding& hole : holes)
        facts["holes"].push_back({{"tensor", hole.tensor.value_or("")}, {"message", hole.message}});
    return facts.dump(-1, ' ', false, Config::error_handler_t::replace) + '\n' + ofJob;
}

} // namespace quantloupe
