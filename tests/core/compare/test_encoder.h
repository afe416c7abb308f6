#pragma once

// A quantizer that shares no code with the product's, and makes mistakes on request.

#include "tests/support/gguf_files.h"

#include <array>
#include <cmath>
#include <functional>

namespace quantloupe::test {

inline constexpr std::array testLayouts{"fp8-block", "fp8-channel", "fp8-tensor", "int8",
                                        "int4",      "gptq",        "awq",        "q4_0"};

struct TestMatrix {
    std::string name;
    Shape shape; ///< A stack of experts has three dimensions.
    std::vector<float> values;

    std::int64_t cols() const { return shape.back(); }
    std::int64_t rows() const { return std::ssize(values) / cols(); }

    TestMatrix transposed() const
    {
        TestMatrix turned{name, {cols(), rows()}, values};
        for (std::int64_t at = 0; at < std::ssize(values); ++at)
            turned.values[(at % cols() * rows()) + (at / cols())] = values[at];
        return turned;
    }
};

struct TestFault {
    /// What is stored in place of a tile's scale, once its codes are chosen.
    std::function<float(float scale, std::int64_t tile)> scale;
    int zeroShift = 0;
    bool swapsNibbles = false;
};

struct TestModel {
    std::vector<RawTensor> arrays;
    std::string quantization = "null";
    std::string family = "llama";
    std::string gguf; ///< A whole file, in place of the rest.

    fs::path write(const fs::path& folder) const
    {
        if (!gguf.empty()) {
            writeFile(folder / "model.gguf", gguf);
            return folder / "model.gguf";
        }
        writeFile(folder / "model.safetensors", safetensorsBytes(arrays));
        writeFile(folder / "config.json",
                  R"({"model_type":")" + family + R"(","quantization_config":)" + quantization + "}");
        return folder;
    }
};

struct TestCodes {
    Extent grid;
    std::vector<float> scales;
    std::vector<std::uint8_t> codes;
    std::vector<float> decoded;
};

/// The nearest E4M3 value, and its code.
inline std::pair<float, int> nearestE4m3(float value)
{
    const int exponent = std::max(std::ilogb(value), -6);
    const float steps = std::nearbyint(std::ldexp(std::abs(value), 3 - exponent));
    return {std::copysign(std::ldexp(steps, exponent - 3), value),
            (value < 0 ? 128 : 0) + ((exponent + 6) * 8) + static_cast<int>(steps)};
}

/// Four-bit codes have a zero point of 8.
inline TestCodes codesForTest(const TestMatrix& matrix, const std::string& layout, const TestFault& fault)
{
    const bool isFp8 = layout.starts_with("fp8");
    const std::map<std::string, Extent> tiles{{"fp8-block", {128, 128}},
                                              {"fp8-channel", {1, matrix.cols()}},
                                              {"int8", {1, matrix.cols()}},
                                              {"fp8-tensor", {matrix.rows(), matrix.cols()}},
                                              {"q4_0", {1, 32}}};
    const Extent tile = tiles.contains(layout) ? tiles.at(layout) : Extent{1, 128};
    const float integerTop = layout == "int8" ? 127 : 7.49F;
    TestCodes out{Extent{matrix.rows(), matrix.cols()}.inTiles(tile)};
    out.scales.resize(out.grid.area());
    const auto scaleOf = [&](std::int64_t at) -> float& {
        return out
            .scales[(at / matrix.cols() / tile.rows * out.grid.cols) + (at % matrix.cols() / tile.cols)];
    };
    for (std::int64_t at = 0; at < std::ssize(matrix.values); ++at)
        scaleOf(at) = layout == "fp8-unscaled"
                          ? 1
                          : std::max(scaleOf(at), std::abs(matrix.values[at]) / (isFp8 ? 448 : integerTop));
    for (std::int64_t at = 0; at < std::ssize(matrix.values); ++at) {
        const float scaled = matrix.values[at] / scaleOf(at);
        const auto whole = static_cast<int>(std::lround(scaled));
        const int nibble = std::clamp(whole + 8 - fault.zeroShift, 0, 15);
        const auto [value, code] =
            isFp8 ? nearestE4m3(scaled)
                  : std::pair(static_cast<float>(whole), layout == "int8" ? whole : nibble);
        out.codes.push_back(static_cast<std::uint8_t>(code));
        out.decoded.push_back(value * scaleOf(at));
    }
    for (std::int64_t index = 0; fault.scale && index < out.grid.area(); ++index)
        out.scales[index] = fault.scale(out.scales[index], index);
    return out;
}

inline TestMatrix roundedForTest(const TestMatrix& matrix, const std::string& layout)
{
    return {matrix.name, matrix.shape, codesForTest(matrix, layout, {}).decoded};
}

inline TestModel encodeForTest(const TestMatrix& matrix, const std::string& layout,
                               const TestFault& fault = {})
{
    const TestCodes coded = codesForTest(matrix, layout, fault);
    const std::string& name = matrix.name;
    const std::string module = name.substr(0, name.rfind('.') + 1);
    const std::int64_t rows = matrix.rows();
    const std::int64_t cols = matrix.cols();
    const std::int64_t groups = coded.grid.cols;
    const TestMatrix scales{"", {coded.grid.rows, groups}, coded.scales};
    // Nibble i of the stream is element sourceOf(i).
    const auto packed = [&](const std::function<std::int64_t(std::int64_t)>& sourceOf) {
        std::vector<std::uint8_t> bytes(coded.codes.size() / 2);
        for (std::int64_t i = 0; i < rows * cols; ++i)
            bytes[i / 2] |= coded.codes[sourceOf(i)] << ((i % 2 == 1) != fault.swapsNibbles ? 4 : 0);
        return bytesOf(bytes);
    };
    const auto compressed = [](const std::string& format, const std::string& weights) {
        return R"({"quant_method":"compressed-tensors","quantization_status":"compressed","format":")" +
               format + R"(","config_groups":{"g":{"targets":["Linear"],"weights":{"symmetric":true,)" +
               weights + "}}}}";
    };
    const RawTensor bytes{name, layout == "int8" ? "I8" : "F8_E4M3", matrix.shape, bytesOf(coded.codes)};
    const RawTensor scale = floatTensor(name + "_scale", scales.shape, scales.values);

    if (layout == "fp8-unscaled")
        return {{bytes}};
    if (layout == "fp8-tensor")
        return {{bytes, floatTensor(scale.name, {}, scales.values)}, R"({"quant_method":"fp8"})"};
    if (layout == "fp8-channel")
        return {{bytes, scale}, R"({"quant_method":"fbgemm_fp8"})"};
    if (layout == "fp8-block") {
        Shape grid = matrix.shape;
        grid.back() /= 128;
        grid[grid.size() - 2] /= 128;
        return {{bytes, floatTensor(name + "_scale_inv", grid, scales.values)},
                R"({"quant_method":"fp8","weight_block_size":[128,128]})"};
    }
    if (layout == "int8")
        return {{bytes, scale},
                compressed("int-quantized", R"("type":"int","num_bits":8,"strategy":"channel")")};
    if (layout == "int4") {
        return {
            {{name + "_packed", "I32", {rows, cols / 8}, packed(std::identity())},
             scale,
             {name + "_shape", "I64", {2}, bytesOf(matrix.shape)}},
            compressed("pack-quantized", R"("type":"int","num_bits":4,"strategy":"group","group_size":128)")};
    }
    if (layout == "mlx") {
        std::vector<float> biases = codesForTest(matrix, layout, {}).scales;
        for (float& bias : biases)
            bias *= -8;
        return {{{name, "U32", {rows, cols / 8}, packed(std::identity())},
                 floatTensor(module + "scales", scales.shape, scales.values, DType::F16),
                 floatTensor(module + "biases", scales.shape, biases, DType::F16)},
                R"({"bits":4,"group_size":128})"};
    }
    if (layout == "q4_0") {
        const std::string nibbles =
            packed([](std::int64_t i) { return (i / 32 * 32) + (i % 2 * 16) + (i % 32 / 2); });
        const std::string halves = floatTensor("", scales.shape, scales.values, DType::F16).bytes;
        std::string blocks;
        for (std::size_t block = 0; block < scales.values.size(); ++block)
            blocks += halves.substr(2 * block, 2) + nibbles.substr(16 * block, 16);
        return {.gguf = ggufBytes({}, {{name, matrix.shape, 2, blocks}})};
    }
    const RawTensor columns =
        floatTensor(module + "scales", {groups, rows}, scales.transposed().values, DType::F16);
    const RawTensor zeros{module + "qzeros",
                          "I32",
                          {groups, rows / 8},
                          std::string(groups * rows / 2, layout == "gptq" ? '\x77' : '\x88')};
    if (layout == "gptq") {
        const std::string words =
            packed([=](std::int64_t i) { return (i / 8 % rows * cols) + (i / 8 / rows * 8) + (i % 8); });
        return {{{module + "qweight", "I32", {cols / 8, rows}, words}, zeros, columns},
                R"({"quant_method":"gptq","bits":4,"group_size":128})"};
    }
    const std::string words = packed([=](std::int64_t i) {
        constexpr std::array order{0, 2, 4, 6, 1, 3, 5, 7};
        return (((i % rows / 8 * 8) + order[i % 8]) * cols) + (i / rows);
    });
    return {{{module + "qweight", "I32", {cols, rows / 8}, words}, zeros, columns},
            R"({"quant_method":"awq","bits":4,"group_size":128,"version":"gemm"})"};
}

} // namespace quantloupe::test
