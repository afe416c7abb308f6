#include "core/containers/hdf5_file.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/hdf5_chunks.h"
#include "core/containers/keras.h"
#include "core/containers/strided_source.h"

#include <cstring>

namespace quantloupe {
namespace {

constexpr std::string_view hdf5Magic = "\x89HDF\r\n\x1A\n";

/// The superblock is first, or follows a user block of 512 bytes times a power of two.
std::optional<std::uint64_t> findSuperblock(const ByteSource& file)
{
    for (std::uint64_t at = 0; at + hdf5Magic.size() <= file.size();
         at = std::max<std::uint64_t>(512, 2 * at)) {
        if (file.readText(at, hdf5Magic.size()) == hdf5Magic)
            return at;
    }
    return std::nullopt;
}

StoredTensor tensorOfArray(const std::shared_ptr<const ByteSource>& file, Hdf5Array array)
{
    StoredTensor tensor{array.name, array.dtype, array.shape, file, array.offset};
    const std::endian order = array.isBigEndian ? std::endian::big : std::endian::little;
    if (array.storage == Hdf5Array::Storage::Compact) {
        tensor.source = memorySource(file->name(), std::move(array.bytes));
    } else if (array.storage == Hdf5Array::Storage::Chunked) {
        tensor.source = chunkedSource(file, std::move(array));
    } else if (tensor.offset > file->size() || tensor.bytes() > file->size() - tensor.offset) {
        throw inputError("Cannot read \"{}\" in {}: its data lies past the end of the file.",
                         excerpt(tensor.name), file->name());
    }
    const Shape strides = rowMajorStrides(tensor.shape);
    return asRowMajor(std::move(tensor), strides, order);
}

} // namespace

void requireWholeHdf5(const ByteSource& file)
{
    const std::optional<std::uint64_t> superblock = findSuperblock(file);
    if (!superblock)
        throw inputError("{} is damaged: it lacks HDF5's signature.", file.name());
    constexpr std::size_t needed = 48;
    if (file.size() - *superblock < needed)
        throw inputError("{} is cut short: it ends inside its header.", file.name());

    const std::string block = file.readText(*superblock, needed);
    const int version = static_cast<unsigned char>(block[8]);
    if (version > 3 || block[version < 2 ? 13 : 9] != sizeof(std::uint64_t))
        return;
    std::uint64_t end = 0;
    std::memcpy(&end, &block[version < 2 ? 40 + (4 * version) : 28], sizeof end);
    if (end > file.size()) {
        throw inputError("{} is cut short, like an unfinished download: its header calls for {} more.",
                         file.name(), countText(end - file.size(), "byte"));
    }
}

bool looksLikeSavedReport(const ByteSource& file)
{
    // The root's attributes come first.
    const std::string start = file.readStart(1024);
    return start.starts_with(hdf5Magic) && contains(start, savedReportMark);
}

bool looksLikeHdf5(std::string_view, const std::shared_ptr<const ByteSource>& file)
{
    return findSuperblock(*file).has_value();
}

ContainerContents readHdf5(const std::shared_ptr<const ByteSource>& file)
{
    if (looksLikeSavedReport(*file)) {
        throw inputError("{} is a saved analysis, and holds no weights; `quantloupe report` shows it.",
                         file->name());
    }
    requireWholeHdf5(*file);
    Hdf5Listing listing = listHdf5(*file);
    ContainerContents contents{{}, std::move(listing.metadata)};
    for (Hdf5Array& array : listing.arrays)
        contents.tensors.push_back(tensorOfArray(file, std::move(array)));
    markKerasKernels(contents.tensors, listing.hasLayerNames, file->name());
    return contents;
}

} // namespace quantloupe
