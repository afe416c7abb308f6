#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quantloupe::test {

inline std::string littleEndian(std::uint64_t value, std::size_t bytes)
{
    return {reinterpret_cast<const char*>(&value), bytes};
}

struct ZipEntry {
    std::string name;
    std::string bytes;
    bool isDeflated = false;
    /// Added to the size that the directory states.
    std::int64_t sizeError = 0;
};

inline std::uint32_t zipChecksum(const std::string& bytes)
{
    std::vector<std::uint32_t> table(256);
    for (std::uint32_t i = 0; i < table.size(); ++i) {
        table[i] = i;
        for (int bit = 0; bit < 8; ++bit)
            table[i] = (table[i] >> 1) ^ ((table[i] & 1) * 0xEDB88320);
    }
    std::uint32_t crc = UINT32_MAX;
    for (const unsigned char byte : bytes)
        crc = (crc >> 8) ^ table[(crc ^ byte) & 0xFF];
    return ~crc;
}

/// In deflate's uncompressed blocks.
inline std::string deflateBlocks(const std::string& bytes)
{
    std::string stream;
    for (std::size_t at = 0; at < bytes.size(); at += UINT16_MAX) {
        const std::string block = bytes.substr(at, UINT16_MAX);
        stream += '\0' + littleEndian(block.size(), 2) + littleEndian(~block.size(), 2) + block;
    }
    return stream + '\1' + littleEndian(0xFFFF0000, 4);
}

/// As torch.save writes large files: padded local headers without sizes, and sizes in zip64 fields.
inline std::string zipOf(const std::vector<ZipEntry>& entries)
{
    const auto zeros = [](std::size_t count) { return std::string(count, '\0'); };
    std::string file;
    std::string directory;
    for (const ZipEntry& entry : entries) {
        const std::string data = entry.isDeflated ? deflateBlocks(entry.bytes) : entry.bytes;
        const std::string common =
            littleEndian(45, 2) + littleEndian(8, 2) + littleEndian(entry.isDeflated ? 8 : 0, 2) + zeros(4);
        const std::string name = littleEndian(entry.name.size(), 2);
        const std::uint64_t size = entry.bytes.size() + entry.sizeError;
        directory += "PK\1\2" + zeros(2) + common + littleEndian(zipChecksum(entry.bytes), 4) +
                     std::string(8, '\xFF') + name + littleEndian(28, 2) + zeros(10) +
                     std::string(4, '\xFF') + entry.name + littleEndian(1, 2) + littleEndian(24, 2) +
                     littleEndian(size, 8) + littleEndian(entry.isDeflated ? data.size() : size, 8) +
                     littleEndian(file.size(), 8);
        file += "PK\3\4" + common + zeros(12) + name + littleEndian(7, 2) + entry.name + "FB" +
                littleEndian(3, 2) + "ZZZ" + data;
    }
    const std::string count = littleEndian(entries.size(), 2);
    return file + directory + "PK\5\6" + zeros(4) + count + count + littleEndian(directory.size(), 4) +
           littleEndian(file.size(), 4) + zeros(2);
}

} // namespace quantloupe::test
