#pragma once

#include "core/base/byte_source.h"

#include <functional>

namespace quantloupe {

/// A folder that only this user may enter. It is removed, with all in it, when this object ends.
class TemporaryFolder {
public:
    /// Throws an output Error.
    TemporaryFolder();
    ~TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    const fs::path& path() const { return m_path; }

private:
    fs::path m_path;
};

using PieceTaker = std::function<void(std::uint64_t offset, std::span<const std::byte> piece)>;
/// Hands over all the bytes in order, in little memory.
void readInPieces(const ByteSource& source, const PieceTaker& take);

/// Copies the bytes to a file that has no path, and so cannot outlive the process. Messages call it `name`.
std::shared_ptr<const ByteSource> temporaryCopyOf(const ByteSource& source, std::string name);

} // namespace quantloupe
