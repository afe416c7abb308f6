#include "core/containers/hdf5_driver.h"

#if __has_include(<H5FDdevelop.h>)
#include <H5FDdevelop.h>
#endif

#include <limits>

namespace quantloupe {
namespace {

struct DriverFile : H5FD_t {
    Hdf5Input* input = nullptr;
    haddr_t endOfAddresses = 0;
};

herr_t readForLibrary(H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, std::size_t size, void* buffer)
{
    Hdf5Input& input = *static_cast<DriverFile*>(file)->input;
    if (buffer == &input.located) {
        input.located = {address, static_cast<std::uint32_t>(size)};
        return size == input.located.bytes ? 0 : -1;
    }
    try {
        // The library reads ahead, and expects zeros past the end.
        const std::span out(static_cast<std::byte*>(buffer), size);
        const std::uint64_t start = std::min<std::uint64_t>(address, input.source->size());
        const std::uint64_t present = std::min<std::uint64_t>(size, input.source->size() - start);
        input.source->read(start, out.first(present));
        std::ranges::fill(out.subspan(present), std::byte{});
        return 0;
    } catch (...) {
        input.failure = std::current_exception();
        return -1;
    }
}

H5FD_class_t driverClass()
{
    H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
    driver.version = H5FD_CLASS_VERSION;
    driver.value = H5_VFD_RESERVED;
#endif
    driver.name = "quantloupe";
    driver.maxaddr = std::numeric_limits<std::int64_t>::max();
    driver.fc_degree = H5F_CLOSE_WEAK;
    driver.fapl_size = sizeof(void*);
    driver.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
        return new DriverFile{{}, *static_cast<Hdf5Input* const*>(H5Pget_driver_info(access))};
    };
    driver.close = [](H5FD_t* file) {
        delete static_cast<DriverFile*>(file);
        return 0;
    };
    driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) {
        return static_cast<const DriverFile*>(file)->endOfAddresses;
    };
    driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t address) {
        static_cast<DriverFile*>(file)->endOfAddresses = address;
        return 0;
    };
    driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t {
        return static_cast<const DriverFile*>(file)->input->source->size();
    };
    driver.read = readForLibrary;
    driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, std::size_t, const void*) { return -1; };
    return driver;
}

} // namespace

hid_t openHdf5(Hdf5Input& input)
{
    const H5FD_class_t driver = driverClass();
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    const Hdf5Input* const address = &input;
    const hid_t file = H5Pset_driver(access, H5FDregister(&driver), static_cast<const void*>(&address)) < 0
                           ? H5I_INVALID_HID
                           : H5Fopen("checkpoint", H5F_ACC_RDONLY, access);
    const hid_t errors = H5Eget_current_stack(); // Any call of the library clears them.
    H5Pclose(access);
    H5Eset_current_stack(errors);
    return file;
}

std::optional<Hdf5Chunk> locateHdf5Chunk(Hdf5Input& input, hid_t dataset, const hsize_t* corner)
{
    // HDF5 1.10's H5Dget_chunk_info() walks the whole index for each chunk. This searches it, and the
    // driver, which knows the buffer, notes what it was asked to read.
    input.located = {};
    std::uint32_t skipped = 0;
    if (H5Dread_chunk(dataset, H5P_DEFAULT, corner, &skipped, &input.located) < 0 || input.located.bytes == 0)
        return std::nullopt;
    return Hdf5Chunk{input.located.offset, input.located.bytes, skipped};
}

} // namespace quantloupe
