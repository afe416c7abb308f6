#include "core/containers/gguf_writing.h"

#include "core/base/assertion.h"
#include "core/base/error.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/containers/gguf_header.h"
#include "core/containers/gguf_types.h"

#include <ranges>

namespace quantloupe {
namespace {

constexpr std::uint32_t ggufU32Type = 4;
constexpr std::uint32_t ggufI32Type = 5;
constexpr std::uint32_t ggufF32Type = 6;
constexpr std::uint32_t ggufBoolType = 7;

constexpr std::string_view ggufFileTypeKey = "general.file_type";
constexpr std::string_view ggufBlocksVersionKey = "general.quantization_version";

struct GgufFileType {
    std::string_view mostUsed;
    std::uint32_t id;
};

/// llama.cpp only shows these. Where it has several mixes for a type, this is the small one.
constexpr auto ggufFileTypes = std::to_array<GgufFileType>({
    {"F32", 0},    {"F16", 1},     {"Q4_0", 2},     {"Q4_1", 3},    {"Q8_0", 7},
    {"Q5_0", 8},   {"Q5_1", 9},    {"Q2_K", 10},    {"Q3_K", 11},   {"Q4_K", 14},
    {"Q5_K", 16},  {"Q6_K", 18},   {"IQ2_XXS", 19}, {"IQ2_XS", 20}, {"IQ3_XXS", 23},
    {"IQ1_S", 24}, {"IQ4_NL", 25}, {"IQ3_S", 26},   {"IQ2_S", 28},  {"IQ4_XS", 30},
    {"IQ1_M", 31}, {"BF16", 32},   {"TQ1_0", 36},   {"TQ2_0", 37},  {"MXFP4", 38},
});

template <typename T>
void putGgufNumber(std::string& bytes, T value)
{
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void putGgufText(std::string& bytes, std::string_view text)
{
    putGgufNumber<std::uint64_t>(bytes, text.size());
    bytes += text;
}

std::string_view ggufTypeNameOf(const StoredTensor& array)
{
    return array.blocks != nullptr ? array.blocks->name : dtypeName(array.dtype);
}

std::uint32_t ggufTypeIdOf(const StoredTensor& array)
{
    for (const GgufBlockType& type : ggufBlockTypes) {
        if (array.blocks != nullptr && type.blocks.name == array.blocks->name)
            return type.id;
    }
    for (const GgufPlainType& type : ggufPlainTypes) {
        if (array.blocks == nullptr && type.dtype == array.dtype)
            return type.id;
    }
    throw inputError("Cannot write {} into a GGUF: the size of its type, {}, is not known.",
                     excerpt(array.name), ggufTypeNameOf(array));
}

} // namespace

GgufKeyList GgufKeyList::copyOf(const ByteSource& file,
                                const std::function<bool(std::string_view key)>& keeps)
{
    GgufHeaderReader in(file);
    in.skip(2, sizeof(std::uint64_t)); // The magic number, the version and the count of tensors.
    GgufKeyList keys;
    for (auto left = in.number<std::uint64_t>(); left > 0; --left) {
        const std::uint64_t start = in.position();
        const std::string key = in.name();
        in.value(in.number<std::uint32_t>());
        if (keeps(key)) {
            keys.m_bytes += file.readText(start, in.position() - start);
            ++keys.m_count;
        }
    }
    return keys;
}

void GgufKeyList::begin(std::string_view key, std::uint32_t type)
{
    ++m_count;
    putGgufText(m_bytes, key);
    putGgufNumber(m_bytes, type);
}

void GgufKeyList::beginList(std::string_view key, std::uint32_t itemType, std::uint64_t items)
{
    begin(key, ggufArrayType);
    putGgufNumber(m_bytes, itemType);
    putGgufNumber(m_bytes, items);
}

void GgufKeyList::addCount(std::string_view key, std::uint32_t value)
{
    begin(key, ggufU32Type);
    putGgufNumber(m_bytes, value);
}

void GgufKeyList::addNumber(std::string_view key, float value)
{
    begin(key, ggufF32Type);
    putGgufNumber(m_bytes, value);
}

void GgufKeyList::addFlag(std::string_view key, bool value)
{
    begin(key, ggufBoolType);
    putGgufNumber<std::uint8_t>(m_bytes, value ? 1 : 0);
}

void GgufKeyList::addText(std::string_view key, std::string_view value)
{
    begin(key, ggufStringType);
    putGgufText(m_bytes, value);
}

void GgufKeyList::addList(std::string_view key, std::span<const std::string> values)
{
    beginList(key, ggufStringType, values.size());
    for (const std::string& value : values)
        putGgufText(m_bytes, value);
}

void GgufKeyList::addList(std::string_view key, std::span<const std::int32_t> values)
{
    beginList(key, ggufI32Type, values.size());
    for (const std::int32_t value : values)
        putGgufNumber(m_bytes, value);
}

void GgufKeyList::addList(std::string_view key, std::span<const float> values)
{
    beginList(key, ggufF32Type, values.size());
    for (const float value : values)
        putGgufNumber(m_bytes, value);
}

void GgufKeyList::append(const GgufKeyList& others)
{
    m_count += others.m_count;
    m_bytes += others.m_bytes;
}

StoredTensor ggufArray(std::string name, std::string_view type, Shape shape)
{
    StoredTensor array{.name = std::move(name), .shape = std::move(shape)};
    for (const GgufBlockType& row : ggufBlockTypes)
        array.blocks = row.blocks.name == type ? &row.blocks : array.blocks;
    for (const GgufPlainType& row : ggufPlainTypes)
        array.dtype = dtypeName(row.dtype) == type ? row.dtype : array.dtype;
    QUANTLOUPE_ASSERT(ggufTypeNameOf(array) == type);
    return array;
}

void addGgufTypeKeys(GgufKeyList& keys, std::span<const StoredTensor* const> arrays)
{
    std::map<std::string_view, std::int64_t> weights;
    for (const StoredTensor* array : arrays)
        weights[ggufTypeNameOf(*array)] += elementCount(array->shape);
    const auto weightsOf = [&](const GgufFileType& type) { return weights[type.mostUsed]; };
    keys.addCount(ggufBlocksVersionKey, 2);
    keys.addCount(ggufFileTypeKey, std::ranges::max(ggufFileTypes, {}, weightsOf).id);
}

bool describesOneGgufFile(std::string_view key)
{
    return key == ggufFileTypeKey || key == ggufBlocksVersionKey || key.starts_with("split.") ||
           key.starts_with("quantize.imatrix.") || key.starts_with("quantloupe.");
}

std::int64_t ggufAlignmentOf(const std::map<std::string, std::string>& metadata)
{
    const auto entry = metadata.find("general.alignment");
    return entry == metadata.end() ? defaultGgufAlignment
                                   : parseInteger<std::int64_t>(entry->second).value_or(defaultGgufAlignment);
}

GgufOutline layOutGguf(std::span<StoredTensor* const> arrays, const GgufKeyList& keys, std::int64_t alignment)
{
    const auto padded = [&](std::uint64_t size) -> std::uint64_t {
        return roundUp(static_cast<std::int64_t>(size), alignment);
    };
    std::string header = "GGUF";
    putGgufNumber<std::uint32_t>(header, 3);
    putGgufNumber<std::uint64_t>(header, arrays.size());
    putGgufNumber(header, keys.count());
    header += keys.bytes();
    std::uint64_t end = 0;
    for (StoredTensor* array : arrays) {
        putGgufText(header, array->name);
        putGgufNumber(header, static_cast<std::uint32_t>(array->shape.size()));
        for (const std::int64_t size : std::views::reverse(array->shape))
            putGgufNumber(header, size);
        putGgufNumber(header, ggufTypeIdOf(*array));
        putGgufNumber(header, end);
        array->offset = end;
        end += padded(array->bytes());
    }
    const std::uint64_t dataStart = padded(header.size());
    for (StoredTensor* array : arrays)
        array->offset += dataStart;
    return {std::move(header), dataStart + end};
}

} // namespace quantloupe
