#pragma once

// The rule for every single file that is written: a report, a plan, a recipe, a plot or a screenshot.
//
//   An input, a file of an input's model, or weights    never replaced
//   An earlier report that nobody has edited            replaced
//   Any other file, a link, or a read-only report       replaced with `force`

#include "core/platform/file_system.h"

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace quantloupe {

struct Destination {
    fs::path path;
    /// The job's checkpoints as the user named them, its other inputs, and its other outputs.
    std::vector<fs::path> inUse;
    /// From --force, or from a file dialog that has asked whether to replace the file.
    bool force = false;
    /// For an output in a format that weights use too: whether a file is another of its kind, which `force`
    /// may replace. May be null.
    bool (*isOfSameKind)(const fs::path&) = nullptr;
};

/// However they are spelled or linked, and whether or not they exist.
bool isAmongPaths(const fs::path& path, std::span<const fs::path> others);

/// To call before the work. Throws an Error if the rule forbids the file, or its folder cannot be written.
void requireDestination(const Destination& destination);

/// Applies the rule, and has `write` make a new file, which then gets the destination's name. So the file
/// appears whole or not at all, and nothing is written through a link.
void writeToDestination(const Destination& destination,
                        const std::function<void(const fs::path& staged)>& write);
void writeToDestination(const Destination& destination, std::string_view bytes);

} // namespace quantloupe
