#pragma once

#include "core/containers/stored_tensor.h"

#include <array>

namespace quantloupe {

struct GgufPlainType {
    std::uint32_t id;
    DType dtype;
};

struct GgufBlockType {
    std::uint32_t id;
    BlockType blocks;
};

inline constexpr auto ggufPlainTypes = std::to_array<GgufPlainType>({
    {0, DType::F32},
    {1, DType::F16},
    {24, DType::I8},
    {25, DType::I16},
    {26, DType::I32},
    {27, DType::I64},
    {28, DType::F64},
    {30, DType::BF16},
});

/// The numbers that neither table has, below the last, are of types that ggml has retired.
inline constexpr auto ggufBlockTypes = std::to_array<GgufBlockType>({
    {2, {"Q4_0", 32, 18}},      {3, {"Q4_1", 32, 20}},      {6, {"Q5_0", 32, 22}},
    {7, {"Q5_1", 32, 24}},      {8, {"Q8_0", 32, 34}},      {9, {"Q8_1", 32, 36}},
    {10, {"Q2_K", 256, 84}},    {11, {"Q3_K", 256, 110}},   {12, {"Q4_K", 256, 144}},
    {13, {"Q5_K", 256, 176}},   {14, {"Q6_K", 256, 210}},   {15, {"Q8_K", 256, 292}},
    {16, {"IQ2_XXS", 256, 66}}, {17, {"IQ2_XS", 256, 74}},  {18, {"IQ3_XXS", 256, 98}},
    {19, {"IQ1_S", 256, 50}},   {20, {"IQ4_NL", 32, 18}},   {21, {"IQ3_S", 256, 110}},
    {22, {"IQ2_S", 256, 82}},   {23, {"IQ4_XS", 256, 136}}, {29, {"IQ1_M", 256, 56}},
    {34, {"TQ1_0", 256, 54}},   {35, {"TQ2_0", 256, 66}},   {39, {"MXFP4", 32, 17}},
    {40, {"NVFP4", 64, 36}},    {41, {"Q1_0", 128, 18}},    {42, {"Q2_0", 64, 18}},
    {43, {"F8_E4M3", 1, 1}},
});

/// Stands for any type that the tables lack. See StoredTensor::unknownType.
inline constexpr BlockType unknownGgufBlocks{"unknown", 1, 0};

} // namespace quantloupe
