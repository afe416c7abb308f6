#pragma once

// The files of `--text` and `--token-ids`. Each function throws an input Error.

#include "core/tokens/token_windows.h"

namespace quantloupe {

/// Of all text files together.
inline constexpr std::uint64_t maxTextBytes = std::uint64_t{32} << 20;
inline constexpr std::int64_t maxTokenIds = 16'000'000;

/// Each as UTF-8, without a byte order mark, and with LF for CRLF and CR.
std::vector<std::string> readTextFiles(std::span<const fs::path> paths);
/// The windows have no tokenizer.
TokenWindows readTokenIds(const fs::path& path, TokenLimits limits);

} // namespace quantloupe
