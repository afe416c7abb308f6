#pragma once

#include "core/containers/container.h"

#include <quantloupe/error.h>

namespace quantloupe {

/// The refusal of a file whose header is sound, but whose data ends early.
class TruncatedFile : public Error {
public:
    TruncatedFile(const Error& refusal, ContainerContents declared, std::uint64_t missingBytes)
        : Error(refusal), m_declared(std::make_shared<const ContainerContents>(std::move(declared))),
          m_missingBytes(missingBytes)
    {
    }

    /// What the header lists. Some of these arrays lie past the end of the file.
    const ContainerContents& declared() const { return *m_declared; }
    std::uint64_t missingBytes() const { return m_missingBytes; }

private:
    std::shared_ptr<const ContainerContents> m_declared; ///< Copying an exception must not throw.
    std::uint64_t m_missingBytes;
};

} // namespace quantloupe
