#pragma once

// The header of a GGUF that is to be written.

#include "core/containers/stored_tensor.h"

#include <functional>
#include <map>

namespace quantloupe {

/// Metadata as a GGUF stores it, in the order in which it was added.
class GgufKeyList {
public:
    /// The keys of a file that readGguf() has accepted, byte for byte.
    static GgufKeyList copyOf(const ByteSource& file, const std::function<bool(std::string_view key)>& keeps);

    void addCount(std::string_view key, std::uint32_t value);
    void addNumber(std::string_view key, float value);
    void addFlag(std::string_view key, bool value);
    void addText(std::string_view key, std::string_view value);
    void addList(std::string_view key, std::span<const std::string> values);
    void addList(std::string_view key, std::span<const std::int32_t> values);
    void addList(std::string_view key, std::span<const float> values);
    void append(const GgufKeyList& others);

    std::uint64_t count() const { return m_count; }
    const std::string& bytes() const { return m_bytes; }

private:
    void begin(std::string_view key, std::uint32_t type);
    void beginList(std::string_view key, std::uint32_t itemType, std::uint64_t items);

    std::uint64_t m_count = 0;
    std::string m_bytes;
};

/// An array of the type that is named so: "Q4_K" or "F16".
StoredTensor ggufArray(std::string name, std::string_view type, Shape shape);

/// Adds the keys that say which type most weights have, and in which version of ggml's blocks.
void addGgufTypeKeys(GgufKeyList& keys, std::span<const StoredTensor* const> arrays);
/// Whether the key describes one file's types or its splitting, and so would be wrong in another.
bool describesOneGgufFile(std::string_view key);
/// From the metadata of a file that readGguf() has accepted. For no metadata, the default.
std::int64_t ggufAlignmentOf(const std::map<std::string, std::string>& metadata);

struct GgufOutline {
    std::string header; ///< Zeros follow it, and each array, up to the alignment.
    std::uint64_t fileBytes = 0;
};

/// Sets the arrays' offsets, which count from the start of the file.
GgufOutline layOutGguf(std::span<StoredTensor* const> arrays, const GgufKeyList& keys,
                       std::int64_t alignment);

} // namespace quantloupe
