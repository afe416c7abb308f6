#pragma once

#include "core/containers/pickle.h"

namespace quantloupe {

inline constexpr std::size_t maxTorchNesting = 500;
/// An object that is shared counts under each of its names, so a few bytes can stand for endless tensors.
/// These three limits stop that early. They hold for a small pickle, and grow with each `torchLimitObjects`.
inline constexpr std::size_t torchLimitObjects = 500'000;
inline constexpr std::size_t maxTorchVisits = 8'000'000;
inline constexpr std::size_t maxTorchTensors = 150'000;
inline constexpr std::size_t maxTorchNameBytes = std::size_t{24} << 20;

struct NamedPickleValue {
    std::string name;
    Pickle::Value value;
};

/// Each tensor in a pickle, named by the keys, attributes and list positions that lead to it, joined with
/// dots. A whole nn.Module gives the names of its state dict. Two paths may come to the same name.
std::vector<NamedPickleValue> findTorchTensors(const Pickle& pickle, const ByteSource& file);

} // namespace quantloupe
