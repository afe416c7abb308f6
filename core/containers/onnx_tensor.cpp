#include "core/containers/onnx_tensor.h"

#include "core/base/file_tree.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"

#include <array>

namespace quantloupe {
namespace {

/// The numbers of TensorProto's fields.
namespace tensor_proto {
constexpr std::uint64_t dims = 1;
constexpr std::uint64_t dataType = 2;
constexpr std::uint64_t segment = 3;
constexpr std::uint64_t floatData = 4;
constexpr std::uint64_t int32Data = 5;
constexpr std::uint64_t int64Data = 7;
constexpr std::uint64_t name = 8;
constexpr std::uint64_t rawData = 9;
constexpr std::uint64_t doubleData = 10;
constexpr std::uint64_t uint64Data = 11;
constexpr std::uint64_t externalData = 13;
constexpr std::uint64_t dataLocation = 14;
} // namespace tensor_proto

constexpr std::int64_t onnxStringType = 8;

constexpr auto onnxTypes = std::to_array<std::pair<std::int64_t, DType>>({
    {1, DType::F32},     {2, DType::U8},          {3, DType::I8},      {4, DType::U16},
    {5, DType::I16},     {6, DType::I32},         {7, DType::I64},     {9, DType::Bool},
    {10, DType::F16},    {11, DType::F64},        {12, DType::U32},    {13, DType::U64},
    {14, DType::C64},    {16, DType::BF16},       {17, DType::F8E4M3}, {18, DType::F8E4M3Fnuz},
    {19, DType::F8E5M2}, {20, DType::F8E5M2Fnuz}, {21, DType::U4},     {22, DType::I4},
    {23, DType::F4},     {24, DType::F8E8M0},
});

/// The field that holds a type's values where raw_data does not.
std::uint64_t typedFieldOf(DType dtype)
{
    switch (dtype) {
    case DType::F32:
    case DType::C64:
        return tensor_proto::floatData;
    case DType::F64:
        return tensor_proto::doubleData;
    case DType::I64:
        return tensor_proto::int64Data;
    case DType::U32:
    case DType::U64:
        return tensor_proto::uint64Data;
    default:
        return tensor_proto::int32Data;
    }
}

/// Empty if the location is absolute, or climbs out of a folder.
fs::path pathBelow(const fs::path& folder, const std::string& location)
{
    const fs::path relative = location;
    if (location.empty() || location.find('\0') != std::string::npos || !staysInFolder(relative))
        return {};
    fs::path path = folder;
    for (const fs::path& part : relative) {
        if (part != ".")
            path /= part;
    }
    return path;
}

/// In the Hugging Face cache, a model and its data are both links to one folder of blobs.
bool staysWithModel(const fs::path& data, const fs::path& model)
{
    const fs::path real = realPathOf(data);
    const fs::path folder = realPathOf(model.has_parent_path() ? model.parent_path() : ".");
    const fs::path blobs = realPathOf(model).parent_path();
    return (!folder.empty() && real.string().starts_with((folder / "").string())) ||
           (blobs.filename() == "blobs" && real.parent_path() == blobs);
}

} // namespace

struct OnnxTensorReader::Fields {
    std::string name;
    Shape shape;
    std::int64_t type = 0;
    std::optional<ProtobufField> raw;
    std::optional<ProtobufField> typed;
    bool isInPieces = false;
    bool isExternal = false;
    std::map<std::string, std::string> external;
};

void OnnxTensorReader::appendDimensions(const ProtobufField& field, Shape& shape)
{
    m_walk.appendIntegers(field, shape);
    if (shape.size() > maxRank)
        throw readObstacle("{} has a tensor of more than the limit of {} dimensions.", m_file->name(),
                           maxRank);
}

void OnnxTensorReader::requireValidShape(const std::string& name, const Shape& shape) const
{
    if (!checkedElementCount(shape)) {
        throw inputError("{} is damaged: \"{}\" has the impossible shape {}.", m_file->name(), excerpt(name),
                         shapeText(shape));
    }
}

OnnxTensorReader::Fields OnnxTensorReader::readFields(const ProtobufField& message)
{
    Fields fields;
    m_walk.forEachField(message, [&](const ProtobufField& field) {
        switch (field.number) {
        case tensor_proto::dims:
            appendDimensions(field, fields.shape);
            break;
        case tensor_proto::dataType:
            fields.type = m_walk.integer(field);
            break;
        case tensor_proto::name:
            fields.name = m_walk.text(field);
            break;
        case tensor_proto::rawData:
            m_walk.requireKind(field, ProtobufField::Kind::Bytes);
            fields.raw = field;
            break;
        case tensor_proto::segment:
            fields.isInPieces = true;
            break;
        case tensor_proto::floatData:
        case tensor_proto::int32Data:
        case tensor_proto::int64Data:
        case tensor_proto::doubleData:
        case tensor_proto::uint64Data:
            fields.isInPieces = fields.isInPieces || fields.typed || field.kind != ProtobufField::Kind::Bytes;
            fields.typed = field;
            break;
        case tensor_proto::externalData:
            if (auto entry = m_walk.keyAndValue(field);
                isAmong(entry.first, {"location", "offset", "length"}))
                fields.external[entry.first] = std::move(entry.second);
            break;
        case tensor_proto::dataLocation:
            fields.isExternal = m_walk.integer(field) == 1;
            break;
        default:
            break;
        }
    });
    requireValidShape(fields.name, fields.shape);
    return fields;
}

void OnnxTensorReader::placeInternal(const Fields& fields, StoredTensor& array) const
{
    const std::uint64_t bytes = array.bytes();
    ProtobufField data;
    if (fields.raw)
        data = *fields.raw;
    else if (fields.typed && fields.typed->number == typedFieldOf(array.dtype))
        data = *fields.typed;
    const bool isVarints = data.number == tensor_proto::int32Data || data.number == tensor_proto::int64Data ||
                           data.number == tensor_proto::uint64Data;
    // One number holds two codes of 4 bits.
    const int width = std::max(dtypeBits(array.dtype) / 8, 1);
    if (isVarints ? data.size < bytes / width : data.size != bytes) {
        throw inputError("{} is damaged: \"{}\" is {} {}, but has {} of data.", m_file->name(),
                         excerpt(array.name), dtypeName(array.dtype), shapeText(array.shape),
                         countText(data.size, "byte"));
    }
    if (isVarints)
        array.source = varintArray(m_file, data, bytes / width, width);
    else
        array.offset = data.offset;
}

std::shared_ptr<const ByteSource> OnnxTensorReader::openDataFile(const std::string& location)
{
    const fs::path model = m_file->name();
    const fs::path path = pathBelow(model.parent_path(), location);
    if (const auto known = m_dataFiles.find(path); known != m_dataFiles.end())
        return known->second;
    if (m_dataFiles.size() >= maxOnnxDataFiles) {
        throw readObstacle("{} names more than the limit of {} files of data.", m_file->name(),
                           countText(maxOnnxDataFiles));
    }
    if (!path.empty() && entryKindOf(path) != EntryKind::File) {
        throw inputError("{} keeps its weights in \"{}\", but there is no such file beside it.",
                         m_file->name(), excerpt(location));
    }
    if (path.empty() || !staysWithModel(path, model)) {
        throw inputError(
            "{} keeps its weights in \"{}\". That is not read, because it is an absolute path, has "
            "\"..\" in it, or is a link that leaves the model's folder.",
            m_file->name(), excerpt(location));
    }
    return m_dataFiles.emplace(path, openFile(path)).first->second;
}

void OnnxTensorReader::placeExternal(const Fields& fields, StoredTensor& array)
{
    const auto textOf = [&](const char* key) {
        const auto entry = fields.external.find(key);
        return entry == fields.external.end() ? std::string() : entry->second;
    };
    const auto numberOf = [&](const char* key) {
        return textOf(key).empty() ? std::optional<std::uint64_t>(0)
                                   : parseInteger<std::uint64_t>(textOf(key));
    };
    const std::uint64_t bytes = array.bytes();
    const std::optional<std::uint64_t> offset = numberOf("offset");
    const std::optional<std::uint64_t> length = numberOf("length");
    if (textOf("location").empty() || !offset || !length || (*length != 0 && *length != bytes)) {
        throw inputError(
            "{} is damaged: the external data of \"{}\" has no valid location, offset or length.",
            m_file->name(), excerpt(array.name));
    }
    array.source = openDataFile(textOf("location"));
    array.offset = *offset;
    if (array.offset > array.source->size() || bytes > array.source->size() - array.offset) {
        throw inputError(
            "{} is truncated, or belongs to another model: it ends before the data of \"{}\" does.",
            array.source->name(), excerpt(array.name));
    }
}

std::optional<OnnxConstant> OnnxTensorReader::read(const ProtobufField& message)
{
    const Fields fields = readFields(message);
    if (fields.type == onnxStringType)
        return std::nullopt;
    OnnxConstant constant{.array = {fields.name, DType::U8, {0}, m_file}, .shape = fields.shape};
    const auto* type = std::ranges::find(onnxTypes, fields.type, &std::pair<std::int64_t, DType>::first);
    if (type == onnxTypes.end()) {
        constant.whyUnread = fmt::format("its data type is ONNX's number {}, which is not read", fields.type);
    } else if (fields.isInPieces) {
        constant.whyUnread = "its values are stored in several pieces, which are not read";
    } else {
        constant.array.dtype = type->second;
        constant.array.shape = fields.shape;
        if (fields.isExternal)
            placeExternal(fields, constant.array);
        else
            placeInternal(fields, constant.array);
    }
    return constant;
}

OnnxConstant OnnxTensorReader::readSparse(const ProtobufField& message)
{
    constexpr std::uint64_t values = 1;
    constexpr std::uint64_t dims = 3;
    OnnxConstant constant{.array = {"", DType::U8, {0}, m_file},
                          .whyUnread = "it is a sparse tensor, which is not read"};
    m_walk.forEachField(message, [&](const ProtobufField& field) {
        if (field.number == values)
            constant.array.name = readFields(field).name;
        else if (field.number == dims)
            appendDimensions(field, constant.shape);
    });
    requireValidShape(constant.array.name, constant.shape);
    return constant;
}

std::vector<std::shared_ptr<const ByteSource>> OnnxTensorReader::dataFiles() const
{
    std::vector<std::shared_ptr<const ByteSource>> files;
    files.reserve(m_dataFiles.size());
    for (const auto& entry : m_dataFiles)
        files.push_back(entry.second);
    return files;
}

} // namespace quantloupe
