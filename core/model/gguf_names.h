#pragma once

// What llama.cpp's converter does to the tensors of a model of transformers.

#include "core/model/model_description.h"

namespace quantloupe {

inline constexpr std::string_view ggufTokenEmbeddingName = "token_embd.weight";

/// Whether only llama.cpp names a tensor so.
bool isGgufName(std::string_view name);

/// "layers.3.self_attn.q_proj.weight" for "blk.3.attn_q.weight"; nothing for an unknown name. It lacks the
/// model's prefix, experts stay stacked, and families spell a few words otherwise: compare by tensorKey().
std::optional<std::string> nameBeforeGguf(std::string_view name, const Family& family);

/// The other way round, for a name that ends in ".weight" or ".bias". `layer` is the number in it.
std::optional<std::string> nameInGguf(std::string_view name, std::optional<std::uint32_t> layer,
                                      const Family& family);

bool isGgufTokenEmbedding(std::string_view name);
bool isGgufHead(std::string_view name);
/// Why llama.cpp never quantizes the matrix of this name: "a router". Empty if it does.
std::string_view whyLlamaCppKeeps(std::string_view name);
/// Whether the tensor holds the factors by which RoPE's frequencies are scaled.
bool isGgufRopeFactors(std::string_view name);

/// By the values of `tokenizer.ggml.model` and `tokenizer.ggml.pre`.
bool ggufTokenizerNeedsMerges(std::string_view kind, std::string_view preTokenizer);

/// The number of heads within which the converter interleaved the tensor's rows, or 0 if it did not.
std::int64_t ggufPermutedHeads(std::string_view name, const ModelDescription& model);
/// Whether the rows are in that order without a converter, as in Meta's and Mistral's own checkpoints.
bool isBornInGgufOrder(std::string_view name);

/// Whether the tensor is a norm's weight that the converter stores as 1 + w.
bool ggufAddsOne(std::string_view name, const Family& family);

} // namespace quantloupe
