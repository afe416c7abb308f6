#pragma once

// What llama.cpp's converter does to a model of transformers. `architecture` is `general.architecture`.

#include "core/base/json.h"
#include "core/containers/container.h"

#include <optional>

namespace quantloupe {

/// Empty unless the metadata is a GGUF's.
std::string ggufArchitecture(const Metadata& metadata);

/// The architecture and the counts of heads that the converter would write for a config.
Metadata ggufMetadataFor(const Config& config);

/// Whether only llama.cpp names a tensor so.
bool isGgufName(std::string_view name);

/// "layers.3.self_attn.q_proj.weight" for "blk.3.attn_q.weight"; nothing for an unknown name. It lacks the
/// model's prefix, experts stay stacked, and families spell a few words otherwise: compare by tensorKey().
std::optional<std::string> nameBeforeGguf(std::string_view name, std::string_view architecture);

/// The number of heads within which the tensor's rows were interleaved, or 0 if they were not.
std::int64_t ggufPermutedHeads(std::string_view name, const Metadata& metadata);

/// Whether the tensor is a norm's weight that is stored as 1 + w.
bool ggufAddsOne(std::string_view name, std::string_view architecture);

} // namespace quantloupe
