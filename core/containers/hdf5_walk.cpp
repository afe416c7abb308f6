#include "core/containers/hdf5_walk.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/hdf5_driver.h"
#include "core/formats/dtype_traits.h"

#include <array>
#include <set>
#include <utility>

namespace quantloupe {
namespace {

using Dimensions = std::array<hsize_t, H5S_MAX_RANK>;

/// The innermost of the library's messages about its last call.
std::string libraryComplaint()
{
    std::string text = "no reason given";
    const auto note = [](unsigned depth, const H5E_error2_t* error, void* out) {
        if (depth == 0 && error->desc != nullptr)
            *static_cast<std::string*>(out) = error->desc;
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note, &text);
    return text;
}

/// "" unless the attribute is one string.
std::string textAttribute(hid_t object, const char* name)
{
    if (H5Aexists(object, name) <= 0)
        return {};
    const Hdf5Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
    const Hdf5Handle type(H5Aget_type(attribute));
    const Hdf5Handle space(H5Aget_space(attribute));
    if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1)
        return {};
    if (H5Tis_variable_str(type) <= 0) {
        std::string text(H5Tget_size(type), '\0');
        return H5Aread(attribute, type, text.data()) < 0 ? "" : text.substr(0, text.find('\0'));
    }
    char* allocated = nullptr;
    H5Aread(attribute, type, static_cast<void*>(&allocated));
    std::string text = allocated != nullptr ? allocated : "";
    H5free_memory(allocated);
    return text;
}

/// -1 unless the attribute is one number.
int versionAttribute(hid_t object)
{
    const Hdf5Handle attribute(H5Aopen(object, "format_version", H5P_DEFAULT));
    const bool isOne = H5Sget_simple_extent_npoints(Hdf5Handle(H5Aget_space(attribute))) == 1;
    int version = -1;
    return isOne && H5Aread(attribute, H5T_NATIVE_INT, &version) >= 0 ? version : -1;
}

bool hasFloatFields(hid_t type, std::size_t exponentBits, std::size_t mantissaBits)
{
    std::array<std::size_t, 5> fields{};
    H5Tget_fields(type, fields.data(), &fields[1], &fields[2], &fields[3], &fields[4]);
    const std::size_t sign = exponentBits + mantissaBits;
    return fields == std::array<std::size_t, 5>{sign, mantissaBits, exponentBits, 0, mantissaBits} &&
           H5Tget_size(type) * 8 == sign + 1 && H5Tget_norm(type) == H5T_NORM_IMPLIED &&
           H5Tget_ebias(type) == (std::size_t{1} << (exponentBits - 1)) - 1;
}

std::optional<DType> dtypeOfDataset(hid_t dataset, hid_t type)
{
    const H5T_class_t kind = H5Tget_class(type);
    const std::size_t bits = H5Tget_size(type) * 8;
    // Keras's BF16 is opaque, and says what it is in an attribute.
    if (bits == 16 && kind == H5T_OPAQUE && textAttribute(dataset, "dtype") == "bfloat16")
        return DType::BF16;
    if (kind == H5T_ENUM) {
        const bool isBool = bits == 8 && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0;
        return isBool ? DType::Bool : dtypeOfDataset(dataset, Hdf5Handle(H5Tget_super(type)));
    }
    if (H5Tget_precision(type) != bits || H5Tget_offset(type) != 0 || H5Tget_order(type) == H5T_ORDER_VAX)
        return std::nullopt;
    if (kind == H5T_INTEGER)
        return dtypeFromName(fmt::format("{}{}", H5Tget_sign(type) == H5T_SGN_NONE ? 'U' : 'I', bits));
    struct Fields {
        DType dtype;
        std::size_t exponent, mantissa;
    };
    constexpr std::array<Fields, 4> floats{
        {{DType::F16, 5, 10}, {DType::BF16, 8, 7}, {DType::F32, 8, 23}, {DType::F64, 11, 52}}};
    for (const Fields& fields : floats) {
        if (kind == H5T_FLOAT && hasFloatFields(type, fields.exponent, fields.mantissa))
            return fields.dtype;
    }
    return std::nullopt;
}

class Hdf5Walk {
public:
    Hdf5Walk(const ByteSource& file, const std::function<void()>& step) : m_step(step)
    {
        m_input.source = &file;
    }

    Hdf5Listing run()
    {
        H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
        H5PLset_loading_state(0);
        const hid_t file = checked(openHdf5(m_input));
        if (textAttribute(file, "format") == savedReportMark)
            m_listing.savedFormat = versionAttribute(file);
        // It enters each group once, so a cycle of hard links ends.
        checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, visitLink, this));

        m_listing.hasLayerNames = m_listing.hasLayerNames || hasLayerNames(file);
        for (const char* key : {"keras_version", "backend"}) {
            if (const std::string text = textAttribute(file, key); !text.empty())
                m_listing.metadata[key] = excerpt(text);
        }
        return std::move(m_listing);
    }

private:
    static herr_t visitLink(hid_t root, const char* path, const H5L_info_t* link, void* self)
    {
        auto& walk = *static_cast<Hdf5Walk*>(self);
        try {
            walk.m_path = path;
            walk.addLink(root, link->type);
            walk.m_path.clear();
            return 0;
        } catch (...) {
            walk.m_input.failure = std::current_exception();
            return -1;
        }
    }

    /// Keras numbers the parts of an attribute that is too long.
    static bool hasLayerNames(hid_t group)
    {
        return H5Aexists(group, "layer_names") > 0 || H5Aexists(group, "layer_names0") > 0;
    }

    ReadObstacle pastLimit(const std::string& cause) const { return ReadObstacle(refusal(cause).what()); }

    Error refusal(const std::string& cause) const
    {
        return m_path.empty() ? inputError("Cannot read {}: {}.", m_input.source->name(), cause)
                              : inputError("Cannot read \"{}\" in {}: {}.", excerpt(m_path),
                                           m_input.source->name(), cause);
    }

    template <typename Result>
    Result checked(Result result) const
    {
        if (m_input.failure)
            std::rethrow_exception(m_input.failure);
        if (result >= 0)
            return result;
        throw refusal(fmt::format("it is damaged, or too new for HDF5 {}.{} ({})", H5_VERS_MAJOR,
                                  H5_VERS_MINOR, libraryComplaint()));
    }

    void skip(const char* reason) { m_listing.metadata["skipped " + m_path] = reason; }

    void addLink(hid_t root, H5L_type_t kind)
    {
        m_step();
        if (!m_paths.insert(m_path).second)
            throw refusal("the file is damaged, and has this name twice");
        if (m_paths.size() > maxHdf5Links)
            throw pastLimit(fmt::format("the file is past the limit of {} names", countText(maxHdf5Links)));
        if (m_path.size() > maxHdf5PathBytes)
            throw pastLimit(
                fmt::format("its path is past the limit of {} bytes", countText(maxHdf5PathBytes)));
        if (kind != H5L_TYPE_HARD) {
            skip(kind == H5L_TYPE_SOFT ? "a soft link" : "a link to another file");
            return;
        }
        const Hdf5Handle object(checked(H5Oopen(root, m_path.c_str(), H5P_DEFAULT)));
        if (H5Iget_type(object) == H5I_DATASET)
            addDataset(object);
        else if (m_path == "model_weights")
            m_listing.hasLayerNames = hasLayerNames(object);
    }

    void addDataset(hid_t dataset)
    {
        const Hdf5Handle creation(checked(H5Dget_create_plist(dataset)));
        const H5D_layout_t layout = checked(H5Pget_layout(creation));
        // Before its shape is asked for, which opens a virtual dataset's sources.
        if (layout == H5D_VIRTUAL || H5Pget_external_count(creation) != 0)
            throw refusal("its data is virtual or in other files, which are not opened");

        const Hdf5Handle type(checked(H5Dget_type(dataset)));
        const Hdf5Handle space(checked(H5Dget_space(dataset)));
        const H5T_class_t kind = H5Tget_class(type);
        const bool isNumeric =
            kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_OPAQUE || kind == H5T_ENUM;
        const bool isText = m_listing.savedFormat && kind == H5T_STRING && H5Tis_variable_str(type) == 0 &&
                            (layout == H5D_CHUNKED || H5Sget_simple_extent_npoints(space) == 0);
        if (!(isNumeric || isText) || H5Sget_simple_extent_type(space) == H5S_NULL) {
            skip(kind == H5T_STRING ? "text" : "not an array of real numbers");
            return;
        }
        const std::optional<DType> dtype = isText ? DType::U8 : dtypeOfDataset(dataset, type);
        if (!dtype) {
            throw refusal(kind == H5T_OPAQUE
                              ? "its type is opaque, and the file does not say what it stands for"
                              : "its numbers are of an unusual width or format");
        }

        Hdf5Array array;
        array.name = m_path;
        array.dtype = *dtype;
        array.isBigEndian = H5Tget_order(type) == H5T_ORDER_BE;
        Dimensions sizes{};
        const int rank = checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
        array.shape.assign(sizes.begin(), sizes.begin() + rank);
        const std::optional<std::int64_t> elements = checkedElementCount(array.shape);
        if (!elements)
            throw refusal(fmt::format("its shape {} cannot be", shapeText(array.shape)));
        if (*elements > 0 && layout == H5D_CHUNKED)
            locateChunks(array, dataset, creation, type);
        else if (*elements > 0)
            locateWhole(array, dataset, creation, type);
        if (isText) {
            array.shape.push_back(static_cast<std::int64_t>(H5Tget_size(type)));
            array.chunkShape.push_back(array.shape.back());
            if (!checkedElementCount(array.shape) || !checkedElementCount(array.chunkShape))
                throw refusal("its texts are too long");
        }
        m_listing.arrays.push_back(std::move(array));
    }

    void locateWhole(Hdf5Array& array, hid_t dataset, hid_t creation, hid_t type)
    {
        const std::uint64_t bytes = byteCount(array.dtype, elementCount(array.shape));
        const hsize_t stored = H5Dget_storage_size(dataset);
        if (stored == 0) {
            array.chunkShape = array.shape;
            array.chunks.resize(1);
            countUnwritten(static_cast<std::int64_t>(bytes));
            readFillValue(array, creation, type);
        } else if (stored != bytes) {
            throw refusal(fmt::format("its shape {} calls for {}, but it has {}", shapeText(array.shape),
                                      countText(bytes, "byte"), countText(stored)));
        } else if (H5Pget_layout(creation) == H5D_COMPACT) {
            array.storage = Hdf5Array::Storage::Compact;
            array.bytes.resize(bytes);
            checked(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.bytes.data()));
        } else {
            array.offset = H5Dget_offset(dataset);
        }
    }

    void locateChunks(Hdf5Array& array, hid_t dataset, hid_t creation, hid_t type)
    {
        const int rank = static_cast<int>(array.shape.size());
        Dimensions sizes{};
        const bool ranksAgree = checked(H5Pget_chunk(creation, H5S_MAX_RANK, sizes.data())) == rank;
        array.chunkShape.assign(sizes.begin(), sizes.begin() + rank);
        if (!ranksAgree || rank == 0 || checkedElementCount(array.chunkShape).value_or(0) == 0)
            throw refusal("the shape of its chunks cannot be");
        readFilters(array, creation);
        readFillValue(array, creation, type);

        std::int64_t count = 1;
        for (int axis = 0; axis < rank; ++axis)
            count *= ceilDiv(array.shape[axis], array.chunkShape[axis]);
        m_chunks += count;
        if (m_chunks > maxHdf5Chunks)
            throw pastLimit(fmt::format("the file is past the limit of {} chunks", countText(maxHdf5Chunks)));

        const auto chunkBytes =
            static_cast<std::int64_t>(byteCount(array.dtype, elementCount(array.chunkShape)));
        hsize_t found = 0;
        Dimensions corner{};
        for (std::int64_t index = 0; index < count; ++index) {
            const std::optional<Hdf5Chunk> chunk = locateHdf5Chunk(m_input, dataset, corner.data());
            array.chunks.push_back(chunk.value_or(Hdf5Chunk()));
            if (!chunk)
                countUnwritten(chunkBytes);
            else if (++found % 1024 == 0)
                m_step();
            for (int axis = rank - 1; axis >= 0; --axis) {
                corner[axis] += sizes[axis];
                if (std::cmp_less(corner[axis], array.shape[axis]))
                    break;
                corner[axis] = 0;
            }
        }
        // A search fails alike for a chunk that was never written and for a damaged index.
        hsize_t indexed = 0;
        checked(H5Dget_num_chunks(dataset, Hdf5Handle(H5Dget_space(dataset)), &indexed));
        if (indexed != found)
            throw refusal("the index of its chunks is damaged");
    }

    void readFilters(Hdf5Array& array, hid_t creation) const
    {
        const int count = checked(H5Pget_nfilters(creation));
        for (int index = 0; index < count; ++index) {
            std::array<char, 64> name{};
            const H5Z_filter_t filter = checked(H5Pget_filter2(creation, index, nullptr, nullptr, nullptr,
                                                               name.size(), name.data(), nullptr));
            if (filter < H5Z_FILTER_DEFLATE || filter > H5Z_FILTER_FLETCHER32) {
                throw refusal(
                    fmt::format("it needs the filter \"{}\" (number {}), and only gzip, shuffle and "
                                "Fletcher-32 are read",
                                name.data(), filter));
            }
            array.filters.push_back(static_cast<Hdf5Filter>(filter));
        }
    }

    void readFillValue(Hdf5Array& array, hid_t creation, hid_t type) const
    {
        array.storage = Hdf5Array::Storage::Chunked;
        array.bytes.resize(H5Tget_size(type));
        H5D_fill_value_t status{};
        checked(H5Pfill_value_defined(creation, &status));
        if (status == H5D_FILL_VALUE_USER_DEFINED)
            checked(H5Pget_fill_value(creation, type, array.bytes.data()));
    }

    void countUnwritten(std::int64_t bytes)
    {
        // Small chunks count for more, to bound the time spent looking for them.
        m_unwrittenBytes += std::max<std::int64_t>(bytes, 8192);
        if (m_unwrittenBytes > maxHdf5UnwrittenBytes) {
            throw pastLimit(
                fmt::format("the data that the file declares but does not store is past the limit of {}",
                            bytesText(maxHdf5UnwrittenBytes)));
        }
    }

    const std::function<void()>& m_step;
    Hdf5Input m_input;
    Hdf5Listing m_listing;
    std::string m_path;
    std::set<std::string> m_paths;
    std::int64_t m_chunks = 0;
    std::int64_t m_unwrittenBytes = 0;
};

} // namespace

Hdf5Listing walkHdf5(const ByteSource& file, const std::function<void()>& step)
{
    return Hdf5Walk(file, step).run();
}

} // namespace quantloupe
