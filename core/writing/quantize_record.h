#pragma once

// What a shard's weights lost, as text, so that a job that resumes can report the shards that it passes by.

#include "core/writing/quantize_shard.h"

namespace quantloupe {

std::string lossRecord(std::span<const WeightLoss> losses);
/// Gives back the very numbers. Throws an input Error for other text.
std::vector<WeightLoss> parseLossRecord(std::string_view record);

} // namespace quantloupe
