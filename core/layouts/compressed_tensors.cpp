// compressed-tensors: `weight` or `weight_packed`, with `weight_scale`. A weight belongs to the config group
// that its arrays fit, since a group's targets may name Python classes, which no file records.

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/dtype_traits.h"
#include "core/formats/number_format.h"
#include "core/layouts/compressed_config.h"
#include "core/layouts/compressed_words.h"
#include "core/layouts/layout.h"

namespace quantloupe {
namespace {

/// Of an I32 or I64 array.
std::vector<std::int64_t> readIndexes(const StoredTensor& array, std::int64_t first, std::int64_t count)
{
    const auto readAs = [&](auto zero) {
        std::vector<decltype(zero)> values(count);
        array.read(first * sizeof zero, std::as_writable_bytes(std::span(values)));
        return std::vector<std::int64_t>(values.begin(), values.end());
    };
    return array.dtype == DType::I32 ? readAs(std::int32_t{}) : readAs(std::int64_t{});
}

bool isIndexVector(const StoredTensor& array, std::int64_t length)
{
    return (array.dtype == DType::I32 || array.dtype == DType::I64) && array.shape == Shape{length};
}

/// Nearly always it ends in `weight`, but a bare file's matrices have any name.
std::string weightNameOfCodes(const StoredTensor& codes)
{
    constexpr std::string_view suffix = "_packed";
    return codes.name.substr(0, codes.name.size() - (codes.name.ends_with(suffix) ? suffix.size() : 0));
}

class CompressedWeight {
public:
    CompressedWeight(Assembly& assembly, const StoredTensor& codes, const CompressedConfig& config)
        : m_leaf(leafName(weightNameOfCodes(codes))),
          m_weight(assembly, codes, assembly.find(weightNameOfCodes(codes) + "_scale"),
                   {Convention::CompressedTensors}),
          m_config(config), m_zeros(m_weight.takeArray(m_leaf + "_zero_point")),
          m_groups(m_weight.takeArray(m_leaf + "_g_idx")), m_shape(m_weight.takeArray(m_leaf + "_shape"))
    {
        m_weight.rename(weightNameOfCodes(codes));
    }

    void add()
    {
        const DType dtype = m_weight.codes().dtype;
        const bool isPacked = m_weight.codes().name.ends_with("_packed");
        if (isPacked && dtype == DType::I32)
            addWords();
        else if (isPacked)
            addFp4();
        else if (dtype == DType::I8)
            addInt8();
        else
            addFp8();
    }

private:
    void addFp8()
    {
        const bool isMx = m_weight.isSound() && holdsExponents(m_weight.scale());
        m_weight.relabelScale(DType::F8E8M0);
        chooseTiling(false, 8);
        m_weight.setCodeType(isMx && m_weight.tile() == mxTiling.tile ? CodeType::Mxfp8 : CodeType::Fp8);
        requireNoZeros();
        if (GroupReader groups = scatteredGroups()) {
            const Extent matrix = m_weight.info().storedExtent();
            if (m_weight.codes().dtype != DType::F8E4M3)
                m_weight.refuse(FindingCode::UnknownLayout,
                                "its groups are scattered, and its codes are not E4M3");
            m_weight.add({.codes = bitRows(m_weight.codes(), matrix.rows, matrix.cols, 8),
                          .codeBits = 8,
                          .codebook = floatCodebook("e4m3"),
                          .scales = m_weight.scales(),
                          .groups = std::move(groups)});
        } else {
            m_weight.addFp8();
        }
    }

    void addFp4()
    {
        const bool isMx = m_weight.isSound() && holdsExponents(m_weight.scale());
        m_weight.setCodeType(isMx ? CodeType::Mxfp4 : CodeType::Nvfp4);
        requireNoZeros();
        m_weight.expectNibbles();
        m_weight.relabelScale(DType::F8E8M0);
        m_weight.expectTiling(isMx ? mxTiling : nvfp4Tiling);
        if (scatteredGroups())
            m_weight.refuse(FindingCode::UnknownLayout, "its FP4 groups are scattered by a weight_g_idx");
        m_weight.addE2m1(isMx ? m_weight.scales()
                              : m_weight.withTensorScale(m_weight.scales(), m_leaf + "_global_scale", true));
    }

    void addInt8()
    {
        m_weight.setCodeType(CodeType::Int8);
        chooseTiling(true, std::nullopt);
        addIntegers(m_weight.bytePacking(signedCodebook(8), {}), std::nullopt);
    }

    void addWords()
    {
        m_weight.setCodeType(CodeType::PackedIntegers);
        readLogicalShape();
        const std::optional<WordFields> fields = m_weight.isSound() ? chooseFields() : std::nullopt;
        if (!fields) {
            m_weight.addRefused();
            return;
        }
        m_weight.info().dtype = fmt::format("I{}", fields->bits);
        chooseTiling(true, fields->bits);
        addIntegers({.codes = wordRows(m_weight.codes(), m_weight.info().storedExtent(), *fields),
                     .codeBits = fields->bits,
                     .codebook = unsignedCodebook(1 << (fields->bits - 1))},
                    fields);
    }

    void addIntegers(Packing packing, std::optional<WordFields> fields)
    {
        packing.zeros = zeroPoints(fields);
        packing.groups = scatteredGroups();
        packing.scales = m_weight.scales();
        m_weight.add(std::move(packing));
    }

    void readLogicalShape()
    {
        const Shape& words = m_weight.codes().shape;
        if (m_shape == nullptr) {
            m_weight.refuse(FindingCode::MissingPart, "its weight_shape is missing");
            return;
        }
        const TensorInfo& info = m_weight.info();
        if (words.size() < 2 || info.elements() == 0 || info.storedExtent().cols != words.back() ||
            !isIndexVector(*m_shape, std::ssize(words))) {
            m_weight.refuse(
                FindingCode::CodesShape,
                fmt::format("its codes are {} and its weight_shape is {} {}, which make no matrix",
                            shapeText(words), dtypeName(m_shape->dtype), shapeText(m_shape->shape)));
            return;
        }
        const Shape shape = readIndexes(*m_shape, 0, std::ssize(words));
        if (!std::equal(words.begin(), words.end() - 1, shape.begin()) || shape.back() < 1 ||
            shape.back() > 32 * words.back() || !checkedElementCount(shape)) {
            m_weight.refuse(FindingCode::CodesShape,
                            fmt::format("its codes are {}, but its weight_shape says {}", shapeText(words),
                                        shapeText(shape)));
            return;
        }
        m_weight.info().shape = shape;
    }

    std::optional<WordFields> chooseFields()
    {
        const std::int64_t cols = m_weight.info().shape.back();
        const auto fits = [&](WordFields fields) {
            return fields.words(cols) == m_weight.codes().shape.back();
        };
        std::vector<WordFields> fitting;
        for (int bits = 1; bits <= 8; ++bits) {
            const bool isDeclared =
                std::ranges::any_of(m_config.schemes, [&](const CompressedScheme& scheme) {
                    return scheme.isInteger && scheme.bits == bits;
                });
            if ((isDeclared || m_config.schemes.empty()) && fits({bits}))
                fitting.push_back({bits});
            if (isDeclared && 32 % bits != 0 && !m_config.packsAcrossWords && fits({bits, true}))
                fitting.push_back({bits, true});
        }
        if (fitting.size() == 1)
            return fitting.front();
        m_weight.refuse(FindingCode::CodesShape,
                        fmt::format("its codes are {}, which for a weight of {} fits {}",
                                    shapeText(m_weight.codes().shape), shapeText(m_weight.info().shape),
                                    fitting.empty() ? "no declared number of bits" : "several packings"));
        return std::nullopt;
    }

    void chooseTiling(bool isInteger, std::optional<int> bits)
    {
        const TensorInfo& info = m_weight.info();
        const Shape& scale = m_weight.scale().shape;
        if (m_config.schemes.empty() && isInteger && m_config.mayLackArrays && m_zeros == nullptr)
            m_weight.refuse(FindingCode::MissingPart,
                            "with no config, nothing shows whether another shard has its zero points");
        if (m_config.schemes.empty()) {
            m_weight.expectTiling(evidentTilings(info, scale));
            return;
        }

        std::vector<ScaleTiling> tilings;
        std::optional<Extent> fitted;
        bool maySkipZeros = false;
        bool maySkipGroups = false;
        for (const CompressedScheme& scheme : m_config.schemes) {
            if (scheme.isInteger != isInteger || scheme.bits != bits.value_or(scheme.bits))
                continue;
            tilings.push_back(scheme.tiling);
            if (!fitsTiles(info, scale, scheme.tiling.tile))
                continue;
            const Extent tile = scheme.tiling.tile.clippedTo(info.storedExtent());
            if (fitted.value_or(tile) != tile)
                m_weight.refuse(FindingCode::ScaleShape,
                                "its scale fits several config groups, whose tiles differ");
            fitted = tile;
            maySkipZeros = maySkipZeros || scheme.symmetric;
            maySkipGroups = maySkipGroups || !scheme.reordersGroups || tile.cols == info.storedExtent().cols;
        }
        if (tilings.empty()) {
            m_weight.refuse(FindingCode::UndeclaredLayout,
                            fmt::format("no config group has {} weights", info.dtype));
            tilings.push_back(tensorTiling);
        }
        if (fitted && !maySkipZeros && m_zeros == nullptr)
            m_weight.refuse(FindingCode::MissingPart,
                            "it is asymmetric, and its weight_zero_point is missing");
        if (fitted && !maySkipGroups && m_groups == nullptr)
            m_weight.refuse(FindingCode::MissingPart,
                            "its groups are reordered, and its weight_g_idx is missing");
        m_weight.expectTiling(tilings);
    }

    /// Early releases stored the zeros of symmetric floats.
    void requireNoZeros()
    {
        const auto isAsymmetricFloat = [](const CompressedScheme& scheme) {
            return !scheme.isInteger && !scheme.symmetric;
        };
        if (m_zeros != nullptr &&
            (m_config.schemes.empty() || std::ranges::any_of(m_config.schemes, isAsymmetricFloat))) {
            m_weight.refuse(FindingCode::UnknownLayout, "it holds floats with zero points");
        }
    }

    GridReader zeroPoints(std::optional<WordFields> fields)
    {
        if (m_zeros == nullptr || !m_weight.isSound())
            return {};
        const bool isPacked = fields && m_zeros->dtype == DType::I32;
        Shape needed = gridShape(m_weight.info(), m_weight.tile());
        if (isPacked)
            needed[needed.size() - 2] = fields->words(m_weight.grid().rows);
        if (isPacked && m_zeros->shape == needed)
            return wordColumns(*m_zeros, m_weight.grid(), *fields);
        if (m_zeros->dtype == DType::I8 && m_zeros->shape == m_weight.scale().shape)
            return tileValues(*m_zeros, m_weight.grid());
        m_weight.refuse(FindingCode::ZeroPointShape,
                        fmt::format("its zero points are {} {}, but a weight of {} needs {} {}",
                                    dtypeName(m_zeros->dtype), shapeText(m_zeros->shape),
                                    shapeText(m_weight.info().shape), isPacked ? "I32" : "I8",
                                    shapeText(needed)),
                        {shapeText(needed), shapeText(m_zeros->shape)});
        return {};
    }

    GroupReader scatteredGroups()
    {
        if (m_groups == nullptr || !m_weight.isSound())
            return {};
        const std::int64_t cols = m_weight.info().storedExtent().cols;
        if (cols == 0 || !isIndexVector(*m_groups, cols)) {
            m_weight.refuse(FindingCode::GroupIndex,
                            fmt::format("its weight_g_idx is {} {}, but a weight of {} needs I32 [{}]",
                                        dtypeName(m_groups->dtype), shapeText(m_groups->shape),
                                        shapeText(m_weight.info().shape), cols));
            return {};
        }
        if (readIndexes(*m_groups, 0, 1).front() == -1)
            return {};
        return [array = *m_groups, groups = m_weight.grid().cols](std::int64_t first, std::int64_t count,
                                                                  std::int32_t* out) {
            for (const std::int64_t group : readIndexes(array, first, count)) {
                if (group < 0 || group >= groups) {
                    throw inputError("{} in {} names group {}, but there are {}.", excerpt(array.name),
                                     array.source->name(), group, groups);
                }
                *out++ = static_cast<std::int32_t>(group);
            }
        };
    }

    std::string m_leaf;
    ScaledWeight m_weight;
    const CompressedConfig& m_config;
    const StoredTensor* m_zeros;
    const StoredTensor* m_groups;
    const StoredTensor* m_shape;
};

/// Without a config, FP8 with only a scale is nobody's in particular, and is left to the `fp8` layout.
bool holdsCompressedCodes(const Assembly& assembly, const StoredTensor& array, bool isDeclared)
{
    const auto has = [&](const char* suffix) { return assembly.find(array.name + suffix) != nullptr; };
    const std::string_view leaf = leafName(array.name);
    if (leaf == "weight_packed")
        return true;
    if (leaf != "weight") {
        return isDeclared && array.shape.size() == 2 && (leaf.ends_with("_packed") || fp8Spec(array.dtype)) &&
               assembly.find(weightNameOfCodes(array) + "_scale") != nullptr;
    }
    const bool mayBeCodes = array.dtype == DType::I8 ||
                            (fp8Spec(array.dtype) && (isDeclared || has("_zero_point") || has("_g_idx")));
    return mayBeCodes && has("_scale");
}

void dropCalibration(Assembly& assembly, const StoredTensor& weight)
{
    for (const char* suffix : {"_scale", "_global_scale", "_zero_point", "_g_idx", "_shape"}) {
        if (const StoredTensor* part = assembly.find(weight.name + suffix))
            assembly.take(*part);
    }
}

} // namespace

void assembleCompressedTensors(Assembly& assembly)
{
    const CompressedConfig config = readCompressedConfig(assembly);
    if (!config.isDeclared && assembly.declared() != Convention::None)
        return;
    for (const StoredTensor* array : assembly.remaining()) {
        if (holdsCompressedCodes(assembly, *array, config.isDeclared))
            CompressedWeight(assembly, *array, config).add();
        else if (config.keepsValues && leafName(array->name) == "weight" && isComputeType(array->dtype))
            dropCalibration(assembly, *array);
    }
}

} // namespace quantloupe
