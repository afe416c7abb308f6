#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"

namespace quantloupe {

/// What a demo has as its `Checkpoint::container`.
inline constexpr std::string_view demoContainer = "generated";

/// A small Llama that runs, but was never trained. Its values are computed as they are read, and are the same
/// on every machine.
struct Demo {
    std::string title;
    ContainerContents contents;
    std::shared_ptr<const Config> config;
};

/// "demo" has a few outlier channels worth finding, and "demo-faulty" is its FP8 copy with planted faults.
/// Nothing for other names, and where a path of that name exists.
std::optional<Demo> findDemo(const std::string& name);

} // namespace quantloupe
