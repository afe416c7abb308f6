#pragma once

#include "core/containers/container.h"

#include <exception>
#include <optional>

namespace quantloupe {

struct FileHeader {
    std::shared_ptr<const ByteSource> file; ///< Null if it did not open.
    std::string_view format;                ///< Empty if it is no container.
    ContainerContents contents;
    std::exception_ptr failure; ///< What opening or reading it threw.
};

/// The headers of a model's files. Remote ones are all read at the start, many at a time, because each waits
/// for the network. A local one is read when it is taken.
class FileHeaders {
public:
    /// The paths must outlive it.
    explicit FileHeaders(std::span<const fs::path> files);

    FileHeader take(std::size_t index);

private:
    void readAllAtOnce();

    std::span<const fs::path> m_files;
    std::vector<std::optional<FileHeader>> m_headers;
};

} // namespace quantloupe
