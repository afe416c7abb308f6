#include "core/layouts/static_scales.h"

#include "core/base/text.h"
#include "core/layouts/readers.h"
#include "core/model/module_names.h"

#include <cmath>

namespace quantloupe {
namespace {

/// Zeros if there are none.
std::vector<float> zeroPointsBeside(const StoredTensor& scale, std::size_t count, const ArrayFinder& find)
{
    std::vector<float> values(count);
    const StoredTensor* zeros = find(scale.name.substr(0, scale.name.rfind("scale")) + "zero_point");
    if (zeros == nullptr || zeros->dtype != DType::I8 || zeros->bytes() != count)
        return values;
    std::vector<std::int8_t> integers(count);
    zeros->read(0, std::as_writable_bytes(std::span(integers)));
    std::ranges::copy(integers, values.begin());
    return values;
}

StoredScales readScaleArray(const StoredTensor& array, const ArrayFinder& find)
{
    const std::vector<float> scales = readSmallArray(array);
    const std::vector<float> zeros = zeroPointsBeside(array, scales.size(), find);
    // compressed-tensors multiplies values by a global scale, and divides them by any other.
    const bool isInverse = array.name.ends_with("global_scale");
    StoredScales stored{.name = array.name};
    for (std::size_t index = 0; index < scales.size(); ++index) {
        const float scale = isInverse ? 1 / scales[index] : scales[index];
        if (!std::isnormal(scale) || scale < 0)
            return {.name = array.name};
        stored.values.push_back({scale, zeros[index]});
    }
    return stored;
}

} // namespace

std::vector<std::string> inputScaleNames(std::string_view weightName)
{
    std::vector<std::string> names;
    for (const char* leaf : {".input_scale", ".input_global_scale", ".activation_scale", ".scale_input",
                             ".qscale_act", "_input_scale", "_activation_scale"})
        names.push_back(std::string(moduleOfWeight(weightName)) + leaf);
    return names;
}

std::optional<StoredScales> readStaticScales(std::span<const std::string> names, const ArrayFinder& find)
{
    for (const std::string& name : names) {
        if (const StoredTensor* array = find(name))
            return readScaleArray(*array, find);
    }
    return std::nullopt;
}

bool rescalesInputs(const StoredTensor& array)
{
    return isAmong(leafName(array.name), {"pre_quant_scale", "_pre_quant_scale"}) ||
           array.name.ends_with(".act.scales");
}

} // namespace quantloupe
