// Every code of findings. docs/findings.md has an entry for each.

#include "core/checks/rule.h"

#include <algorithm>
#include <array>

namespace quantloupe {

// Files
HeaderRule compareTwinHeaders;

// Structure

// Values
ValueRule findFailedReads;
ValueRule findNanCodes;
ValueRule findNonfiniteScales;
ValueRule findNonfiniteWeights;
ValueRule findZeroScales;
ValueRule findReciprocalScales;
ValueRule findUnscaledUpcasts;
ValueRule findRoundedScales;
ValueRule findZeroWeights;

namespace {

constexpr auto ruleRows = std::to_array<Rule>({
    // Files
    {"missing-file", "Missing files", "Download or copy the model again; only these files are needed."},
    {"truncated-file", "Truncated files", "Download or copy the file again, and see that the disk has room."},
    {"lfs-pointer", "Pointers in place of files", "Run `git lfs pull` in the clone, or use `hf download`."},
    {"damaged-file", "Files that cannot be read",
     "Download or copy the file again, or export the model anew."},
    {"stale-index", "Indexed tensors in no shard",
     "Take the index and all shards from one revision, or export the model anew."},
    {"shards-disagree", "Two different copies of a tensor",
     "Export into an empty folder, so that no shard of an earlier save remains.", compareTwinHeaders},
    {"hash-mismatch", "Files that differ from their hashes",
     "Fetch the file again with `hf download --force-download`."},
    {"unindexed-shards", "Shards that the index leaves out",
     "Take the index and all shards from one revision."},
    {"missing-component", "Components without weights",
     "Download the component's folder, if the pipeline needs it."},
    {"several-models", "Several models in one folder", "Give a file's path to open another."},
    {"pipeline", "A diffusers pipeline", "Give a component's folder to open it alone."},
    {"lone-shard", "One shard of several", "Open the folder or its index to see the whole model."},

    // Structure
    {"missing-scale", "Codes without a scale", "Export the checkpoint again; no scale can be assumed."},

    // Values
    {"read-failed", "Data that cannot be read",
     "Download or copy the file again. If the copy is whole, export the checkpoint again.", nullptr,
     findFailedReads},
    {"nan-code", "NaN codes",
     "Quantize again with a tool that guards against tiles of zeros and clamps before it casts.", nullptr,
     findNanCodes},
    {"nonfinite-scale", "NaN or infinite scales",
     "Check the original for NaN and overflow, and quantize again. In a download, verify the file's hash.",
     nullptr, findNonfiniteScales},
    {"nonfinite-weight", "NaN or infinity in a weight",
     "Go back to an earlier checkpoint. If a cast to F16 overflowed, convert to BF16 instead.", nullptr,
     findNonfiniteWeights},
    {"zero-scale", "Scales of zero",
     "Quantize again with F32 scales, and calibrate on data that reaches every expert.", nullptr,
     findZeroScales},
    {"reciprocal-scale", "Scales stored as reciprocals",
     "Store what the layout expects: despite its name, weight_scale_inv multiplies the codes.", nullptr,
     findReciprocalScales},
    {"unscaled-upcast", "FP8 codes cast without their scale",
     "Convert the FP8 checkpoint again, with `quantloupe dequantize`.", nullptr, findUnscaledUpcasts},
    {"rounded-scale", "Scales rounded after the codes were chosen",
     "Quantize again from the original: round each scale up first, and then choose the codes.", nullptr,
     findRoundedScales},
    {"zero-weight", "Weights that are all zero",
     "Export again, and see that offloaded or sharded weights are gathered before they are saved.", nullptr,
     findZeroWeights},
    {"nonfinite-input", "NaN or infinite weights", "Run `quantloupe check` to see where they are."},

    // Pairing
    {"nothing-paired", "No tensor pairs", "Check that both are one model, and rename with --map."},
    {"lost-tensor", "Lost by the copy",
     "Convert the model again; if the tensor was only renamed, pair it with --map."},
    {"new-tensor", "New in the copy",
     "If it is one of the original's under another name, pair it with --map."},
    {"unneeded-tensor", "In one checkpoint only", "Nothing needs mending."},
    {"not-compared", "Could not be compared",
     "Run `quantloupe check` on the checkpoint that cannot be read."},
    {"padded-vocabulary", "Padding rows dropped", "Nothing needs mending: no token uses those rows."},
    {"tokenizer-changed", "Tokenizer changed or lost", "Copy the original's tokenizer files."},
    {"chat-template-changed", "Chat template changed or lost",
     "Copy the original's template, unless the change was meant."},
    {"config-changed", "Config entry changed or lost",
     "Restore the original's value, unless the change was meant."},

    // Causes of error

    // Gates and outputs
    {"below-min-sqnr", "Below the least SQNR",
     "Give the tensor more bits or smaller tiles, or leave it out."},
    {"f16-overflow", "Values too large for F16", "Write BF16 or F32 instead."},
    {"no-space", "Too little free space", "Free some space, or write to another disk."},
    {"folder-left-out", "Folders that were not copied", "Convert each of them on its own, if it is needed."},
    {"backend-disagrees", "A backend differs from the reference",
     "Avoid it with --device or --simd, and report the fault."},
    {"gpu-unusable", "A GPU that does not open", "Check its driver and free memory, or use --device cpu."},
    {"no-gpu", "No GPU was tested",
     "Nothing is needed unless you expect one; `quantloupe hardware` says more."},
});

} // namespace

std::span<const Rule> rules()
{
    return ruleRows;
}

const Rule* findRule(std::string_view code)
{
    const auto* row = std::ranges::find(ruleRows, code, &Rule::code);
    return row == ruleRows.end() ? nullptr : row;
}

} // namespace quantloupe
