#include "core/containers/safetensors.h"

#include "core/base/json.h"
#include "core/base/json_walk.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/overlong_file.h"
#include "core/containers/truncated_file.h"

#include <nlohmann/json.hpp>

#include <cstring>
#include <unordered_set>

namespace quantloupe {
namespace {

constexpr std::uint64_t lengthBytes = 8;
constexpr std::string_view metadataKey = "__metadata__";

/// Gathers and checks the entries of a header as the parser meets them.
class SafetensorsHeader {
public:
    SafetensorsHeader(std::shared_ptr<const ByteSource> file, std::uint64_t dataStart)
        : m_file(std::move(file)), m_dataStart(dataStart)
    {
    }

    void visit(const JsonEvent& event)
    {
        if (event.path.empty())
            return;
        if (m_contents.tensors.size() + m_contents.metadata.size() > maxHeaderEntries) {
            throw readObstacle("{} has more than the limit of {} tensors and metadata entries for one file.",
                               m_file->name(), countText(maxHeaderEntries));
        }
        if (event.path[0] == metadataKey)
            visitMetadata(event);
        else if (event.path.size() == 1)
            visitEntry(event);
        else
            visitField(event);
    }

    ContainerContents take() { return std::move(m_contents); }

private:
    using Kind = JsonEvent::Kind;

    Error damage(const std::string& cause) const
    {
        return inputError("{} is damaged: tensor \"{}\" {}.", m_file->name(), excerpt(m_name), cause);
    }

    void visitMetadata(const JsonEvent& event)
    {
        const bool isMap = event.kind == Kind::Object || event.kind == Kind::End || event.kind == Kind::Null;
        if (event.path.size() == 1 ? !isMap : event.kind != Kind::String)
            throw inputError("{} is damaged: its {} must map names to strings.", m_file->name(), metadataKey);
        if (event.kind == Kind::String)
            m_contents.metadata[event.path[1]] = event.text;
    }

    void visitEntry(const JsonEvent& event)
    {
        if (event.kind == Kind::End) {
            finishEntry();
            return;
        }
        m_name = event.path[0];
        m_dtype.reset();
        m_shape.reset();
        m_offsets.reset();
        if (event.kind != Kind::Object)
            throw damage("is not described by a JSON object");
    }

    void visitField(const JsonEvent& event)
    {
        const std::string& field = event.path[1];
        if (field == "dtype") {
            m_dtype = dtypeFromName(event.text);
            if (!m_dtype || m_dtype == DType::I4 || m_dtype == DType::U4)
                throw damage(fmt::format("has the unknown dtype \"{}\"", excerpt(event.text)));
        } else if (field == "shape" || field == "data_offsets") {
            visitList(event, field == "shape" ? m_shape : m_offsets);
        }
    }

    void visitList(const JsonEvent& event, std::optional<Shape>& list) const
    {
        const std::string& field = event.path[1];
        if (event.path.size() == 2 && event.kind == Kind::Array) {
            list.emplace().reserve(2);
        } else if (event.path.size() == 3 && event.kind == Kind::Count && event.count <= INT64_MAX && list) {
            if (list->size() == maxRank) {
                throw readObstacle("{} gives tensor \"{}\" more than the limit of {} numbers in its {}.",
                                   m_file->name(), excerpt(m_name), maxRank, field);
            }
            list->push_back(static_cast<std::int64_t>(event.count));
        } else if (event.kind != Kind::End) {
            throw damage(fmt::format("has something other than a list of sizes as its {}", field));
        }
    }

    void finishEntry()
    {
        if (!m_dtype || !m_shape || !m_offsets || m_offsets->size() != 2)
            throw damage("needs a dtype, a shape and two data_offsets");
        const std::optional<std::int64_t> elements = checkedElementCount(*m_shape);
        if (!elements)
            throw damage("has the impossible shape " + shapeText(*m_shape));
        const std::int64_t bits = *elements * dtypeBits(*m_dtype);
        const std::int64_t span = m_offsets->back() - m_offsets->front();
        if (bits % 8 != 0 || span != bits / 8) {
            throw damage(fmt::format("is {} {}, which takes {} bytes, but its offsets {} span {}",
                                     dtypeName(*m_dtype), shapeText(*m_shape), static_cast<double>(bits) / 8,
                                     shapeText(*m_offsets), span));
        }
        m_contents.tensors.push_back(
            {std::move(m_name), *m_dtype, std::move(*m_shape), m_file, m_dataStart + m_offsets->front()});
    }

    std::shared_ptr<const ByteSource> m_file;
    std::uint64_t m_dataStart;
    ContainerContents m_contents;
    std::string m_name;
    std::optional<DType> m_dtype;
    std::optional<Shape> m_shape;
    std::optional<Shape> m_offsets;
};

Error cutShort(const ByteSource& file, std::uint64_t needed)
{
    return inputError(
        "{} is truncated, as an unfinished download is: it has {}, and its header calls for {} more.",
        file.name(), countText(file.size(), "byte"), countText(needed - file.size()));
}

void requireDistinctNames(const ByteSource& file, const std::vector<StoredTensor>& tensors)
{
    std::unordered_set<std::string_view> names(tensors.size());
    for (const StoredTensor& tensor : tensors) {
        if (!names.insert(tensor.name).second)
            throw inputError("{} is damaged: it has two tensors named \"{}\".", file.name(),
                             excerpt(tensor.name));
    }
}

void requireTensorsToFillData(const ByteSource& file, ContainerContents& contents, std::uint64_t start)
{
    std::vector<StoredTensor>& tensors = contents.tensors;
    std::ranges::sort(tensors, [](const StoredTensor& a, const StoredTensor& b) {
        return a.offset != b.offset ? a.offset < b.offset : a.bytes() < b.bytes();
    });
    std::uint64_t end = start;
    for (const StoredTensor& tensor : tensors) {
        if (tensor.offset != end) {
            throw inputError(
                "{} is damaged: tensor \"{}\" starts at offset {}, but the data before it ends at {}.",
                file.name(), excerpt(tensor.name), tensor.offset - start, end - start);
        }
        end += tensor.bytes();
    }
    if (end > file.size())
        throw TruncatedFile(cutShort(file, end), std::move(contents), end - file.size());
    if (end < file.size()) {
        throw OverlongFile(inputError("{} is damaged: it has {} after its last tensor.", file.name(),
                                      countText(file.size() - end, "byte")),
                           std::move(contents), file.size() - end);
    }
}

} // namespace

bool looksLikeSafetensors(std::string_view start, const std::shared_ptr<const ByteSource>&)
{
    // There is no magic number: a length far below 2^40, and then a JSON object.
    return start.size() > lengthBytes && start.substr(5, 3) == std::string_view("\0\0\0", 3) &&
           trimmed(start.substr(lengthBytes)).starts_with('{');
}

ContainerContents readSafetensors(const std::shared_ptr<const ByteSource>& file)
{
    std::uint64_t length = 0;
    file->read(0, std::as_writable_bytes(std::span(&length, 1)));
    if (length > file->size() - lengthBytes) {
        throw inputError("{} is truncated: it ends at byte {}, inside a header of {}.", file->name(),
                         countText(file->size()), countText(length, "byte"));
    }
    if (length > maxHeaderBytes) {
        throw readObstacle("{} has a header of {} bytes, past the limit of {} that safetensors sets.",
                           file->name(), countText(length), countText(maxHeaderBytes));
    }

    const std::uint64_t dataStart = lengthBytes + length;
    SafetensorsHeader header(file, dataStart);
    walkJson(file->readText(lengthBytes, length), "The header of " + file->name(),
             [&](const JsonEvent& event) { header.visit(event); });
    ContainerContents contents = header.take();
    requireDistinctNames(*file, contents.tensors);
    requireTensorsToFillData(*file, contents, dataStart);
    return contents;
}

std::string layOutSafetensors(std::span<StoredTensor> tensors, const Metadata& metadata)
{
    std::vector<StoredTensor*> pointers;
    for (StoredTensor& tensor : tensors)
        pointers.push_back(&tensor);
    return layOutSafetensors(std::move(pointers), metadata);
}

std::string layOutSafetensors(std::vector<StoredTensor*> tensors, const Metadata& metadata)
{
    std::ranges::stable_sort(tensors, std::greater(),
                             [](const StoredTensor* t) { return dtypeBits(t->dtype); });

    std::string header = fmt::format(R"({:{}}{{"{}":{})", "", lengthBytes, metadataKey,
                                     Config(metadata).dump(-1, ' ', false, Config::error_handler_t::replace));
    std::uint64_t end = 0;
    for (StoredTensor* tensor : tensors) {
        tensor->offset = std::exchange(end, end + tensor->bytes());
        appendJsonString(header += ',', tensor->name);
        header.append(R"(:{"dtype":")").append(dtypeName(tensor->dtype)).append(R"(","shape":[)");
        for (std::size_t axis = 0; axis < tensor->shape.size(); ++axis)
            header.append(axis > 0 ? "," : "").append(std::to_string(tensor->shape[axis]));
        header.append(R"(],"data_offsets":[)").append(std::to_string(tensor->offset));
        header.append(",").append(std::to_string(end)).append("]}");
    }
    header += '}';
    header.resize(roundUp(std::ssize(header), lengthBytes), ' ');

    const std::uint64_t length = header.size() - lengthBytes;
    std::memcpy(header.data(), &length, lengthBytes);
    for (StoredTensor* tensor : tensors)
        tensor->offset += header.size();
    return header;
}

} // namespace quantloupe
