#include "core/compute/backends.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compute/cpu_backend.h"
#include "core/compute/hardware.h"

#include <fmt/format.h>

#include <charconv>

namespace quantloupe {
namespace {

const CpuKernels& widestKernels()
{
    const auto& targets = vectorTargets();
    const auto usable =
        std::ranges::find_if(targets, [](const VectorTarget& t) { return t.kernels != nullptr; });
    return usable == targets.end() ? referenceKernels() : *usable->kernels;
}

const CpuKernels& kernelsNamed(const std::string& text)
{
    const std::string name = lowercase(trimmed(text));
    if (name == "auto")
        return widestKernels();
    if (name == referenceKernels().name)
        return referenceKernels();
    const auto& targets = vectorTargets();
    const auto target = std::ranges::find(targets, name, &VectorTarget::name);
    if (target == targets.end())
        throw usageError("\"{}\" is not a SIMD target; give auto, {}.", text, fmt::join(simdTargets(), ", "));
    if (target->kernels == nullptr)
        throw deviceError("This CPU lacks {}; it has {}.", name, fmt::join(simdTargets(), ", "));
    return *target->kernels;
}

} // namespace

std::optional<Device> parseDevice(std::string_view text)
{
    const std::string name = lowercase(trimmed(text));
    if (name == "auto")
        return std::nullopt;
    if (name == "cpu")
        return Device::cpu();
    if (name == "cuda")
        return Device::cuda();
    constexpr std::string_view prefix = "cuda:";
    if (name.starts_with(prefix)) {
        int index = -1;
        const char* end = name.data() + name.size();
        if (std::from_chars(name.data() + prefix.size(), end, index).ptr == end && index >= 0)
            return Device::cuda(index);
    }
    throw usageError("\"{}\" is not a device; give auto, cpu, cuda or cuda:N.", text);
}

std::string deviceText(Device device)
{
    return device.kind == Device::Kind::Cpu ? "cpu" : fmt::format("cuda:{}", device.index);
}

std::vector<std::string> simdTargets()
{
    std::vector<std::string> names;
    for (const VectorTarget& target : vectorTargets()) {
        if (target.kernels != nullptr)
            names.emplace_back(target.name);
    }
    names.emplace_back(referenceKernels().name);
    return names;
}

const HostCodec& fastestCodec()
{
    return widestKernels().codec;
}

std::shared_ptr<const Backend> openBackend(const BackendChoice& choice)
{
    const CpuKernels& kernels = kernelsNamed(choice.simd);
    // Detection throws for a device that is not there, and says why.
    QuantizationHardwareFeatures::detectForDevice(parseDevice(choice.device).value_or(Device::cpu()));
    return cpuBackend(kernels);
}

} // namespace quantloupe
