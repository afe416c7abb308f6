#pragma once

// Lets the HDF5 library read a ByteSource, such as a member of an archive.

#include "core/containers/hdf5_listing.h"

#include <hdf5.h>

#include <exception>
#include <optional>

namespace quantloupe {

class Hdf5Handle {
public:
    explicit Hdf5Handle(hid_t id) : m_id(id) {}
    Hdf5Handle(Hdf5Handle&&) = delete;
    ~Hdf5Handle() { H5Idec_ref(m_id); }

    operator hid_t() const { return m_id; }

private:
    hid_t m_id;
};

struct Hdf5Input {
    const ByteSource* source = nullptr;
    std::exception_ptr failure; ///< What the source threw, which cannot pass through C.
    Hdf5Chunk located;          ///< locateHdf5Chunk()'s own.
};

/// The file's identifier, or a negative one. `input` must outlive the file.
hid_t openHdf5(Hdf5Input& input);

/// Where the chunk that starts at element `corner` is, without reading it.
std::optional<Hdf5Chunk> locateHdf5Chunk(Hdf5Input& input, hid_t dataset, const hsize_t* corner);

} // namespace quantloupe
