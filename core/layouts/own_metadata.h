#pragma once

// What quantloupe says in the metadata of the checkpoints that it writes.

namespace quantloupe {

inline constexpr const char* writerKey = "written_by";

/// Which errors `search` minimised. The values are of one length, so a plan's size holds for either.
inline constexpr const char* searchKey = "quantization_search";
inline constexpr const char* ggufSearchKey = "quantloupe.search"; ///< The same, for a GGUF's block types.
inline constexpr const char* standardSearch = "standard";
inline constexpr const char* weightedSearch = "weighted";

} // namespace quantloupe
