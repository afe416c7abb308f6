#pragma once

#include "core/base/byte_source.h"

#include <map>
#include <set>

namespace quantloupe {

/// What a tokenizer.json means, whichever version of the library wrote it.
struct TokenizerOutline {
    std::map<std::uint64_t, std::string> tokens; ///< By id, added ones too.
    std::set<std::uint64_t> specialIds;
    std::size_t mergesHash = 0;
    std::string steps;   ///< The types and patterns of its normalizer and pre-tokenizer.
    std::string framing; ///< The special tokens that it puts around one text.
    std::string truncation;
};

/// Reads as a stream, since a tree of a large vocabulary takes hundreds of megabytes. Throws Error.
TokenizerOutline outlineTokenizer(const ByteSource& file);

} // namespace quantloupe
