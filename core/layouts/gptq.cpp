// GPTQ: `qweight` is transposed and packed along the inputs, `qzeros` is packed along the outputs, and
// `g_idx` gives each input's group.

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/auto_round.h"
#include "core/layouts/layout.h"
#include "core/layouts/readers.h"
#include "core/layouts/settings.h"
#include "core/layouts/weight_arrays.h"
#include "core/layouts/word_columns.h"

#include <nlohmann/json.hpp>

#include <bit>

namespace quantloupe {
namespace {

struct GptqSettings {
    std::optional<std::int64_t> bits;
    std::optional<std::int64_t> groupSize;
    bool isShuffled = false;
    bool hasAnyWidth = false; ///< auto-round also packs 5, 6 and 7 bits.
    /// What to add to a stored zero point: 1 in v1 and 0 in v2. Only a config can tell.
    std::optional<int> zeroOffset;
};

GptqSettings declaredGptqSettings(const Config& config)
{
    const auto isTrue = [&](const char* key) { return configMember(config, key) == true; };
    requireKnownVariant(config, "GPTQ", "is_marlin_format", {"false"});
    requireKnownVariant(config, "GPTQ", "pack_dtype", {"int32", "torch.int32"});
    requireKnownVariant(config, "GPTQ", "bits", {"2", "3", "4", "8"});
    GptqSettings settings{.isShuffled = isTrue("desc_act") && !isTrue("static_groups"),
                          .zeroOffset = 2 - declaredGptqVersion(config)};
    for (const char* key : {"format", "checkpoint_format"})
        requireKnownVariant(config, "GPTQ", key, {"gptq", "gptq_v2"});
    // `dynamic` gives layers sizes of their own by regular expressions. Their arrays tell the same.
    if (configMember(config, "dynamic").empty()) {
        settings.bits = declaredSize(config, {"bits"});
        settings.groupSize = declaredSize(config, {"group_size"});
    }
    return settings;
}

GptqSettings autoRoundGptqSettings(const Config& config)
{
    requireKnownVariant(config, "auto-round", "bits", {"2", "3", "4", "5", "6", "7", "8"});
    return {.bits = sizeOfAllAutoRoundLayers(config, "bits"),
            .groupSize = sizeOfAllAutoRoundLayers(config, "group_size"),
            .hasAnyWidth = true,
            .zeroOffset = 2 - declaredGptqVersion(config)};
}

bool hasGptqShapes(const Assembly& assembly, const std::string& module)
{
    const StoredTensor* codes = assembly.find(module + "qweight");
    const StoredTensor* scales = assembly.find(module + "scales");
    return codes != nullptr && scales != nullptr && assembly.find(module + "qzeros") != nullptr &&
           codes->shape.size() == 2 && scales->shape.size() == 2 && codes->shape[1] == scales->shape[1];
}

int bitsOfZeroPoints(const StoredTensor& zeros, std::int64_t outputs, bool hasAnyWidth)
{
    for (int bits = 2; bits <= 8; ++bits) {
        if ((hasAnyWidth || bits <= 4 || bits == 8) && outputs * bits == requireMatrix(zeros).cols * 32)
            return bits;
    }
    throw Misfit(FindingCode::ScaleShape,
                 fmt::format("{} is {}, which is not {} bits for each of {} outputs", zeros.name,
                             shapeText(zeros.shape), hasAnyWidth ? "2 to 8" : "2, 3, 4 or 8", outputs));
}

/// The last group may be short, so 192 inputs in two groups are 96 and 96, or 128 and 64.
std::int64_t inferGroupSize(std::int64_t inputs, std::int64_t groups, bool hasIndex)
{
    const std::int64_t even = ceilDiv(inputs, groups);
    const auto usual = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(even));
    if (groups == 1 || ceilDiv(inputs, usual) != groups)
        return even;
    if (!hasIndex && usual != even && inputs % groups == 0) {
        throw Misfit(FindingCode::ScaleShape,
                     fmt::format("its groups may be of {} or of {}, and no config says which", even, usual));
    }
    return usual;
}

CodeReader gptqCodes(const StoredTensor& words, int bits)
{
    return [columns = std::make_shared<WordColumns>(words), bits](const Rect& rect, std::uint8_t* out) {
        // From a field that starts a word.
        const std::int64_t skipped = rect.col % 32;
        const std::int64_t first = (rect.col - skipped) * bits / 32;
        WordColumns::Cursor cursor(*columns, first, ceilDiv(rect.endCol() * bits, 32) - first);
        for (std::int64_t row = rect.row; row < rect.endRow(); ++row, out += rect.cols) {
            unpackFields(reinterpret_cast<const std::byte*>(cursor.column(row)), bits, FieldOrder::LowFirst,
                         skipped, rect.cols, out);
        }
    };
}

/// A v1 zero point of 0 has wrapped round, and wraps back.
GridReader gptqZeros(const StoredTensor& words, int bits, int offset)
{
    const CodeReader fields = fieldColumns(words, bits, [](std::int64_t output) { return output; });
    return [fields, bits, offset](const Rect& tiles, float* out) {
        std::vector<std::uint8_t> stored(tiles.area());
        fields(tiles, stored.data());
        std::ranges::transform(
            stored, out, [&](int zero) { return static_cast<float>((zero + offset) & ((1 << bits) - 1)); });
    };
}

GroupReader gptqGroups(const StoredTensor& index, std::int64_t groups)
{
    return [index, groups](std::int64_t first, std::int64_t count, std::int32_t* out) {
        index.read(first * 4, std::as_writable_bytes(std::span(out, count)));
        for (std::int64_t i = 0; i < count; ++i) {
            if (out[i] < 0 || out[i] >= groups) {
                throw inputError("{} in {} puts input {} in group {}, but the groups are 0 to {}.",
                                 index.name, index.source->name(), first + i, out[i], groups - 1);
            }
        }
    };
}

/// Symmetric zero points are all the middle code, which gives the version away. Others do not.
int assumeZeroOffset(Assembly& assembly, const StoredTensor& zeros, int bits, std::int64_t outputs)
{
    std::vector<float> sample(std::min<std::int64_t>(outputs, 4096));
    gptqZeros(zeros, bits, 0)({0, 0, 0, std::ssize(sample), 1}, sample.data());
    const auto allAre = [&](int code) { return std::ranges::count(sample, code) == std::ssize(sample); };
    const int middle = 1 << (bits - 1);
    const int offset = allAre(middle) ? 0 : 1;
    if (allAre(middle - offset)) {
        assembly.addFinding(
            {FindingCode::GptqVersionAssumed, Severity::Note, std::nullopt,
             fmt::format("No config gives the GPTQ version. It is read as v{}, since {} starts "
                         "with the zero points of a symmetric model of that version.",
                         2 - offset, zeros.name)});
    } else {
        assembly.addFinding(
            {FindingCode::GptqVersionAssumed, Severity::Warning, std::nullopt,
             "No config gives the GPTQ version. It is read as v1, the usual one; if it is v2, "
             "every weight is one step too low. Put its quantize_config.json beside it."});
    }
    return offset;
}

Packing gptqPacking(Assembly& assembly, const WeightArrays& arrays, GptqSettings& settings, TensorInfo& info)
{
    const StoredTensor& codes = arrays.require("qweight", DType::I32);
    const StoredTensor& zeros = arrays.require("qzeros", DType::I32);
    const StoredTensor& scales = arrays.requireFloats("scales");
    const StoredTensor* index =
        arrays.find("g_idx") != nullptr ? &arrays.require("g_idx", DType::I32) : nullptr;

    const auto [words, outputs] = requireMatrix(codes);
    const int bits = settings.bits ? static_cast<int>(*settings.bits)
                                   : bitsOfZeroPoints(zeros, outputs, settings.hasAnyWidth);
    const std::int64_t inputs = index != nullptr ? elementCount(index->shape) : words * 32 / bits;
    std::int64_t groupSize = settings.groupSize
                                 ? *settings.groupSize
                                 : inferGroupSize(inputs, requireMatrix(scales).rows, index != nullptr);
    groupSize = groupSize == -1 ? inputs : std::min(groupSize, inputs);
    const std::int64_t groups = ceilDiv(inputs, groupSize);

    const std::string reason =
        fmt::format("a {}-bit weight of [{}, {}] in groups of {}", bits, outputs, inputs, groupSize);
    requireShape(codes, {ceilDiv(inputs * bits, 32), outputs}, reason);
    info.shape = {outputs, inputs};
    requireShape(scales, {groups, outputs}, reason);
    requireShape(zeros, {groups, ceilDiv(outputs * bits, 32)}, reason);
    if (index == nullptr && settings.isShuffled && groups > 1)
        throw Misfit(FindingCode::MissingScale, "the config says desc_act, and its g_idx is missing",
                     {"g_idx", "none"});
    if (!settings.zeroOffset)
        settings.zeroOffset = assumeZeroOffset(assembly, zeros, bits, outputs);

    return {.codes = gptqCodes(codes, bits),
            .codeBits = bits,
            .codebook = unsignedCodebook(),
            .tile = {1, groupSize},
            .scales = floatColumns(scales),
            .zeros = gptqZeros(zeros, bits, *settings.zeroOffset),
            .groups = index != nullptr ? gptqGroups(*index, groups) : GroupReader()};
}

} // namespace

void assembleGptq(Assembly& assembly)
{
    const bool isDeclared = declaredPacking(assembly.config()) == Convention::Gptq;
    if (!isDeclared && assembly.declared() != Convention::None)
        return;
    GptqSettings settings;
    if (isDeclared) {
        settings = assembly.declared() == Convention::AutoRound
                       ? autoRoundGptqSettings(assembly.quantization())
                       : declaredGptqSettings(assembly.quantization());
    }
    const std::vector<std::string> modules = modulesWith(assembly, {"qweight", "qzeros", "g_idx"});
    // Without a config, one whole weight shows whose the damaged ones are.
    if (!isDeclared &&
        std::ranges::none_of(modules, [&](const auto& module) { return hasGptqShapes(assembly, module); }))
        return;
    for (const std::string& module : modules) {
        WeightArrays arrays(assembly, module + "weight", module,
                            {Convention::Gptq, CodeType::PackedIntegers, ScaleSpan::Group});
        arrays.take({"qweight", "qzeros", "scales", "g_idx"});
        arrays.add([&](TensorInfo& info) { return gptqPacking(assembly, arrays, settings, info); });
    }
}

} // namespace quantloupe
