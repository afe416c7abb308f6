#pragma once

#include "core/containers/protobuf_walk.h"
#include "core/containers/stored_tensor.h"

#include <map>

namespace quantloupe {

inline constexpr std::size_t maxOnnxDataFiles = 100'000;

/// An initializer, or the value of a Constant node.
struct OnnxConstant {
    StoredTensor array;
    /// Why its values are not read, as the end of a sentence. `array` is then an empty stand-in.
    std::string whyUnread;
    Shape shape;
    bool isInitializer = true;
};

/// Reads the TensorProtos of one model, and opens the files of its external data.
class OnnxTensorReader {
public:
    OnnxTensorReader(std::shared_ptr<const ByteSource> file, ProtobufWalk& walk)
        : m_file(std::move(file)), m_walk(walk)
    {
    }

    /// Nothing for a tensor of strings. Throws Error.
    std::optional<OnnxConstant> read(const ProtobufField& message);
    /// A SparseTensorProto is listed, and not read.
    OnnxConstant readSparse(const ProtobufField& message);
    std::vector<std::shared_ptr<const ByteSource>> dataFiles() const;

private:
    struct Fields;

    Fields readFields(const ProtobufField& message);
    void placeInternal(const Fields& fields, StoredTensor& array) const;
    void placeExternal(const Fields& fields, StoredTensor& array);
    std::shared_ptr<const ByteSource> openDataFile(const std::string& location);
    void appendDimensions(const ProtobufField& field, Shape& shape);
    void requireValidShape(const std::string& name, const Shape& shape) const;

    std::shared_ptr<const ByteSource> m_file;
    ProtobufWalk& m_walk;
    std::map<fs::path, std::shared_ptr<const ByteSource>> m_dataFiles;
};

} // namespace quantloupe
