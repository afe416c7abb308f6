#include "core/results/finding_code.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace quantloupe {
namespace {

constexpr auto kindRows = std::to_array<FindingKind>({
    // Files
    {FindingCode::MissingFile, "missing-file", "Missing files",
     "Download or copy the model again; only these files are needed."},
    {FindingCode::TruncatedFile, "truncated-file", "Truncated files",
     "Download or copy the file again, and see that the disk has room."},
    {FindingCode::LfsPointer, "lfs-pointer", "Pointers in place of files",
     "Run `git lfs pull` in the clone, or use `hf download`."},
    {FindingCode::DamagedFile, "damaged-file", "Files that cannot be read",
     "Download or copy the file again, or export the model anew."},
    {FindingCode::UnfinishedDownload, "unfinished-download", "Holes of an unfinished download",
     "Download or copy the file again, and let the transfer finish."},
    {FindingCode::StaleIndex, "stale-index", "Indexed tensors in no shard",
     "Take the index and all shards from one revision, or export the model anew."},
    {FindingCode::ShardsDisagree, "shards-disagree", "Two different copies of a tensor",
     "Export into an empty folder, so that no shard of an earlier save remains."},
    {FindingCode::HashMismatch, "hash-mismatch", "Files that differ from their hashes",
     "Fetch the file again with `hf download --force-download`."},
    {FindingCode::HashesUnverified, "hashes-unverified", "Weights without a hash to verify",
     "Check the model in the Hugging Face cache, or compare `sha256sum` with the hash on its page."},
    {FindingCode::NothingChecked, "nothing-checked", "No weights to check",
     "Give the folder or file that holds the weights, or check them with the tool that wrote them."},
    {FindingCode::UnindexedShards, "unindexed-shards", "Shards that the index leaves out",
     "Take the index and all shards from one revision."},
    {FindingCode::StrayWeights, "stray-weights", "A stray file beside the shards",
     "Remove the file, or the shards and their index, whichever is left from an earlier save."},
    {FindingCode::TrailingBytes, "trailing-bytes", "Bytes after the last tensor",
     "Cut the file to the size that its header gives, or download it again."},
    {FindingCode::MissingComponent, "missing-component", "Components without weights",
     "Download the component's folder, if the pipeline needs it."},
    {FindingCode::SeveralModels, "several-models", "Several models in one folder",
     "Give a file's path to open another."},
    {FindingCode::Pipeline, "pipeline", "A diffusers pipeline",
     "Give a component's folder to open it alone."},
    {FindingCode::LoneShard, "lone-shard", "One shard of several",
     "Open the folder or its index to see the whole model."},

    // Structure
    {FindingCode::MissingScale, "missing-scale", "Codes without a scale",
     "Export the checkpoint again; no scale can be assumed."},
    {FindingCode::OrphanScale, "orphan-scale", "A scale without codes",
     "Export again, or remove the scale if the weight really holds values."},
    {FindingCode::ScaleShape, "scale-shape", "Scales of the wrong shape",
     "Correct the config's block or group size, or export again."},
    {FindingCode::ScaleType, "scale-type", "Scales of the wrong type",
     "Export again, without casting the scales."},
    {FindingCode::CodesShape, "codes-shape", "Codes of the wrong shape",
     "Check the config's number of bits, or export again."},
    {FindingCode::ZeroPointShape, "zero-point-shape", "Zero points of the wrong shape",
     "Export again with a current compressed-tensors."},
    {FindingCode::GroupIndex, "group-index", "A misshapen group index", "Export the checkpoint again."},
    {FindingCode::MissingPart, "missing-part", "A packed weight lacks a part",
     "Export the checkpoint again, keeping every tensor of each module."},
    {FindingCode::QuantState, "quant-state", "A damaged quantization state",
     "Save the model again with bitsandbytes."},
    {FindingCode::WeightFormat, "weight-format", "A GPU tiling of bitsandbytes",
     "Save the model again with a current bitsandbytes."},
    {FindingCode::MissingConfig, "missing-config", "No config for packed weights",
     "Put the model's config.json beside the weights."},
    {FindingCode::UndeclaredLayout, "undeclared-layout", "Codes that no config group has",
     "Use the config that was saved with these weights."},
    {FindingCode::UnknownLayout, "unknown-layout", "A variant that is not read",
     "Check this weight with the tool that wrote it."},
    {FindingCode::ConfigNotApplied, "config-not-applied", "A config for other weights",
     "Remove the quantization config if the weights are meant to be unquantized."},
    {FindingCode::GptqVersionAssumed, "gptq-version-assumed", "GPTQ's version is not stated",
     "Put the model's quantize_config.json beside the weights."},
    {FindingCode::GptqWrongVersion, "gptq-wrong-version", "Zero points of the other GPTQ version",
     "Set checkpoint_format to the version that the zero points show."},
    {FindingCode::MissingActivationScale, "missing-activation-scale", "No scale for static activations",
     "Calibrate again with data that reaches every expert, or declare dynamic activations."},
    {FindingCode::MissingCacheScale, "missing-cache-scale", "No scale for the KV cache",
     "Calibrate the KV cache, or remove its scheme from the config."},
    {FindingCode::BadActivationScale, "bad-activation-scale", "An unusable activation scale",
     "Calibrate again with data that reaches every layer and expert."},
    {FindingCode::UndeclaredStorage, "undeclared-storage", "Quantized, but not declared",
     "Restore the quantization_config, or the marker, that was saved with these weights."},
    {FindingCode::UnusedIgnore, "unused-ignore", "Ignore patterns that match nothing",
     "Correct the patterns to the modules' names, or remove them."},
    {FindingCode::NotIgnored, "not-ignored", "Neither quantized nor ignored",
     "Add the module to the config's list of ignored modules."},
    {FindingCode::IgnoredButQuantized, "ignored-but-quantized", "Ignored, yet quantized",
     "Narrow or remove the entry in the config's list of ignored modules."},
    {FindingCode::UnlistedModule, "unlisted-module", "Quantized, but not listed",
     "Add the module to the config's list of quantized modules."},
    {FindingCode::MissingTensor, "missing-tensor", "Tensors that the model needs",
     "Export the model again, or use the config that was saved with these weights."},
    {FindingCode::EmptyTensor, "empty-tensor", "Empty weights",
     "Gather the weights before saving them. For DeepSpeed's ZeRO-3, run zero_to_fp32.py."},
    {FindingCode::TensorShape, "tensor-shape", "Shapes that contradict the config",
     "Use the config that was saved with these weights, or export the model again."},
    {FindingCode::MissingHead, "missing-head", "Untied embeddings and no head",
     "Restore lm_head.weight, or set tie_word_embeddings if the model is tied."},
    {FindingCode::TiedHeadQuantized, "tied-head-quantized", "A quantized head in a tied model",
     "Remove the head's tensors and ignore lm_head, or untie the embeddings."},
    {FindingCode::MissingLayers, "missing-layers", "Fewer layers than declared",
     "Export the missing layers, or correct the count in the config."},
    {FindingCode::MissingExperts, "missing-experts", "Fewer experts than declared",
     "Export the missing experts, or correct the count in the config."},
    {FindingCode::MissingMtp, "missing-mtp", "No multi-token-prediction layer",
     "Copy the layer from the original, or set its count in the config to 0."},
    {FindingCode::RepeatedSegment, "repeated-segment", "A repeated part of a name",
     "Rename the tensors, or save again without the wrapper."},
    {FindingCode::WrappedNames, "wrapped-names", "Names with a training wrapper",
     "Unwrap the model, or merge its adapter, and save it again."},
    {FindingCode::PartlyQuantized, "partly-quantized", "A fused set is partly quantized",
     "Quantize all of the set, or ignore all of it."},
    {FindingCode::FusedScalesDiffer, "fused-scales-differ", "A fused set has several global scales",
     "Quantize again with one global scale for each fused set."},

    // Values
    {FindingCode::BrokenTokenizer, "broken-tokenizer", "A tokenizer that cannot work",
     "Use the tokenizer that the model was trained with, and convert the model again."},
    {FindingCode::StopToken, "stop-token", "A turn that generation does not stop at",
     "Add the token's id to eos_token_id in generation_config.json."},
    {FindingCode::ReadFailed, "read-failed", "Data that cannot be read",
     "Download or copy the file again. If the copy is whole, export the checkpoint again."},
    {FindingCode::NanCode, "nan-code", "NaN codes",
     "Quantize again with a tool that guards against tiles of zeros and clamps before it casts."},
    {FindingCode::NonfiniteScale, "nonfinite-scale", "NaN or infinite scales",
     "Check the original for NaN and overflow, and quantize again. In a download, verify the file's hash."},
    {FindingCode::NonfiniteWeight, "nonfinite-weight", "NaN or infinity in a weight",
     "Go back to an earlier checkpoint. If a cast to F16 overflowed, convert to BF16 instead."},
    {FindingCode::ZeroScale, "zero-scale", "Scales of zero",
     "Quantize again with F32 scales, and calibrate on data that reaches every expert."},
    {FindingCode::NegativeScale, "negative-scale", "Negative FP8 scales",
     "Verify the file's hash. If it is whole, quantize again with scales from the largest magnitude."},
    {FindingCode::ReciprocalScale, "reciprocal-scale", "Scales stored as reciprocals",
     "Store what the layout expects: despite its name, weight_scale_inv multiplies the codes."},
    {FindingCode::UnscaledUpcast, "unscaled-upcast", "FP8 codes cast without their scale",
     "Convert the FP8 checkpoint again, with `quantloupe dequantize`."},
    {FindingCode::RoundedScale, "rounded-scale", "Scales rounded after the codes were chosen",
     "Quantize again from the original: round each scale up first, and then choose the codes."},
    {FindingCode::ZeroWeight, "zero-weight", "Weights that are all zero",
     "Export again, and see that offloaded or sharded weights are gathered before they are saved."},
    {FindingCode::AbsurdValues, "absurd-values", "A run of absurd values",
     "Verify the file's hash. If it is whole, export the model again."},
    {FindingCode::NonfiniteInput, "nonfinite-input", "NaN or infinite weights",
     "Run `quantloupe check` to see where they are."},

    // Importance
    {FindingCode::ImportanceUncovered, "importance-uncovered", "Matrices without importance",
     "Make the importance file from this very model, as `quantloupe calibrate` does, or leave these out with "
     "`--exclude`."},
    {FindingCode::ImportanceUnreached, "importance-unreached", "Experts that the text never reached",
     "Calibrate on more text, or on more varied text."},

    // Pairing
    {FindingCode::NothingPaired, "nothing-paired", "No tensor pairs",
     "Check that both are one model, and rename with --map."},
    {FindingCode::LostTensor, "lost-tensor", "Lost by the copy",
     "Convert the model again; if the tensor was only renamed, pair it with --map."},
    {FindingCode::NewTensor, "new-tensor", "New in the copy",
     "If it is one of the original's under another name, pair it with --map."},
    {FindingCode::UnneededTensor, "unneeded-tensor", "In one checkpoint only", "Nothing needs mending."},
    {FindingCode::NotCompared, "not-compared", "Could not be compared",
     "Run `quantloupe check` on the checkpoint that cannot be read."},
    {FindingCode::PaddedVocabulary, "padded-vocabulary", "Padding rows dropped",
     "Nothing needs mending: no token uses those rows."},
    {FindingCode::LostFile, "lost-file", "Files lost by the copy", "Copy the files from the original."},
    {FindingCode::TokenizerChanged, "tokenizer-changed", "Tokenizer changed or lost",
     "Copy the original's tokenizer files."},
    {FindingCode::ChatTemplateChanged, "chat-template-changed", "Chat template changed or lost",
     "Copy the original's template, unless the change was meant."},
    {FindingCode::ConfigChanged, "config-changed", "Config entry changed or lost",
     "Restore the original's value, unless the change was meant."},

    // Causes of error
    {FindingCode::NonfiniteDecoded, "nonfinite-decoded", "Finite weights turned into NaN",
     "Quantize again with a cast that saturates and a guard for all-zero tiles."},
    {FindingCode::ConstantGain, "constant-gain", "A constant gain",
     "Divide the scales by the gain. A factor of 2 in FP8 is fn against fnuz: correct the type."},
    {FindingCode::InvertedScales, "inverted-scales", "Scales inverted",
     "Store the reciprocal of each scale; the codes are right."},
    {FindingCode::TileGains, "tile-gains", "Tile gains between 1 and 2",
     "Quantize again, rounding each scale before its codes are chosen."},
    {FindingCode::WrongScales, "wrong-scales", "Scales of other tiles",
     "Check the order and orientation in which the scales were written; the codes are right."},
    {FindingCode::ZeroPointOffByOne, "zero-point-off-by-one", "Zero points off by one",
     "For GPTQ, set checkpoint_format to the other version. Otherwise correct the zero points."},
    {FindingCode::SwappedNibbles, "swapped-nibbles", "Nibbles in the wrong order",
     "Pack the codes again in the order that the layout declares."},
    {FindingCode::Transposed, "transposed", "Transposed weights",
     "Convert again with the weight's orientation corrected."},
    {FindingCode::RowOrder, "row-order", "Rows of Q or K in the wrong order",
     "Convert again with a current convert_hf_to_gguf.py, and check the config's numbers of heads."},
    {FindingCode::OtherShape, "other-shape", "Another shape",
     "Check that the copy was made from this original, or pair it otherwise with --map."},
    {FindingCode::DamagedTiles, "damaged-tiles", "Tiles zeroed or overwritten",
     "Verify the file's hash and run `quantloupe check` on it; if the file is whole, quantize again."},
    {FindingCode::OtherWeights, "other-weights", "Other weights altogether",
     "Check that the copy was made from this original, and that its names and experts are in order."},
    {FindingCode::UnexplainedError, "unexplained-error", "More error than the format explains",
     "If the copy is not meant to be fine-tuned or merged, make it again from this original."},
    {FindingCode::Requantized, "requantized", "Quantized twice", "Quantize from the unquantized weights."},
    {FindingCode::UnscaledLoss, "unscaled-loss", "Weights lost for want of a scale",
     "Use FP8 with a scale for each tensor, row or block."},
    {FindingCode::MovedWeights, "moved-weights", "Weights moved on purpose",
     "Judge this copy by running it; its distance from the original says little."},
    {FindingCode::UnbalancedNorm, "unbalanced-norm", "A norm out of step with its weights",
     "Export again, keeping the norms that the quantizer rescaled."},
    {FindingCode::ShiftedNorm, "shifted-norm", "A norm shifted by a constant",
     "Convert again from the original, so that 1 is added to the norms exactly as often as the loader "
     "expects."},
    {FindingCode::GemmaNormFold, "gemma-norm-fold", "Scales folded into Gemma's w",
     "Quantize again with a tool that stores (1 + w) / s - 1 in Gemma's norms."},

    // Plans
    {FindingCode::LayersAlike, "layers-alike", "Layers that the weights cannot separate",
     "Plan with `--calibrate` or an importance file, or use one scheme for all."},
    {FindingCode::PlanNearBest, "plan-near-best", "A plan that may not be the very best",
     "Nothing is needed; the plan fits its budget."},

    // Gates and outputs
    {FindingCode::BelowMinSqnr, "below-min-sqnr", "Below the least SQNR",
     "Give the tensor more bits or smaller tiles, or leave it out."},
    {FindingCode::MissingParts, "missing-parts", "An incomplete analysis",
     "Run the missing parts, and merge them all."},
    {FindingCode::DoesNotFit, "does-not-fit", "Layers that the scheme does not fit",
     "Choose a scheme that fits, for all layers or with --rule."},
    {FindingCode::ExpertsKept, "experts-kept", "Stacks of experts left unquantized",
     "In some families, --target vllm quantizes them."},
    {FindingCode::LoaderLimit, "loader-limit", "Beyond some loaders",
     "This matters only if you need that loader. If the scheme is the cause, choose another."},
    {FindingCode::NotInPlan, "not-in-plan", "Layers that the plan omits",
     "Add them to the plan, or give them a scheme with --rule."},
    {FindingCode::FusedTogether, "fused-together", "Fused layers treated as one",
     "Nothing is needed; runtimes load them only so."},
    {FindingCode::MostlyZeroed, "mostly-zeroed", "Weights that were rounded away",
     "Choose a scheme with smaller tiles or more bits, or keep the tensor with --exclude."},
    {FindingCode::PartOfModel, "part-of-model", "Only a part of the model",
     "Give the model's folder, and no filter, to get a model that loads."},
    {FindingCode::SchemeTakenAs, "scheme-taken-as", "Another tool's name for a scheme",
     "Spell the scheme out, if you meant another."},
    {FindingCode::NoSpace, "no-space", "Too little free space", "Free some space, or write to another disk."},
    {FindingCode::StartedAfresh, "started-afresh", "Unfinished output that was not resumed",
     "Nothing; to resume a write, repeat its command on the same input."},
    {FindingCode::FolderLeftOut, "folder-left-out", "Folders that were not copied",
     "Convert each of them on its own, if it is needed."},
    {FindingCode::FilesLeftOut, "files-left-out", "Files that were not copied",
     "Copy them yourself, if the model needs them."},
    {FindingCode::FilesKept, "files-kept", "Your files in the output folder",
     "Carry over the edits that the new model needs."},
    {FindingCode::NonfiniteActivation, "nonfinite-activation", "NaN or infinity while the model runs",
     "Run `quantloupe check` on that checkpoint, and look at the named layer's weights and scales."},
    {FindingCode::HighKl, "high-kl", "KL divergence above --max-kl",
     "Give the model more bits, or spend them by importance with `quantloupe plan --calibrate`."},
    {FindingCode::SimulatedOnly, "simulated-only", "A scheme that `quantize` would not write",
     "The figures hold for a tool that rounds the linear layers in the same way."},
    {FindingCode::ClippedActivations, "clipped-activations", "A static scale clips activations",
     "Calibrate the copy again on text like yours, or use dynamic scales."},
    {FindingCode::NotSimulated, "not-simulated", "Rounding of activations that is not simulated",
     "Name a scheme with --activations or --kv-cache to simulate one that is close."},
    {FindingCode::BackendDisagrees, "backend-disagrees", "A backend differs from the reference",
     "Avoid it with --device or --simd, and report the fault."},
    {FindingCode::GpuFailed, "gpu-failed", "A GPU failed, and the CPU did the job",
     "The results are sound. Run `quantloupe selftest`, and use --device cpu until it passes."},
    {FindingCode::GpuUnusable, "gpu-unusable", "A GPU that does not open",
     "Check its driver and free memory, or use --device cpu."},
    {FindingCode::NoGpu, "no-gpu", "No GPU was tested",
     "Nothing is needed unless you expect one; `quantloupe hardware` says more."},

    {FindingCode::None, ""},
    {FindingCode::Identical, "identical", "identical"},
    {FindingCode::Noise, "noise", "noise"},
});

static_assert(kindRows.back().code == FindingCode::Noise &&
                  std::ranges::all_of(kindRows,
                                      [](const FindingKind& row) {
                                          return &row == &kindRows.at(static_cast<std::size_t>(row.code));
                                      }),
              "The rows follow the order of the enum.");

/// The spellings that saved reports have brought. Their codes follow those of the rows.
struct UnknownCodes {
    std::mutex mutex;
    std::map<std::string, FindingCode, std::less<>> codeOfSpelling;
    std::vector<std::string_view> spellings;
};

UnknownCodes& unknownCodes()
{
    static UnknownCodes codes;
    return codes;
}

} // namespace

std::span<const FindingKind> findingKinds()
{
    return std::span(kindRows).first(static_cast<std::size_t>(FindingCode::None));
}

FindingKind kindOf(FindingCode code)
{
    const auto index = static_cast<std::size_t>(code);
    if (index < kindRows.size())
        return kindRows[index];
    const std::scoped_lock lock(unknownCodes().mutex);
    const std::string_view spelling = unknownCodes().spellings.at(index - kindRows.size());
    return {code, spelling, spelling};
}

std::optional<FindingCode> parseFindingCode(std::string_view spelling)
{
    const auto row = std::ranges::find(findingKinds(), spelling, &FindingKind::spelling);
    return row == findingKinds().end() ? std::nullopt : std::optional(row->code);
}

FindingCode savedFindingCode(std::string_view spelling)
{
    if (const auto* row = std::ranges::find(kindRows, spelling, &FindingKind::spelling);
        row != kindRows.end())
        return row->code;
    UnknownCodes& unknown = unknownCodes();
    const std::scoped_lock lock(unknown.mutex);
    const auto [entry, isNew] = unknown.codeOfSpelling.emplace(
        spelling, static_cast<FindingCode>(kindRows.size() + unknown.spellings.size()));
    if (isNew)
        unknown.spellings.emplace_back(entry->first);
    return entry->second;
}

} // namespace quantloupe
