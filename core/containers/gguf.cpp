#include "core/containers/gguf.h"

#include "core/base/parse_integer.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/gguf_header.h"
#include "core/containers/gguf_types.h"
#include "core/containers/truncated_file.h"

#include <bit>
#include <ranges>
#include <unordered_set>

namespace quantloupe {
namespace {

constexpr std::string_view ggufMagic = "GGUF";
/// Keeps sums of offsets from overflowing.
constexpr std::uint64_t maxGgufDataBytes = std::uint64_t{1} << 56;
/// A key without a name, with a value of one byte. The record of a tensor is longer.
constexpr std::uint64_t leastGgufRecordBytes = 13;

void readGgufVersion(GgufHeaderReader& in)
{
    const std::string& file = in.file().name();
    const auto magic = in.number<std::array<char, ggufMagic.size()>>();
    if (!std::ranges::equal(magic, ggufMagic))
        throw inputError("{} is not a GGUF file.", file);
    const auto version = in.number<std::uint32_t>();
    if (version == 2U << 24 || version == 3U << 24) {
        throw inputError("{} is a big-endian GGUF file, which quantloupe does not read; "
                         "`gguf-convert-endian` converts it.",
                         file);
    }
    if (version != 2 && version != 3)
        throw inputError("{} is in version {} of GGUF; quantloupe reads versions 2 and 3.", file, version);
}

std::uint64_t readGgufCount(GgufHeaderReader& in, std::string_view noun, std::uint64_t limit)
{
    const auto count = in.number<std::uint64_t>();
    if (count <= limit)
        return count;
    if (count > in.file().size() / leastGgufRecordBytes)
        throw in.damage(fmt::format("it counts {}, which its size has no room for", countText(count, noun)));
    throw readObstacle("{} has {}, past the limit of {}.", in.file().name(), countText(count, noun),
                       countText(limit));
}

Metadata readGgufMetadata(GgufHeaderReader& in, std::uint64_t keys)
{
    Metadata metadata;
    for (std::uint64_t index = 0; index < keys; ++index) {
        const std::string key = in.name();
        if (!metadata.emplace(key, in.value(in.number<std::uint32_t>())).second)
            throw in.damage(fmt::format("it has two keys named \"{}\"", excerpt(key)));
    }
    return metadata;
}

/// Nothing if the key is absent.
std::optional<std::uint32_t> ggufCountAt(const ByteSource& file, const Metadata& metadata,
                                         const std::string& key)
{
    const auto entry = metadata.find(key);
    if (entry == metadata.end())
        return std::nullopt;
    const std::string& text = entry->second;
    const auto count = parseInteger<std::uint32_t>(text);
    if (!count)
        throw inputError("{} is damaged: its {} is {}, which is no count.", file.name(), key, excerpt(text));
    return count;
}

void setGgufType(const GgufHeaderReader& in, StoredTensor& tensor, std::uint32_t id)
{
    if (const auto plain = std::ranges::find(ggufPlainTypes, id, &GgufPlainType::id);
        plain != ggufPlainTypes.end()) {
        tensor.dtype = plain->dtype;
        return;
    }
    const auto type = std::ranges::find(ggufBlockTypes, id, &GgufBlockType::id);
    if (type == ggufBlockTypes.end()) {
        tensor.blocks = &unknownGgufBlocks;
        tensor.unknownType = UnknownType{id};
        return;
    }
    tensor.blocks = &type->blocks;
    if (tensor.shape.empty() || tensor.shape.back() % tensor.blocks->elements != 0) {
        throw in.damage(fmt::format("tensor \"{}\" is {} {}, but that type's rows are whole blocks of {}",
                                    excerpt(tensor.name), tensor.blocks->name, shapeText(tensor.shape),
                                    tensor.blocks->elements));
    }
}

/// Its offset counts from the start of the data.
StoredTensor readGgufRecord(GgufHeaderReader& in)
{
    StoredTensor tensor{in.name()};
    const auto rank = in.number<std::uint32_t>();
    if (rank > maxRank) {
        throw in.damage(fmt::format("tensor \"{}\" has {} dimensions, where ggml allows 4",
                                    excerpt(tensor.name), countText(rank)));
    }
    // The file lists the innermost dimension first.
    tensor.shape.resize(rank);
    std::generate(tensor.shape.rbegin(), tensor.shape.rend(), [&] { return in.number<std::int64_t>(); });
    if (!checkedElementCount(tensor.shape)) {
        throw in.damage(fmt::format("tensor \"{}\" has the impossible shape {}", excerpt(tensor.name),
                                    shapeText(tensor.shape)));
    }
    setGgufType(in, tensor, in.number<std::uint32_t>());
    tensor.offset = in.number<std::uint64_t>();
    return tensor;
}

/// A tensor of an unknown type reaches to the next tensor, or to the end of the data.
void measureUnknownGgufTensors(std::span<StoredTensor> tensors, std::uint64_t dataBytes)
{
    std::uint64_t end = dataBytes;
    for (StoredTensor& tensor : std::views::reverse(tensors)) {
        if (tensor.unknownType && end > tensor.offset)
            tensor.unknownType->bytes = end - tensor.offset;
        end = tensor.offset;
    }
}

/// Makes the offsets count from the start of the file. `in` is at the end of the header.
void placeGgufTensors(const GgufHeaderReader& in, ContainerContents& contents, std::int64_t alignment)
{
    const std::span tensors(contents.tensors);
    const auto padded = [&](std::uint64_t size) -> std::uint64_t { return roundUp(size, alignment); };
    const std::uint64_t dataStart = padded(in.position());
    const std::uint64_t size = in.file().size();
    measureUnknownGgufTensors(tensors, size - std::min(size, dataStart));
    std::unordered_set<std::string_view> names;
    std::uint64_t end = 0;
    for (StoredTensor& tensor : tensors) {
        if (!names.insert(tensor.name).second)
            throw in.damage(fmt::format("it has two tensors named \"{}\"", excerpt(tensor.name)));
        if (tensor.offset != padded(end)) {
            throw in.damage(
                fmt::format("tensor \"{}\" starts at offset {}, but the data before it ends at {}",
                            excerpt(tensor.name), tensor.offset, padded(end)));
        }
        end = tensor.offset + tensor.bytes();
        if (end > maxGgufDataBytes)
            throw in.damage("its tensors are larger than any file");
        tensor.offset += dataStart;
    }
    // The last padding may be absent, but an unfinished download lacks that too.
    if (!tensors.empty() && dataStart + end > size) {
        const std::uint64_t missing = dataStart + padded(end) - size;
        throw TruncatedFile(inputError("{} is truncated: it has {}, and its header calls for {} more.",
                                       in.file().name(), countText(size, "byte"), countText(missing)),
                            std::move(contents), missing);
    }
}

} // namespace

bool looksLikeGguf(std::string_view start, const std::shared_ptr<const ByteSource>&)
{
    return start.starts_with(ggufMagic);
}

ContainerContents readGguf(const std::shared_ptr<const ByteSource>& file)
{
    GgufHeaderReader in(*file);
    readGgufVersion(in);
    const std::uint64_t tensors = readGgufCount(in, "tensor", maxGgufTensors);
    const std::uint64_t keys = readGgufCount(in, "metadata key", maxGgufKeys);

    ContainerContents contents;
    contents.metadata = readGgufMetadata(in, keys);
    const std::uint32_t alignment =
        ggufCountAt(*file, contents.metadata, "general.alignment").value_or(defaultGgufAlignment);
    if (!std::has_single_bit(alignment))
        throw in.damage(fmt::format("its general.alignment is {}, which is no power of two", alignment));

    for (std::uint64_t index = 0; index < tensors; ++index)
        contents.tensors.emplace_back(readGgufRecord(in)).source = file;
    placeGgufTensors(in, contents, alignment);
    return contents;
}

void requireGgufPartInPlace(const ByteSource& file, const ContainerContents& part, const GgufPartPlace& place)
{
    // Merging leaves the keys behind, with a count of 0.
    const std::size_t count = std::max(ggufCountAt(file, part.metadata, "split.count").value_or(0), 1U);
    if (count == 1 && place.files == 1)
        return;
    const std::size_t number = std::size_t{ggufCountAt(file, part.metadata, "split.no").value_or(0)} + 1;
    if (place.files == 1) {
        throw inputError("{0} is part {1} of {2}, and the others are found by name: name the parts like "
                         "NAME-{1:05}-of-{2:05}.gguf.",
                         file.name(), number, count);
    }
    if (count != place.files || number != place.index + 1) {
        throw inputError("{} is named as part {} of {}, but its header says that it is part {} of {}.",
                         file.name(), place.index + 1, place.files, number, count);
    }
    const std::optional<std::uint32_t> declared = ggufCountAt(file, part.metadata, "split.tensors.count");
    const std::size_t found = place.tensorsBefore.value_or(0) + part.tensors.size();
    if (number == count && place.tensorsBefore && declared && *declared != found) {
        throw inputError("{} counts {} in all {} parts, but they hold {}; they may be from different splits.",
                         file.name(), countText(*declared, "tensor"), count, countText(found));
    }
}

} // namespace quantloupe
