// Which devices there are.

#include "core/compute/hardware.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compute/cpu_probe.h"

#include <algorithm>
#include <utility>

namespace quantloupe {
namespace {

GpuProbe& gpuProbe()
{
    static GpuProbe probe = [] { return GpuSurvey{{}, "This build has no CUDA support."}; };
    return probe;
}

} // namespace

const DeviceFacts& thisCpu()
{
    static const DeviceFacts facts = cpuFacts(probeCpu());
    return facts;
}

const DeviceFacts& GpuSurvey::find(Device device) const
{
    if (devices.empty())
        throw deviceError("{}", whyNone);
    const auto found = std::ranges::find(devices, device, &DeviceFacts::device);
    if (found == devices.end())
        throw deviceError("There is no cuda:{}: this machine has {}, counted from 0.", device.index,
                          countText(devices.size(), "GPU"));
    return *found;
}

GpuSurvey surveyGpus()
{
    return gpuProbe()();
}

GpuProbe registerGpuProbe(GpuProbe probe)
{
    return std::exchange(gpuProbe(), std::move(probe));
}

QuantizationHardwareFeatures QuantizationHardwareFeatures::detectForDevice(Device device)
{
    // Starting a GPU's driver is slow, so asking about the CPU never does.
    if (device.kind == Device::Kind::Cpu)
        return thisCpu().features;
    return surveyGpus().find(device).features;
}

HardwareDescription describeHardware()
{
    GpuSurvey gpus = surveyGpus();
    HardwareDescription hardware{{describeDevice(thisCpu())}, std::move(gpus.whyNone)};
    for (DeviceFacts& gpu : gpus.devices)
        hardware.devices.push_back(describeDevice(std::move(gpu)));
    return hardware;
}

} // namespace quantloupe
