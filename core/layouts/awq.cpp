// AWQ's GEMM packing: `qweight` and `qzeros` have inputs or groups as rows, and eight outputs in each word.

#include "core/layouts/auto_round.h"
#include "core/layouts/layout.h"
#include "core/layouts/settings.h"
#include "core/layouts/weight_arrays.h"
#include "core/layouts/word_columns.h"

#include <fmt/core.h>

namespace quantloupe {
namespace {

/// Even outputs fill the low half of a word, and odd ones the high half.
CodeReader awqNibbles(const StoredTensor& words)
{
    return fieldColumns(
        words, 4, [](std::int64_t output) { return (output / 8 * 8) + (output % 2 * 4) + (output % 8 / 2); });
}

GridReader awqZeros(const StoredTensor& words)
{
    return [nibbles = awqNibbles(words)](const Rect& tiles, float* out) {
        std::vector<std::uint8_t> zeros(tiles.area());
        nibbles(tiles, zeros.data());
        std::ranges::copy(zeros, out);
    };
}

bool hasAwqShapes(const Assembly& assembly, const std::string& module)
{
    const StoredTensor* codes = assembly.find(module + "qweight");
    const StoredTensor* scales = assembly.find(module + "scales");
    return codes != nullptr && scales != nullptr && assembly.find(module + "qzeros") != nullptr &&
           assembly.find(module + "g_idx") == nullptr && codes->shape.size() == 2 &&
           scales->shape.size() == 2 && codes->shape[1] == scales->shape[1] / 8;
}

Packing awqPacking(const WeightArrays& arrays, std::optional<std::int64_t> declaredGroup, TensorInfo& info)
{
    const StoredTensor& codes = arrays.require("qweight", DType::I32);
    const StoredTensor& zeros = arrays.require("qzeros", DType::I32);
    const StoredTensor& scales = arrays.requireFloats("scales");

    const auto [inputs, words] = requireMatrix(codes);
    const std::int64_t outputs = words * 8;
    info.shape = {outputs, inputs};
    // AWQ has no short last group, so the shapes give the size.
    const std::int64_t size = declaredGroup ? *declaredGroup : ceilDiv(inputs, requireMatrix(scales).rows);
    const std::int64_t groupSize = size == -1 ? inputs : size;
    const std::string reason =
        fmt::format("a weight of {} in groups of {}", shapeText(info.shape), groupSize);
    if (inputs % groupSize != 0)
        throw Misfit(FindingCode::ScaleShape, fmt::format("it is {}, which do not divide its rows", reason));
    const std::int64_t groups = inputs / groupSize;
    requireShape(scales, {groups, outputs}, reason);
    requireShape(zeros, {groups, words}, reason);

    return {.codes = awqNibbles(codes),
            .codebook = unsignedCodebook(),
            .tile = {1, groupSize},
            .scales = floatColumns(scales),
            .zeros = awqZeros(zeros)};
}

} // namespace

void assembleAwq(Assembly& assembly)
{
    const bool isDeclared = declaredPacking(assembly.config()) == Convention::Awq;
    if (!isDeclared && assembly.declared() != Convention::None)
        return;
    std::optional<std::int64_t> groupSize;
    if (isDeclared) {
        const Config& config = assembly.quantization();
        for (const char* key : {"version", "format", "checkpoint_format"})
            requireKnownVariant(config, "AWQ", key, {"gemm"});
        for (const char* key : {"bits", "w_bit"})
            requireKnownVariant(config, "AWQ", key, {"4"});
        groupSize = assembly.declared() == Convention::AutoRound
                        ? sizeOfAllAutoRoundLayers(config, "group_size")
                        : declaredSize(config, {"group_size", "q_group_size"});
    }
    const std::vector<std::string> modules = modulesWith(assembly, {"qweight", "qzeros"});
    // Without a config, one whole weight shows whose the damaged ones are.
    if (!isDeclared &&
        std::ranges::none_of(modules, [&](const auto& module) { return hasAwqShapes(assembly, module); }))
        return;
    for (const std::string& module : modules) {
        WeightArrays arrays(assembly, module + "weight", module,
                            {Convention::Awq, CodeType::PackedIntegers, ScaleSpan::Group});
        arrays.take({"qweight", "qzeros", "scales"});
        arrays.add([&](TensorInfo& info) { return awqPacking(arrays, groupSize, info); });
    }
}

} // namespace quantloupe
