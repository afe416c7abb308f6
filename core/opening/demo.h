#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"

namespace quantloupe {

/// A small synthetic model shaped like Llama. Its values are computed as they are read, and are the same on
/// every machine.
struct Demo {
    std::string title;
    ContainerContents contents;
    std::shared_ptr<const Config> config;
};

/// "demo" has a few outlier channels worth finding, and "demo-faulty" is its FP8 copy with planted faults.
/// Nothing for other names, and where a path of that name exists.
std::optional<Demo> findDemo(const std::string& name);

} // namespace quantloupe
