#include "core/devices/synthetic.h"

#include "core/formats/dtype_traits.h"
#include "core/layouts/plain.h"
#include "core/layouts/scaled_fp8.h"

#include <quantloupe/fp8_block_dequant.h>
#include <quantloupe/fp8_format.h>

#include <fmt/core.h>

#include <cmath>
#include <random>

namespace quantloupe {
namespace {

/// Drawing is slow, so these repeat. Their count is prime, so that neighbouring rows and tiles differ.
const std::vector<float>& normalDraws()
{
    static const std::vector<float> draws = [] {
        std::mt19937 random(1); // NOLINT(*-msc51-cpp, *-msc32-c): the same weights every time.
        std::normal_distribution<float> normal;
        std::vector<float> values(16381);
        std::ranges::generate(values, [&] { return normal(random); });
        return values;
    }();
    return draws;
}

StoredTensor syntheticScales(Extent grid)
{
    std::vector<float> scales(grid.area());
    for (std::size_t tile = 0; tile < scales.size(); ++tile)
        scales[tile] = 0.02F * std::exp2(normalDraws()[tile % normalDraws().size()]);
    const auto bytes = std::as_bytes(std::span(scales));
    return {
        "scales", DType::F32, {grid.rows, grid.cols}, memorySource("scales", {bytes.begin(), bytes.end()})};
}

} // namespace

void fillWithWeights(DType dtype, std::span<std::byte> out)
{
    const std::vector<float>& draws = normalDraws();
    std::vector<std::byte> period(byteCount(dtype, std::ssize(draws)));
    if (dtype == DType::F8E4M3) {
        std::ranges::transform(draws, period.begin(),
                               [](float draw) { return std::byte{Fp8Format(Fp8Format::E4M3).encode(draw)}; });
    } else {
        fastestCodec().narrow(draws.data(), draws.size(), dtype, period.data());
    }
    for (std::size_t at = 0; at < out.size(); at += period.size())
        std::copy_n(period.begin(), std::min(period.size(), out.size() - at), &out[at]);
}

std::shared_ptr<const Tensor> syntheticMatrix(DType dtype, Extent extent)
{
    std::vector<std::byte> bytes(byteCount(dtype, extent.area()));
    fillWithWeights(dtype, bytes);
    TensorInfo info{.name = fmt::format("{} {}x{}", dtypeName(dtype), extent.rows, extent.cols),
                    .shape = {extent.rows, extent.cols},
                    .dtype = std::string(dtypeName(dtype)),
                    .storedBytes = bytes.size(),
                    .quantized = dtype == DType::F8E4M3};
    StoredTensor stored{info.name, dtype, info.shape, memorySource(info.name, std::move(bytes))};
    if (!info.quantized)
        return std::make_shared<PlainTensor>(std::move(info), std::move(stored));
    constexpr Extent tile{Fp8BlockDequant::blockSize, Fp8BlockDequant::blockSize};
    return std::make_shared<ScaledFp8Tensor>(std::move(info), std::move(stored),
                                             syntheticScales(extent.inTiles(tile)), tile);
}

} // namespace quantloupe
