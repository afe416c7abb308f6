// What a CPU's answers mean. Nothing here looks at the machine that it runs on.

#include "core/base/text.h"
#include "core/compute/cpu_probe.h"

#include <algorithm>
#include <cmath>

namespace quantloupe {
namespace {

template <typename... Bits>
constexpr bool hasBits(std::uint64_t word, Bits... bits)
{
    return ((((word >> bits) & 1U) != 0) && ...);
}

void interpretX86(const X86Registers& cpu, DeviceFacts& facts)
{
    const bool savesYmm = hasBits(cpu.leaf1Ecx, 27) && hasBits(cpu.xcr0, 1, 2);
    const bool avx = savesYmm && hasBits(cpu.leaf1Ecx, 28);
    const bool sse2 = hasBits(cpu.leaf1Edx, 26);
    const bool ssse3 = hasBits(cpu.leaf1Ecx, 9);
    const bool f16c = avx && hasBits(cpu.leaf1Ecx, 29);
    const bool avx2 = avx && hasBits(cpu.leaf7Ebx, 5);
    const bool avxVnni = avx2 && hasBits(cpu.leaf7Sub1Eax, 4);
    const bool avx512 = avx && hasBits(cpu.xcr0, 5, 6, 7) && hasBits(cpu.leaf7Ebx, 16, 30, 31);
    const bool avx512Vnni = avx512 && hasBits(cpu.leaf7Ecx, 11);
    const bool avx512Bf16 = avx512 && hasBits(cpu.leaf7Sub1Eax, 5);
    const bool tiles = savesYmm && hasBits(cpu.xcr0, 17, 18) && hasBits(cpu.leaf7Edx, 24);
    const bool amxInt8 = tiles && hasBits(cpu.leaf7Edx, 25);
    const bool amxBf16 = tiles && hasBits(cpu.leaf7Edx, 22);

    facts.capabilities = {
        {"SSE2", "128-bit vectors of bytes and floats", sse2},
        {"SSSE3", "byte shuffles, which look up 4-bit codes", ssse3},
        {"F16C", "conversion between F16 and F32", f16c},
        {"AVX2", "256-bit vectors of bytes and floats", avx2},
        {"AVX-VNNI", "INT8 dot products on 256-bit vectors", avxVnni},
        {"AVX-512", "512-bit vectors, with masks", avx512},
        {"AVX-512 VBMI", "byte permutes, which look up 8-bit codes", avx512 && hasBits(cpu.leaf7Ecx, 1)},
        {"AVX-512 VNNI", "INT8 dot products on 512-bit vectors", avx512Vnni},
        {"AVX-512 BF16", "BF16 conversion and dot products", avx512Bf16},
        {"AMX INT8", "INT8 matrix multiplication", amxInt8},
        {"AMX BF16", "BF16 matrix multiplication", amxBf16},
    };
    QuantizationHardwareFeatures& features = facts.features;
    features.supportsInt8Simd = sse2;
    features.supportsInt4Packed = ssse3;
    features.supportsVnni = avxVnni || avx512Vnni;
    features.supportsTensorCores = amxInt8 || amxBf16;
    if (f16c)
        features.nativeFloats.push_back(DType::F16);
    if (avx512Bf16 || amxBf16)
        features.nativeFloats.push_back(DType::BF16);
}

void interpretArm(const ArmCapabilities& cpu, DeviceFacts& facts)
{
    const bool neon = hasBits(cpu.hwcap, 1);
    const bool dotProduct = hasBits(cpu.hwcap, 20);
    const bool bf16 = hasBits(cpu.hwcap2, 14);

    facts.capabilities = {
        {"NEON", "128-bit vectors, byte lookups, and conversion between F16 and F32", neon},
        {"FP16", "arithmetic on F16 vectors", hasBits(cpu.hwcap, 10)},
        {"DotProd", "INT8 dot products", dotProduct},
        {"I8MM", "INT8 matrix multiplication in vector registers", hasBits(cpu.hwcap2, 13)},
        {"BF16", "BF16 conversion and dot products", bf16},
        {"SVE", "vectors as wide as the CPU has, with masks", hasBits(cpu.hwcap, 22)},
        {"SVE2", "the rest of NEON's integer operations on those vectors", hasBits(cpu.hwcap2, 1)},
    };
    QuantizationHardwareFeatures& features = facts.features;
    features.supportsInt8Simd = neon;
    features.supportsInt4Packed = neon;
    features.supportsVnni = dotProduct;
    if (neon)
        features.nativeFloats.push_back(DType::F16);
    if (bf16)
        features.nativeFloats.push_back(DType::BF16);
}

} // namespace

DeviceFacts cpuFacts(const CpuProbe& probe)
{
    DeviceFacts facts{Device::cpu(), std::string(trimmed(probe.brand)), probe.memoryBytes};
    if (facts.name.empty())
        facts.name = probe.arm ? "64-bit Arm CPU" : "CPU";
    if (probe.x86)
        interpretX86(*probe.x86, facts);
    if (probe.arm)
        interpretArm(*probe.arm, facts);

    QuantizationHardwareFeatures& features = facts.features;
    features.supportsMixedPrecision = !features.nativeFloats.empty();
    features.cacheBytes = probe.level2Bytes / std::max(probe.level2Sharers, 1);
    features.maxParallelOps = std::max(probe.allowedCpus, 1);
    if (probe.quotaCpus > 0)
        features.maxParallelOps =
            std::min(features.maxParallelOps, static_cast<std::int64_t>(std::ceil(probe.quotaCpus)));
    return facts;
}

} // namespace quantloupe
