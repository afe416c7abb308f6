#pragma once

#include "core/base/shape.h"

#include <quantloupe/dtype.h>

#include <cstddef>
#include <mutex>
#include <span>

namespace quantloupe {

/// Makes an HDF5 file in memory, since the library does not survive a full disk. Headers and chunks have
/// checksums, and equal calls give equal bytes. Holds hdf5Mutex() while it lives.
class Hdf5Writer {
public:
    Hdf5Writer();
    Hdf5Writer(Hdf5Writer&&) = delete;
    ~Hdf5Writer();

    /// Of the root.
    void setAttribute(const char* name, std::string_view text);
    void setAttribute(const char* name, int number);

    /// `dtype` is U8, I32, I64, U64, F32 or F64. Groups on the path are made as needed.
    void addNumbers(const std::string& path, DType dtype, const Shape& shape, const void* values);
    /// Each takes `width` bytes, and is padded with NUL.
    void addTexts(const std::string& path, const Shape& shape, std::size_t width, const char* texts);

    std::vector<std::byte> finish();

private:
    void addDataset(const std::string& path, std::int64_t type, const Shape& shape, const void* values);

    std::scoped_lock<std::mutex> m_lock;
    std::vector<std::byte> m_image;
    std::int64_t m_file = -1;
};

} // namespace quantloupe
