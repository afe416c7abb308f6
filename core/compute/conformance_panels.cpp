#include "core/compute/conformance_panels.h"

#include "core/formats/dtype_traits.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

namespace quantloupe {
namespace {

/// Turns a draw from N(0, 1) and its index into a value.
struct SampleKind {
    std::string_view name;
    float (*value)(float normal, std::int64_t index);
};

constexpr float sampleInfinity = std::numeric_limits<float>::infinity();

float sometimesNonfinite(float x, std::int64_t index)
{
    constexpr std::array odd{std::numeric_limits<float>::quiet_NaN(), sampleInfinity, -sampleInfinity};
    return index % 37 == 0 ? odd.at(index % 3) : x;
}

/// Within 20 steps of F32 of a tie or of a power of two, in any format that is not scaled.
float nearlyTied(float x, std::int64_t index)
{
    const float tie = std::ldexp(std::round(x * 4), static_cast<int>(index % 13) - 12);
    return tie == 0 ? 0 : floatOf(bitsOf(tie) + static_cast<std::uint32_t>(index % 41) - 20);
}

constexpr std::array<SampleKind, 14> sampleKinds{{
    {"weights", [](float x, std::int64_t) { return 0.02F * x; }},
    {"heavy-tailed", [](float x, std::int64_t) { return x * x * x * x * x; }},
    {"tied", [](float x, std::int64_t) { return clamped(std::round(x * 8) / 2, -7, 7); }},
    {"nearly tied", nearlyTied},
    {"positive", [](float x, std::int64_t) { return 10 + x; }},
    {"negative", [](float x, std::int64_t) { return -0.001F - (x * x); }},
    {"sparse", [](float x, std::int64_t i) { return i % 211 == 5 ? x : 0 * x; }},
    {"zero", [](float x, std::int64_t) { return 0 * x; }},
    {"non-finite", sometimesNonfinite},
    {"all NaN", [](float, std::int64_t) { return std::numeric_limits<float>::quiet_NaN(); }},
    {"huge", [](float x, std::int64_t) { return clamped(x, -1, 1) * f32Max; }},
    {"subnormal", [](float x, std::int64_t) { return x * 0x1p-130F; }},
    {"exact beside tiny", [](float x, std::int64_t i) { return i % 8 == 0 ? 448 : x * 0x1p-90F; }},
    {"rising", [](float x, std::int64_t i) { return std::ldexp(x, static_cast<int>(i / 16 % 152) - 140); }},
}};

SamplePanel drawPanel(const SampleKind& kind, DType dtype, Extent extent, std::mt19937& random)
{
    std::normal_distribution<float> normal;
    std::vector<float> values(extent.area());
    for (std::int64_t index = 0; index < extent.area(); ++index)
        values[index] = kind.value(normal(random), index);
    SamplePanel panel{fmt::format("{} {} {}x{}", kind.name, dtypeName(dtype), extent.rows, extent.cols),
                      dtype, extent, std::vector<std::byte>(byteCount(dtype, extent.area()))};
    narrowScalar(values.data(), values.size(), dtype, panel.bytes.data());
    return panel;
}

/// From 10^-decades to 10^decades, and some zeros.
std::vector<float> drawWeights(std::int64_t count, float decades, std::mt19937& random)
{
    std::uniform_real_distribution<float> exponent(-decades, decades);
    std::vector<float> weights(count);
    for (std::int64_t index = 0; index < count; ++index)
        weights[index] = index % 11 == 6 ? 0 : std::pow(10.0F, exponent(random));
    return weights;
}

std::vector<SamplePanel> drawPanels()
{
    constexpr std::array types{DType::BF16, DType::F16, DType::F32};
    std::mt19937 random(1); // NOLINT(*-msc51-cpp, *-msc32-c): the same panels every time.
    std::vector<SamplePanel> panels;
    for (const SampleKind& kind : sampleKinds) {
        for (const DType dtype : types)
            panels.push_back(
                drawPanel(kind, dtype, dtype == DType::F16 ? Extent{4, 256} : Extent{9, 277}, random));
    }
    for (const Extent extent : {Extent{1, 1}, {3, 5}, {300, 1}, {2, 8301}, {130, 260}, {128, 256}, {40, 64}})
        panels.push_back(
            drawPanel(sampleKinds[panels.size() % 2], types.at(panels.size() % 3), extent, random));
    panels.push_back(drawPanel(sampleKinds[1], DType::BF16, {136, 384}, random));
    // Half of them are weighted, among which is one of every kind.
    for (std::size_t index = 0; index < panels.size(); ++index) {
        if (index % 4 >= 2)
            continue;
        SamplePanel& panel = panels[index];
        const float decades = index % 4 == 0 ? 2 : 30;
        panel.name += ", weighted";
        panel.rowWeights = drawWeights(panel.extent.rows, decades, random);
        panel.colWeights = drawWeights(panel.extent.cols, decades, random);
    }
    return panels;
}

} // namespace

const std::vector<SamplePanel>& samplePanels()
{
    static const std::vector<SamplePanel> panels = drawPanels();
    return panels;
}

} // namespace quantloupe
