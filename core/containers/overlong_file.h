#pragma once

#include "core/containers/container.h"

#include <quantloupe/error.h>

namespace quantloupe {

/// The refusal of a file that has all its arrays, and more bytes after them.
class OverlongFile : public Error {
public:
    OverlongFile(const Error& refusal, ContainerContents contents, std::uint64_t extraBytes)
        : Error(refusal), m_contents(std::make_shared<const ContainerContents>(std::move(contents))),
          m_extraBytes(extraBytes)
    {
    }

    const ContainerContents& contents() const { return *m_contents; }
    std::uint64_t extraBytes() const { return m_extraBytes; }

private:
    std::shared_ptr<const ContainerContents> m_contents; ///< Copying an exception must not throw.
    std::uint64_t m_extraBytes;
};

} // namespace quantloupe
