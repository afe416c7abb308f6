#pragma once

#include "core/base/byte_source.h"

#include <string_view>

namespace quantloupe {

/// Room for 2 million members.
inline constexpr std::uint64_t maxZipDirectoryBytes = std::uint64_t{384} << 20;
/// Of all the compressed members of an archive together.
inline constexpr std::uint64_t maxInflatedBytes = std::uint64_t{256} << 30;

/// Whether a file's first bytes are those of a zip archive.
bool looksLikeZip(std::string_view start);

class ZipArchive {
public:
    /// Reads the directory only. Throws Error if the archive is damaged or cut short.
    explicit ZipArchive(std::shared_ptr<const ByteSource> file);

    /// The paths of its files, sorted.
    const std::vector<std::string>& members() const;
    bool contains(std::string_view member) const;

    /// A member's name is stored twice, and no checksum covers it. Throws Error if the copies differ, since
    /// a reader would then pass over the member, or give it a wrong name.
    void requireIntactNames() const;

    /// The source has the archive's name, and may outlive this object. A stored member is read in place.
    /// A deflated one is inflated as far as it is read: into memory, or else into a temporary file.
    std::shared_ptr<const ByteSource> open(std::string_view member) const;

private:
    struct State;
    class Inflated;

    std::shared_ptr<State> m_state;
};

} // namespace quantloupe
