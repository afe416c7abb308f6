#pragma once

// The codebooks of GGUF's IQ1, IQ2 and IQ3 types. An entry has a byte for each of its elements, the first
// element lowest. That byte numbers one of the type's three or eight magnitudes.

#include <array>
#include <cstdint>

namespace quantloupe::gguf_blocks {

extern const std::array<std::uint64_t, 2048> iq1Codebook;
extern const std::array<std::uint64_t, 256> iq2XxsCodebook;
extern const std::array<std::uint64_t, 512> iq2XsCodebook;
extern const std::array<std::uint64_t, 1024> iq2SCodebook;
extern const std::array<std::uint32_t, 256> iq3XxsCodebook;
extern const std::array<std::uint32_t, 512> iq3SCodebook;

} // namespace quantloupe::gguf_blocks
