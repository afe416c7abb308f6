#pragma once

#include "core/containers/container.h"

namespace quantloupe {

inline constexpr std::string_view ggufFormatName = "gguf";

inline constexpr std::uint64_t maxGgufTensors = maxArrays;
inline constexpr std::uint64_t maxGgufKeys = 1'000'000;

bool looksLikeGguf(std::string_view start, const std::shared_ptr<const ByteSource>& file);

/// Versions 2 and 3, little-endian. It is as strict as ggml about offsets, but allows the longer names and
/// higher ranks of diffusion models. Metadata becomes text, in which long arrays and strings are cut short.
ContainerContents readGguf(const std::shared_ptr<const ByteSource>& file);

/// Where a file stands among those that are opened as one model.
struct GgufPartPlace {
    std::size_t index = 0;
    std::size_t files = 1;
    std::optional<std::size_t> tensorsBefore = 0; ///< In the earlier files, if they all opened.
};

/// Throws Error unless the file's `split.*` keys agree with its place.
void requireGgufPartInPlace(const ByteSource& file, const ContainerContents& part,
                            const GgufPartPlace& place);

} // namespace quantloupe
