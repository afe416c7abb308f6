#pragma once

// Which of the files beside a model's weights belong to the model. The answer decides what `quantize` and
// `dequantize` copy, what --force clears from a folder, and what a report may never replace.

#include "core/platform/file_system.h"

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace quantloupe {

struct SideFile {
    enum class Role : std::uint8_t {
        Loaded, ///< Loaders look for it, or a config or the model's code names it.
        Likely, ///< Its name or place suggests that the model needs it.
        Card,   ///< For people: the model card, its pictures and the licence.
    };

    fs::path name; ///< Relative to the model's folder.
    Role role = Role::Loaded;
};

struct LeftOutFile {
    enum class Reason : std::uint8_t {
        NotNeeded,
        Hidden,
        Private,
        OtherWeights,
        OldSettings,
        Unreadable,
        OutputHasOwn,
    };

    std::string name; ///< That of a folder ends in "/".
    Reason reason = Reason::NotNeeded;
};

/// As JSON spells it: "not-needed".
std::string_view leftOutReasonName(LeftOutFile::Reason reason);

/// Both lists are sorted by name. The folder's own config.json is in neither.
struct SideFiles {
    std::vector<SideFile> needed;
    std::vector<LeftOutFile> leftOut;
};

/// Reads the configs, the card and the code as text, to see what they name. Nothing is run. `ignored` holds
/// the model's weight files, and any folder that is not to be looked into.
SideFiles surveySideFiles(const fs::path& folder, std::span<const fs::path> ignored = {});

/// A file of weights in any format, read by quantloupe or not, or the index of such files.
bool hasWeightsName(const fs::path& file);
/// One of those under a name that a loader opens unasked, such as `pytorch_model.bin`.
bool hasDefaultWeightsName(const fs::path& file);
/// A file that says how the weights beside it are quantized.
bool hasQuantizationSettingsName(const fs::path& file);

inline constexpr std::string_view configFileName = "config.json";
inline constexpr std::string_view adapterConfigFileName = "adapter_config.json";

} // namespace quantloupe
