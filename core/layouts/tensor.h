#pragma once

#include "core/compute/host_codec.h"
#include "core/containers/stored_tensor.h"
#include "core/layouts/encoding.h"
#include "core/model/tensor_role.h"

namespace quantloupe {

/// What the headers say of a logical tensor.
struct TensorInfo {
    std::string name;
    Shape shape;
    std::string dtype;             ///< Of its stored values or codes: "BF16", "F8_E4M3".
    std::string layout;            ///< The layoutName() of `encoding`, to show.
    std::uint64_t storedBytes = 0; ///< With its scales and zero points.
    bool quantized = false;
    /// Its matrices are stored with inputs as rows, so schemes apply to their transposes.
    bool inputsFirst = false;
    /// Why its values cannot be read, as the end of a sentence; empty if they can.
    std::string unreadable;
    Encoding encoding;
    TensorRole role;

    /// Sets `layout` too. For GGUF's blocks, set `dtype` first.
    void setEncoding(Encoding stored);

    std::int64_t elements() const { return elementCount(shape); }
    std::optional<double> bitsPerWeight() const;

    /// 1, or the number of experts in a stack.
    std::int64_t matrices() const;
    /// [first dimension, the rest] of each matrix, as stored. A vector is one row.
    Extent storedExtent() const;
    /// The same with outputs as rows.
    Extent viewExtent() const { return inputsFirst ? storedExtent().transposed() : storedExtent(); }
};

/// Why schemes do not apply to a tensor ("a vector"); nothing if they do.
std::optional<std::string> skipReason(const TensorInfo& tensor);

/// One thread's means of decoding. Its buffers are reused from call to call.
struct DecodeContext {
    explicit DecodeContext(const HostCodec& hostCodec = fastestCodec()) : codec(&hostCodec) {}

    const HostCodec* codec;
    std::vector<std::byte> bytes;
    std::vector<float> floats;
    std::vector<float> untransposed; ///< readView()'s own.
};

/// The raw parts of a quantized weight, for heatmaps and checks. Rectangles are in stored orientation.
class Planes {
public:
    virtual ~Planes() = default;

    /// The elements that share a scale.
    virtual Extent tile() const = 0;
    virtual int codeBits() const = 0;
    /// What codes are multiplied by, for a rectangle of tiles.
    virtual void readScales(const Rect& tiles, float* out) const = 0;
    /// A byte for each element.
    virtual void readCodes(const Rect& rect, std::uint8_t* out) const = 0;
    /// The value of each of the 2^codeBits() codes before zero point and scale; empty where that varies.
    virtual std::span<const float> codeValues() const { return {}; }
    /// As readScales(), for what is taken from the codes' values. False if the layout stores none.
    virtual bool readZeroPoints(const Rect& /*tiles*/, float* /*out*/) const { return false; }
    /// The type of the codes if they are FP8 and only multiplied by their scales, which backends can do.
    virtual std::optional<DType> scaledFp8Type() const { return std::nullopt; }
};

/// A logical tensor: a weight with its scales counts as one. Safe to read from many threads.
class Tensor {
public:
    explicit Tensor(TensorInfo info) : m_info(std::move(info)) {}
    virtual ~Tensor() = default;

    const TensorInfo& info() const { return m_info; }

    /// The values of a rectangle, dense and in stored orientation. See readView() for outputs as rows.
    virtual void decode(const Rect& rect, float* out, DecodeContext& context) const = 0;

    /// The array in the file if that is all there is to the tensor, else null.
    virtual const StoredTensor* plain() const { return nullptr; }
    /// Null unless the tensor has scales.
    virtual const Planes* planes() const { return nullptr; }

private:
    TensorInfo m_info;
};

/// As Tensor::decode(), for a rectangle of TensorInfo::viewExtent().
void readView(const Tensor& tensor, const Rect& rect, float* out, DecodeContext& context);

} // namespace quantloupe
