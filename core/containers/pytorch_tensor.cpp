#include "core/containers/pytorch_tensor.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/strided_source.h"

#include <array>

namespace quantloupe {
namespace {

struct TorchType {
    std::string_view name;
    std::string_view storage; ///< Newer types are kept in untyped storages.
    std::int64_t bytes = 1;
    std::optional<DType> dtype;
};

constexpr auto torchTypes = std::to_array<TorchType>({
    {"float32", "torch.FloatStorage", 4, DType::F32},
    {"bfloat16", "torch.BFloat16Storage", 2, DType::BF16},
    {"float16", "torch.HalfStorage", 2, DType::F16},
    {"float64", "torch.DoubleStorage", 8, DType::F64},
    {"int64", "torch.LongStorage", 8, DType::I64},
    {"int32", "torch.IntStorage", 4, DType::I32},
    {"int16", "torch.ShortStorage", 2, DType::I16},
    {"int8", "torch.CharStorage", 1, DType::I8},
    {"uint8", "torch.ByteStorage", 1, DType::U8},
    {"uint8", "torch.storage.UntypedStorage", 1, DType::U8},
    {"bool", "torch.BoolStorage", 1, DType::Bool},
    {"complex64", "torch.ComplexFloatStorage", 8, DType::C64},
    {"complex128", "torch.ComplexDoubleStorage", 16, std::nullopt},
    {"qint8", "torch.QInt8Storage", 1, std::nullopt},
    {"quint8", "torch.QUInt8Storage", 1, std::nullopt},
    {"qint32", "torch.QInt32Storage", 4, std::nullopt},
    {"quint4x2", "torch.QUInt4x2Storage", 1, std::nullopt},
    {"quint2x4", "torch.QUInt2x4Storage", 1, std::nullopt},
    {"uint16", "", 2, DType::U16},
    {"uint32", "", 4, DType::U32},
    {"uint64", "", 8, DType::U64},
    {"float8_e4m3fn", "", 1, DType::F8E4M3},
    {"float8_e5m2", "", 1, DType::F8E5M2},
    {"float8_e4m3fnuz", "", 1, DType::F8E4M3Fnuz},
    {"float8_e5m2fnuz", "", 1, DType::F8E5M2Fnuz},
    {"float8_e8m0fnu", "", 1, DType::F8E8M0},
    {"float4_e2m1fn_x2", "", 1, DType::F4},
});

enum class TorchUnread { Quantized, Sparse, Meta, Subclass, Negated, Type, Other };

constexpr auto unreadTorchKinds = std::to_array<BlockType>({
    {"a tensor of PyTorch's own quantized types", 1, 0},
    {"a sparse tensor", 1, 0},
    {"a meta tensor, saved without its values", 1, 0},
    {"a tensor subclass, such as torchao's or DTensor", 1, 0},
    {"a negated or conjugated view", 1, 0},
    {"a tensor of a rare PyTorch dtype", 1, 0},
    {"a rare kind of PyTorch tensor or storage", 1, 0},
});

constexpr std::string_view torchRebuild = "torch._utils._rebuild_";
constexpr std::string_view torchRebuildFromType = "torch._tensor._rebuild_from_type";
constexpr std::string_view torchParameter = "torch.nn.parameter.Parameter";

class TorchRebuilder {
public:
    TorchRebuilder(const TorchPickle& saved, std::string name)
        : m_saved(saved), m_pickle(saved.pickle), m_name(std::move(name))
    {
    }

    StoredTensor rebuild(Pickle::Value value)
    {
        enter(m_pickle.object(value));
        // A parameter may wrap a subclass, which wraps a tensor; no more than that, unless in a cycle.
        for (int wrappers = 0; wrappers < 4; ++wrappers) {
            if (m_function.starts_with(torchRebuildFromType))
                enter({argument(0), argument(2), {}, {}});
            else if (m_function == torchParameter || verb().starts_with("parameter"))
                enter(m_pickle.object(argument(0)));
        }
        if (verb() == "tensor" || verb() == "tensor_v2" || verb() == "tensor_v3")
            return view();
        if (verb() == "qtensor")
            return unread(TorchUnread::Quantized, sizes(2));
        if (verb() == "meta_tensor_no_storage")
            return unread(TorchUnread::Meta, sizes(1));
        if (verb() == "wrapper_subclass")
            return unread(TorchUnread::Subclass, sizes(2));
        return unread(verb().starts_with("sparse") ? TorchUnread::Sparse : TorchUnread::Other, {});
    }

private:
    Error damage(std::string_view cause) const
    {
        return inputError("{} is damaged: tensor \"{}\" {}.", m_saved.file->name(), excerpt(m_name), cause);
    }

    void enter(const Pickle::Object& call)
    {
        m_function = m_pickle.global(call.callee);
        m_arguments = m_pickle.sequence(call.arguments);
    }

    std::string_view verb() const
    {
        return m_function.starts_with(torchRebuild) ? m_function.substr(torchRebuild.size()) : "";
    }

    Pickle::Value argument(std::size_t index) const
    {
        if (index >= m_arguments.size())
            throw damage("is described by too few values");
        return m_arguments[index];
    }

    std::int64_t count(Pickle::Value value) const
    {
        if (value.kind != Pickle::Kind::Integer || value.bits < 0 || value.bits > maxElements)
            throw damage("has an impossible size, stride or offset");
        return value.bits;
    }

    Shape sizes(std::size_t index) const
    {
        Pickle::Value list = argument(index);
        const Pickle::Object& call = m_pickle.object(list);
        if (m_pickle.global(call.callee) == "torch.Size" && !m_pickle.sequence(call.arguments).empty())
            list = m_pickle.sequence(call.arguments).front();
        if (list.kind != Pickle::Kind::Sequence || m_pickle.sequence(list).size() > maxRank)
            throw damage(fmt::format("has something other than a list of up to {} sizes", maxRank));
        Shape result;
        for (const Pickle::Value size : m_pickle.sequence(list))
            result.push_back(count(size));
        return result;
    }

    StoredTensor unread(TorchUnread kind, const Shape& shape) const
    {
        if (!checkedElementCount(shape))
            throw damage("has the impossible shape " + shapeText(shape));
        return {m_name, DType::U8, shape, m_saved.file, 0, &unreadTorchKinds[static_cast<int>(kind)]};
    }

    /// The arguments are a storage, offset, shape, strides, two of autograd's, in v3 a dtype, and flags.
    StoredTensor view() const
    {
        const std::optional<TorchStorage> storage =
            argument(0).kind == Pickle::Kind::Persistent
                ? parseTorchStorage(m_pickle, m_pickle.object(argument(0)).arguments, *m_saved.file)
                : std::nullopt;
        if (!storage)
            throw damage("has no storage");
        const bool namesType = verb() == "tensor_v3";
        std::string_view typeName = namesType ? m_pickle.global(argument(6)) : storage->dtype;
        if (typeName.starts_with("torch."))
            typeName.remove_prefix(typeName.find('.') + 1);
        const auto type = std::ranges::find(torchTypes, typeName, &TorchType::name);
        const Shape shape = sizes(2);
        if (type == torchTypes.end() || !type->dtype || (type->dtype == DType::F4 && shape.empty()))
            return unread(TorchUnread::Type, shape);
        // Only flags that are set are saved.
        const std::size_t flags = namesType ? 7 : 6;
        if (flags < m_arguments.size() && !m_pickle.object(m_arguments[flags]).items.empty())
            return unread(TorchUnread::Negated, shape);

        const std::shared_ptr<const ByteSource> data = m_saved.storage(storage->key);
        if (data->size() < storage->bytes()) {
            throw damage(fmt::format("has a storage of {}, where {} are called for",
                                     countText(data->size(), "byte"), countText(storage->bytes())));
        }
        const std::uint64_t offset =
            (storage->viewStart * storage->elementBytes) + (count(argument(1)) * type->bytes);
        const bool isPairs = type->dtype == DType::F4;
        StoredTensor tensor = asRowMajor({m_name, isPairs ? DType::U8 : *type->dtype, shape, data, offset},
                                         sizes(3), m_saved.order);
        if (isPairs) {
            tensor.dtype = DType::F4;
            tensor.shape.back() *= 2;
            if (!checkedElementCount(tensor.shape))
                throw damage("has the impossible shape " + shapeText(shape));
        }
        return tensor;
    }

    const TorchPickle& m_saved;
    const Pickle& m_pickle;
    std::string m_name;
    std::string_view m_function;
    std::span<const Pickle::Value> m_arguments;
};

bool isTorchStorageId(const Pickle& pickle, Pickle::Value id)
{
    return !pickle.sequence(id).empty() && pickle.text(pickle.sequence(id).front()) == "storage";
}

} // namespace

std::optional<TorchStorage> parseTorchStorage(const Pickle& pickle, Pickle::Value id, const ByteSource& file)
{
    if (!isTorchStorageId(pickle, id))
        return std::nullopt;
    // "storage", class, key, device, elements and, in legacy files, None or (key, start, elements).
    const std::span<const Pickle::Value> fields = pickle.sequence(id);
    const std::span<const Pickle::Value> view =
        pickle.sequence(fields.size() > 5 ? fields[5] : Pickle::Value{});
    const auto isCount = [](Pickle::Value value) {
        return value.kind == Pickle::Kind::Integer && value.bits >= 0 && value.bits <= maxElements;
    };
    constexpr std::size_t maxKeyBytes = 255;
    if (fields.size() < 5 || pickle.global(fields[1]).empty() || pickle.text(fields[2]).empty() ||
        pickle.text(fields[2]).size() > maxKeyBytes || !isCount(fields[4]) ||
        (!view.empty() && (view.size() != 3 || !isCount(view[1]))))
        throw inputError("{} is damaged: it describes a storage that cannot be.", file.name());

    const auto type = std::ranges::find(torchTypes, pickle.global(fields[1]), &TorchType::storage);
    if (type == torchTypes.end()) {
        throw inputError("{} has a storage of the unknown class {}.", file.name(),
                         excerpt(pickle.global(fields[1])));
    }
    return TorchStorage{pickle.text(fields[2]), type->name, type->bytes, fields[4].bits,
                        view.empty() ? 0 : view[1].bits};
}

bool isTorchTensor(const Pickle& pickle, Pickle::Value value)
{
    const Pickle::Object& object = pickle.object(value);
    if (value.kind == Pickle::Kind::Persistent)
        return isTorchStorageId(pickle, object.arguments);
    const std::string_view function = pickle.global(object.callee);
    return function.starts_with(torchRebuild) || function.starts_with(torchRebuildFromType) ||
           function == torchParameter;
}

StoredTensor rebuildTorchTensor(const TorchPickle& saved, Pickle::Value value, std::string name)
{
    return TorchRebuilder(saved, std::move(name)).rebuild(value);
}

bool isUnreadTorchTensor(const StoredTensor& tensor)
{
    return std::ranges::any_of(unreadTorchKinds,
                               [&](const BlockType& kind) { return tensor.blocks == &kind; });
}

} // namespace quantloupe
