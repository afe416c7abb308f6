#pragma once

#include "core/base/shape.h"
#include "core/formats/block_codec.h"
#include "core/formats/recipe.h"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

/// A way to quantize a matrix: `FORMAT:GRANULARITY[:OPTION...]`, or a preset.
struct Scheme {
    /// A side of a tile that spans any matrix.
    static constexpr std::int64_t whole = maxElements;

    std::string text; ///< As the user typed it.
    Recipe recipe;
    Extent tile{whole, whole};
    int scaleBits = 32;
    bool flattened = false; ///< Tiles run on from the end of one row into the next.
    /// Encodes in place of the recipe, of which only `bits` then counts. A tile is a run within a block.
    const BlockCodec* blocks = nullptr;

    /// Codes, scales and zero points of one matrix, without padding, under fittedToRows().
    std::uint64_t storedBits(Extent matrix) const;
    /// Whether an importance file changes its codes.
    bool usesImportance() const { return recipe.searches || blocks != nullptr; }
};

/// "Q4_K", also for the presets q8_0 and q4_0. Empty for a scheme that is no type of a GGUF.
std::string_view ggufTypeOf(const Scheme& scheme);

/// The scheme itself, unless it is a block codec and rows of this width are no multiple of its block. Then
/// the first of llama.cpp's fallbacks that fits. The last of those is a block codec of the type "F16".
Scheme fittedToRows(const Scheme& scheme, std::int64_t cols);

/// Both throw a usage Error that says what would have been right.
Scheme parseScheme(std::string_view text);
/// Separated by commas. A scheme typed twice counts once.
std::vector<Scheme> parseSchemes(std::string_view list);

inline constexpr std::string_view defaultSchemes = "fp8,int8:channel,int4:group128";

struct Preset {
    std::string_view name;
    std::string_view description;
    std::string_view base; ///< The scheme that gives its codes and tiles.
    ScaleRule rule;
    int scaleBits;
    const BlockCodec* blocks = nullptr; ///< Then it has no base.
};

std::span<const Preset> presets();

/// A word of the scheme grammar, for help texts.
struct SchemeWord {
    std::string_view spelling;
    std::string_view meaning;
};

std::span<const SchemeWord> granularityWords();
std::span<const SchemeWord> optionWords();

} // namespace quantloupe
