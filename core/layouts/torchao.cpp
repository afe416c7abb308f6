// torchao in safetensors: the arrays of `P.weight` are `P._weight_qdata`, `P._weight_scale` and so on. The
// file's metadata has the tensor's class and attributes as JSON, under the key `P.weight`.

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/number_format.h"
#include "core/layouts/layout.h"
#include "core/layouts/swizzled_scales.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

constexpr std::string_view torchaoCodesSuffix = "_qdata";
/// torchao labels each block of swizzled scales with the shape in which it is stored.
constexpr Extent torchaoSwizzleLabel{32, 16};

/// "weight" of "P._weight_qdata"; "" if the array is not named as torchao's codes are.
std::string torchaoParameterOf(const StoredTensor& array)
{
    const std::string_view leaf = leafName(array.name);
    if (!leaf.starts_with('_') || !leaf.substr(1).ends_with(torchaoCodesSuffix))
        return {};
    return std::string(leaf.substr(1, leaf.size() - 1 - torchaoCodesSuffix.size()));
}

/// Gives the low `bits` bits of each code, which is stored as a whole I8.
CodeReader narrowedCodes(CodeReader bytes, const StoredTensor& array, int bits)
{
    return [bytes = std::move(bytes), array, bits](const Rect& rect, std::uint8_t* out) {
        bytes(rect, out);
        const int half = 1 << (bits - 1);
        for (std::uint8_t& code : std::span(out, rect.area())) {
            const int value = code < 128 ? code : code - 256;
            if (value < -half || value >= half) {
                throw inputError("{} in {} holds {}, which is no code of {} bits.", excerpt(array.name),
                                 array.source->name(), value, bits);
            }
            code &= (1U << bits) - 1;
        }
    };
}

class TorchaoWeight {
public:
    TorchaoWeight(Assembly& assembly, const StoredTensor& codes, const std::string& parameter,
                  const Config& attributes)
        : m_stem('_' + parameter + '_'), m_attributes(attributes),
          m_weight(assembly, codes, assembly.find(modulePrefix(codes.name) + m_stem + "scale"),
                   {Convention::Torchao})
    {
        TensorInfo& info = m_weight.info();
        m_weight.rename(modulePrefix(codes.name) + parameter);
        info.inputsFirst = info.role.isHeldInputsFirst;
        if (const StoredTensor* twin = assembly.find(info.name)) {
            assembly.take(*twin);
            m_weight.refuse(FindingCode::OrphanScale, "it is stored both quantized and as it is");
        }
        for (const char* part : {"act_quant_scale", "act_quant_zero_point", "act_per_tensor_scale"})
            m_weight.takeArray(m_stem + part);
        if (m_weight.takeArray(m_stem + "act_pre_scale") != nullptr)
            m_weight.refuse(FindingCode::UnknownLayout,
                            "its inputs are rescaled by an act_pre_scale (AWQ, SmoothQuant)");
    }

    /// The metadata lists the tensor's arrays, so an optional one that is lost can be told.
    void expectArrays(const Assembly& assembly, const Config& parts)
    {
        for (const char* part : {"zero_point", "per_tensor_scale"}) {
            const std::string name = modulePrefix(m_weight.codes().name) + m_stem + part;
            if (std::ranges::find(parts, Config(part)) != parts.end() && assembly.find(name) == nullptr)
                m_weight.refuse(FindingCode::MissingPart, fmt::format("its {} is missing", part),
                                {name, "none"});
        }
    }

    void addFp8()
    {
        m_weight.setCodeType(CodeType::Fp8);
        if (!fp8Spec(m_weight.codes().dtype))
            m_weight.expectCodes(DType::F8E4M3);
        expectDeclaredBlocks();
        m_weight.addFp8();
    }

    void addIntegers(int bits)
    {
        m_weight.setCodeType(bits == 8 ? CodeType::Int8 : CodeType::PackedIntegers);
        m_weight.expectCodes(DType::I8);
        expectDeclaredBlocks();
        GridReader zeros = zeroPoints();
        Packing packing = m_weight.bytePacking(signedCodebook(bits), m_weight.scales());
        packing.zeros = std::move(zeros);
        if (bits < 8) {
            packing.codes = narrowedCodes(std::move(packing.codes), m_weight.codes(), bits);
            packing.codeBits = bits;
            m_weight.info().dtype = fmt::format("I{}", bits);
        }
        m_weight.add(std::move(packing));
    }

    void addMxfp8(DType dtype)
    {
        m_weight.setCodeType(CodeType::Mxfp8);
        m_weight.expectCodes(dtype);
        m_weight.add(m_weight.bytePacking(floatCodebook(dtype == DType::F8E4M3 ? "e4m3" : "e5m2"),
                                          groupScales(mxTiling, DType::F8E8M0)));
    }

    void addMxfp4()
    {
        m_weight.setCodeType(CodeType::Mxfp4);
        m_weight.expectNibbles();
        m_weight.addE2m1(groupScales(mxTiling, DType::F8E8M0));
    }

    void addNvfp4(const Assembly& assembly)
    {
        m_weight.setCodeType(CodeType::Nvfp4);
        m_weight.expectNibbles();
        GridReader scales = groupScales(nvfp4Tiling, DType::F8E4M3);
        const std::string leaf = m_stem + "per_tensor_scale";
        if (assembly.find(modulePrefix(m_weight.codes().name) + leaf) != nullptr)
            scales = m_weight.withTensorScale(std::move(scales), leaf, false);
        m_weight.addE2m1(std::move(scales));
    }

private:
    /// `block_size` has a side for each dimension.
    std::optional<ScaleTiling> declaredTiling()
    {
        const TensorInfo& info = m_weight.info();
        const Config& sides = configMember(m_attributes, "block_size");
        const auto isSide = [](const Config& side) {
            return side.is_number_unsigned() && side >= 1 && side <= INT32_MAX;
        };
        if (!sides.is_array() || sides.size() != info.shape.size() || !std::ranges::all_of(sides, isSide))
            return std::nullopt;
        const auto block = sides.get<std::vector<std::int64_t>>();
        if (std::ranges::equal(block, info.shape))
            return tensorTiling;
        const bool isStack = block.size() == 3 && block[0] == 1 && info.matrices() == info.shape[0];
        if (block.size() != 2 && !isStack)
            return std::nullopt;
        const Extent tile{block[block.size() - 2], block.back()};
        const Extent matrix = info.storedExtent();
        if (tile == matrix)
            return tensorTiling;
        if (tile == Extent{1, matrix.cols})
            return channelTiling;
        if (tile == Extent{matrix.rows, 1})
            return ScaleTiling{ScaleSpan::Channel, channelTiling.tile.transposed()};
        return ScaleTiling{tile.rows == 1 ? ScaleSpan::Group : ScaleSpan::Block, tile};
    }

    void expectDeclaredBlocks()
    {
        if (const std::optional<ScaleTiling> tiling = declaredTiling()) {
            m_weight.expectTiling(*tiling);
            return;
        }
        m_weight.refuse(FindingCode::UnknownLayout,
                        fmt::format("its block_size is {}, which is not read for a weight of {}",
                                    excerpt(configText(configMember(m_attributes, "block_size"), -1)),
                                    shapeText(m_weight.info().shape)));
    }

    GridReader groupScales(const ScaleTiling& tiling, DType dtype)
    {
        if (configMember(m_attributes, "block_size") != tiling.tile.cols)
            m_weight.refuse(FindingCode::UnknownLayout,
                            fmt::format("its block_size is not {}", tiling.tile.cols));
        if (configMember(m_attributes, "is_swizzled_scales") == true)
            return swizzledScales(m_weight, tiling, dtype, torchaoSwizzleLabel);
        m_weight.relabelScale(dtype);
        m_weight.expectTiling(tiling);
        return m_weight.scales();
    }

    GridReader zeroPoints()
    {
        const StoredTensor* zeros = m_weight.takeArray(m_stem + "zero_point");
        if (zeros == nullptr || !m_weight.isSound())
            return {};
        if (zeros->dtype == DType::I8 && zeros->shape == m_weight.scale().shape)
            return tileValues(*zeros, m_weight.grid());
        m_weight.refuse(FindingCode::ZeroPointShape,
                        fmt::format("its zero points are {} {}, but its scales need I8 {}",
                                    dtypeName(zeros->dtype), shapeText(zeros->shape),
                                    shapeText(m_weight.scale().shape)),
                        {shapeText(m_weight.scale().shape), shapeText(zeros->shape)});
        return {};
    }

    std::string m_stem; ///< "_weight_"
    const Config& m_attributes;
    ScaledWeight m_weight;
};

void addTorchaoWeight(Assembly& assembly, const StoredTensor& codes, const std::string& parameter)
{
    const std::string name = modulePrefix(codes.name) + parameter;
    const auto text = assembly.metadata().find(std::string(assembly.localName(name)));
    if (text == assembly.metadata().end()) {
        throw inputError(
            "{} holds torchao's codes for {}, but not the metadata that says how to decode them.",
            codes.source->name(), excerpt(name));
    }
    const Config description = parseConfig(text->second, "The metadata " + excerpt(name));
    const Config& attributes = configMember(description, "_data");
    const std::string type = configString(description, "_type");
    const std::string element =
        configString(configMember(attributes, type == "MXTensor" ? "elem_dtype" : "target_dtype"), "_data");
    const bool isNarrowInteger = element.size() == 4 && element >= "int1" && element <= "int8";

    TorchaoWeight weight(assembly, codes, parameter, attributes);
    weight.expectArrays(assembly, configMember(description, "_tensor_data_names"));
    if (type == "Float8Tensor") {
        weight.addFp8();
    } else if (type == "Int8Tensor") {
        weight.addIntegers(8);
    } else if (type == "IntxUnpackedToInt8Tensor" && isNarrowInteger) {
        weight.addIntegers(element.back() - '0');
    } else if (type == "MXTensor" && isAmong(element, {"float8_e4m3fn", "float8_e5m2"})) {
        weight.addMxfp8(element == "float8_e5m2" ? DType::F8E5M2 : DType::F8E4M3);
    } else if (type == "MXTensor" && element == "float4_e2m1fn_x2") {
        weight.addMxfp4();
    } else if (type == "NVFP4Tensor") {
        weight.addNvfp4(assembly);
    } else {
        throw inputError("{} holds {} as torchao's {}{}, which quantloupe does not read.",
                         codes.source->name(), excerpt(name), excerpt(type),
                         element.empty() ? "" : " of " + excerpt(element));
    }
}

} // namespace

bool isTorchaoMetadata(std::string_view key, std::string_view value)
{
    return key == "tensor_names" || value.starts_with(R"({"_type":)");
}

std::string unreadTorchaoVariant(const Assembly& assembly)
{
    const bool isPickled =
        assembly.declared() == Convention::Torchao && !assembly.metadata().contains("tensor_names");
    return isPickled ? "torchao, in a form other than its safetensors" : "";
}

void assembleTorchao(Assembly& assembly)
{
    for (const StoredTensor* codes : assembly.remaining()) {
        const std::string parameter = torchaoParameterOf(*codes);
        if (!parameter.empty() && assembly.find(codes->name) != nullptr)
            addTorchaoWeight(assembly, *codes, parameter);
    }
}

} // namespace quantloupe
