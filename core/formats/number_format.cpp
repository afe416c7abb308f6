#include "core/formats/number_format.h"

#include <quantloupe/fp8_format.h>

#include <algorithm>
#include <array>

namespace quantloupe {
namespace {

using Specials = FloatSpec::Specials;

constexpr NumberFormat ocpFormat(Fp8Format format, Specials specials, std::string_view description)
{
    const FloatSpec spec{format.exponentBits(), format.mantissaBits(), format.exponentBias(),
                         format.maxValue(), specials};
    return {format.name(), description, 8, spec, format.dtype()};
}

constexpr auto formatRows = std::to_array<NumberFormat>({
    ocpFormat(Fp8Format::E4M3, Specials::Nan, "FP8 for weights (OCP; \"fn\" in PyTorch)"),
    ocpFormat(Fp8Format::E5M2, Specials::Ieee, "FP8 with more range and less precision (OCP)"),
    {"e4m3fnuz", "E4M3 as AMD's MI300 has it", 8, FloatSpec{4, 3, 8, 240, Specials::Unsigned},
     DType::F8E4M3Fnuz},
    {"e5m2fnuz", "E5M2 as AMD's MI300 has it", 8, FloatSpec{5, 2, 16, 57344, Specials::Unsigned},
     DType::F8E5M2Fnuz},
    {"e2m1", "FP4, the element of MXFP4 and NVFP4", 4, FloatSpec{2, 1, 1, 6, Specials::None}, DType::F4},
    {"int2", "2-bit integer", 2, std::nullopt, std::nullopt},
    {"int3", "3-bit integer", 3, std::nullopt, std::nullopt},
    {"int4", "4-bit integer", 4, std::nullopt, DType::I4},
    {"int5", "5-bit integer", 5, std::nullopt, std::nullopt},
    {"int6", "6-bit integer", 6, std::nullopt, std::nullopt},
    {"int7", "7-bit integer", 7, std::nullopt, std::nullopt},
    {"int8", "8-bit integer", 8, std::nullopt, DType::I8},
});

} // namespace

std::span<const NumberFormat> numberFormats()
{
    return formatRows;
}

const NumberFormat* findNumberFormat(std::string_view name)
{
    const auto* format = std::ranges::find(formatRows, name, &NumberFormat::name);
    return format == formatRows.end() ? nullptr : format;
}

std::optional<FloatSpec> fp8Spec(DType dtype)
{
    for (const NumberFormat& format : formatRows) {
        if (format.bits == 8 && format.dtype == dtype)
            return format.floating;
    }
    return std::nullopt;
}

std::vector<DType> fp8Types()
{
    std::vector<DType> types;
    for (const NumberFormat& format : formatRows) {
        if (format.dtype && fp8Spec(*format.dtype))
            types.push_back(*format.dtype);
    }
    return types;
}

} // namespace quantloupe
