#include "core/containers/gguf_header.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

constexpr std::size_t ggufBufferBytes = std::size_t{1} << 16;
constexpr std::size_t maxGgufNameBytes = 1024;
/// Chat templates stay whole.
constexpr std::size_t longestGgufText = std::size_t{1} << 16;
/// Lists with an item for each layer stay whole.
constexpr std::uint64_t longestGgufArray = 128;
constexpr std::uint64_t ggufSummaryItems = 4;
constexpr std::size_t longestGgufItem = 200;

struct GgufValueType {
    std::string_view name;
    std::uint64_t bytes;                       ///< The least, for a string or an array.
    std::string (*read)(GgufHeaderReader& in); ///< Null for a string or an array.
};

template <typename T>
constexpr GgufValueType ggufNumber(std::string_view name)
{
    return {name, sizeof(T), [](GgufHeaderReader& in) { return fmt::format("{}", +in.number<T>()); }};
}

/// In the order of their numbers.
constexpr std::array<GgufValueType, 13> ggufValueTypes{{
    ggufNumber<std::uint8_t>("u8"),
    ggufNumber<std::int8_t>("i8"),
    ggufNumber<std::uint16_t>("u16"),
    ggufNumber<std::int16_t>("i16"),
    ggufNumber<std::uint32_t>("u32"),
    ggufNumber<std::int32_t>("i32"),
    ggufNumber<float>("f32"),
    {"bool", 1, [](GgufHeaderReader& in) { return fmt::format("{}", in.number<std::uint8_t>() != 0); }},
    {"string", 8, nullptr},
    {"array", 12, nullptr},
    ggufNumber<std::uint64_t>("u64"),
    ggufNumber<std::int64_t>("i64"),
    ggufNumber<double>("f64"),
}};

const GgufValueType& ggufValueType(const GgufHeaderReader& in, std::uint32_t type)
{
    if (type >= ggufValueTypes.size())
        throw in.damage(fmt::format("its metadata has the unknown type {} before byte {}", type,
                                    countText(in.position())));
    return ggufValueTypes[type];
}

} // namespace

Error GgufHeaderReader::damage(const std::string& cause) const
{
    return inputError("{} is damaged: {}.", m_file.name(), cause);
}

void GgufHeaderReader::require(std::uint64_t count, std::uint64_t bytesEach) const
{
    // A length that runs past the end of the file is damage, however large it is.
    if (count > (m_file.size() - m_position) / bytesEach) {
        if (count > maxGgufHeaderBytes)
            throw damage(fmt::format("a length of {} at byte {} runs past its end", countText(count),
                                     countText(m_position)));
        throw inputError(
            "{} is truncated: it ends at byte {}, inside a header that calls for at least {} more.",
            m_file.name(), countText(m_file.size()),
            countText(m_position + (count * bytesEach) - m_file.size()));
    }
    if (m_position + (count * bytesEach) > maxGgufHeaderBytes)
        throw readObstacle("{} has a header past the limit of {}.", m_file.name(),
                           bytesText(maxGgufHeaderBytes));
}

void GgufHeaderReader::skip(std::uint64_t count, std::uint64_t bytesEach)
{
    require(count, bytesEach);
    m_position += count * bytesEach;
}

const std::byte* GgufHeaderReader::take(std::size_t bytes)
{
    const std::uint64_t start = m_position;
    skip(bytes);
    if (m_position > m_bufferStart + m_buffer.size()) {
        m_bufferStart = start;
        m_buffer.resize(std::min<std::uint64_t>(std::max(bytes, ggufBufferBytes), m_file.size() - start));
        m_file.read(start, m_buffer);
    }
    return m_buffer.data() + (start - m_bufferStart);
}

std::string GgufHeaderReader::name()
{
    const auto length = number<std::uint64_t>();
    if (length > maxGgufNameBytes) {
        throw damage(fmt::format("the name at byte {} has {} bytes, which no writer of GGUF gives one",
                                 countText(m_position), countText(length)));
    }
    return {reinterpret_cast<const char*>(take(length)), length};
}

std::string GgufHeaderReader::text(std::size_t longest)
{
    const auto length = number<std::uint64_t>();
    const std::size_t kept = std::min<std::uint64_t>(length, longest);
    require(length, 1);
    const std::string start(reinterpret_cast<const char*>(take(kept)), kept);
    skip(length - kept);
    return kept == length ? start : fmt::format("{}... ({})", start, countText(length, "byte"));
}

std::string GgufHeaderReader::array()
{
    const auto type = number<std::uint32_t>();
    const GgufValueType& item = ggufValueType(*this, type);
    if (type == ggufArrayType)
        throw inputError(
            "{} has an array of arrays in its metadata, which neither ggml nor quantloupe reads.",
            m_file.name());
    const auto count = number<std::uint64_t>();
    require(count, item.bytes);

    const std::uint64_t shown = count <= longestGgufArray ? count : ggufSummaryItems;
    std::string items;
    for (std::uint64_t index = 0; index < shown; ++index) {
        items += index == 0 ? "" : ", ";
        items += type == ggufStringType ? '"' + text(longestGgufItem) + '"' : item.read(*this);
    }
    if (type == ggufStringType) {
        for (std::uint64_t index = shown; index < count; ++index)
            skip(number<std::uint64_t>());
    } else {
        skip(count - shown, item.bytes);
    }
    return shown == count ? '[' + items + ']'
                          : fmt::format("{} {} values: [{}, ...]", countText(count), item.name, items);
}

std::string GgufHeaderReader::value(std::uint32_t type)
{
    if (type == ggufStringType)
        return text(longestGgufText);
    return type == ggufArrayType ? array() : ggufValueType(*this, type).read(*this);
}

} // namespace quantloupe
