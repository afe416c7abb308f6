#include "core/containers/hdf5_writer.h"

#include "core/base/error.h"
#include "core/containers/hdf5_driver.h"

#include <utility>

namespace quantloupe {
namespace {

constexpr std::size_t writtenChunkBytes = std::size_t{1} << 20;

template <typename Result>
Result written(Result result)
{
    if (result < 0)
        throw outputError("The HDF5 library cannot make the file; memory may be short.");
    return result;
}

/// The file's bytes stay in `image` after it is closed.
H5FD_file_image_callbacks_t keptIn(std::vector<std::byte>& image)
{
    H5FD_file_image_callbacks_t callbacks{};
    callbacks.image_realloc = [](void*, std::size_t size, H5FD_file_image_op_t, void* kept) -> void* {
        try {
            auto& bytes = *static_cast<std::vector<std::byte>*>(kept);
            bytes.resize(size);
            return bytes.data();
        } catch (const std::bad_alloc&) {
            return nullptr;
        }
    };
    callbacks.image_free = [](void*, H5FD_file_image_op_t, void*) { return 0; };
    callbacks.udata_copy = [](void* kept) { return kept; };
    callbacks.udata_free = [](void*) { return 0; };
    callbacks.udata = &image;
    return callbacks;
}

hid_t newTextType(std::size_t width)
{
    const hid_t type = written(H5Tcopy(H5T_C_S1));
    written(H5Tset_size(type, width));
    written(H5Tset_strpad(type, H5T_STR_NULLPAD));
    written(H5Tset_cset(type, H5T_CSET_UTF8));
    return type;
}

hid_t nativeTypeOf(DType dtype)
{
    switch (dtype) {
    case DType::I32:
        return H5T_NATIVE_INT32;
    case DType::I64:
        return H5T_NATIVE_INT64;
    case DType::U64:
        return H5T_NATIVE_UINT64;
    case DType::F32:
        return H5T_NATIVE_FLOAT;
    case DType::F64:
        return H5T_NATIVE_DOUBLE;
    default:
        return H5T_NATIVE_UINT8;
    }
}

void writeAttribute(hid_t object, const char* name, hid_t type, const void* value)
{
    const Hdf5Handle space(written(H5Screate(H5S_SCALAR)));
    const Hdf5Handle attribute(written(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT)));
    written(H5Awrite(attribute, type, value));
}

} // namespace

Hdf5Writer::Hdf5Writer() : m_lock(hdf5Mutex())
{
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    const Hdf5Handle access(written(H5Pcreate(H5P_FILE_ACCESS)));
    written(H5Pset_fapl_core(access, writtenChunkBytes, false));
    // The first of the library's formats with a checksum on every header and index.
    written(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));
    H5FD_file_image_callbacks_t callbacks = keptIn(m_image);
    written(H5Pset_file_image_callbacks(access, &callbacks));
    const Hdf5Handle creation(written(H5Pcreate(H5P_FILE_CREATE)));
    written(H5Pset_obj_track_times(creation, false));
    // The library first tries to open a file of this name, which a trailing slash rules out.
    m_file = written(H5Fcreate("in memory/", H5F_ACC_TRUNC, creation, access));
}

Hdf5Writer::~Hdf5Writer()
{
    if (m_file >= 0)
        H5Fclose(m_file);
}

// NOLINTBEGIN(readability-make-member-function-const): they change the file.
void Hdf5Writer::setAttribute(const char* name, std::string_view text)
{
    writeAttribute(m_file, name, Hdf5Handle(newTextType(text.size())), text.data());
}

void Hdf5Writer::setAttribute(const char* name, int number)
{
    writeAttribute(m_file, name, H5T_NATIVE_INT, &number);
}

void Hdf5Writer::addNumbers(const std::string& path, DType dtype, const Shape& shape, const void* values)
{
    addDataset(path, nativeTypeOf(dtype), shape, values);
}

void Hdf5Writer::addTexts(const std::string& path, const Shape& shape, std::size_t width, const char* texts)
{
    addDataset(path, Hdf5Handle(newTextType(width)), shape, texts);
}

void Hdf5Writer::addDataset(const std::string& path, std::int64_t type, const Shape& shape,
                            const void* values)
{
    // The library would make missing groups too, but with the time in them.
    const std::string group = path.substr(0, path.find('/'));
    if (group != path && written(H5Lexists(m_file, group.c_str(), H5P_DEFAULT)) == 0) {
        const Hdf5Handle creation(written(H5Pcreate(H5P_GROUP_CREATE)));
        written(H5Pset_obj_track_times(creation, false));
        H5Gclose(written(H5Gcreate2(m_file, group.c_str(), H5P_DEFAULT, creation, H5P_DEFAULT)));
    }

    const int rank = static_cast<int>(shape.size());
    std::vector<hsize_t> sizes(shape.begin(), shape.end());
    const Hdf5Handle space(written(H5Screate_simple(rank, sizes.data(), nullptr)));
    const Hdf5Handle creation(written(H5Pcreate(H5P_DATASET_CREATE)));
    written(H5Pset_obj_track_times(creation, false));
    const std::int64_t elements = elementCount(shape);
    if (elements > 0) {
        const hsize_t rowBytes = H5Tget_size(type) * (elements / shape.front());
        sizes.front() = std::clamp<hsize_t>(writtenChunkBytes / rowBytes, 1, sizes.front());
        written(H5Pset_chunk(creation, rank, sizes.data()));
        if (H5Tget_class(type) != H5T_STRING)
            written(H5Pset_shuffle(creation));
        written(H5Pset_deflate(creation, 1));
        written(H5Pset_fletcher32(creation));
    }
    const Hdf5Handle dataset(
        written(H5Dcreate2(m_file, path.c_str(), type, space, H5P_DEFAULT, creation, H5P_DEFAULT)));
    if (elements > 0)
        written(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    written(H5Dflush(dataset));
}
// NOLINTEND(readability-make-member-function-const)

std::vector<std::byte> Hdf5Writer::finish()
{
    written(H5Fflush(m_file, H5F_SCOPE_LOCAL));
    const ssize_t size = written(H5Fget_file_image(m_file, nullptr, 0));
    written(H5Fclose(std::exchange(m_file, -1)));
    m_image.resize(size);
    return std::move(m_image);
}

} // namespace quantloupe
