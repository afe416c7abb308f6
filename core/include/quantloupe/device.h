#pragma once

namespace quantloupe {

/// Where work runs.
struct Device {
    enum class Kind { Cpu, Cuda };

    Kind kind = Kind::Cpu;
    int index = 0;

    static constexpr Device cpu() { return {Kind::Cpu, 0}; }
    static constexpr Device cuda(int index = 0) { return {Kind::Cuda, index}; }

    friend bool operator==(const Device&, const Device&) = default;
};

} // namespace quantloupe
