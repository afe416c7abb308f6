#include "core/checks/blind_spots.h"

#include "core/base/text.h"
#include "core/checks/files/blob_hashes.h"
#include "core/containers/gguf.h"
#include "core/containers/onnx.h"
#include "core/model/blueprint.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

std::optional<std::string> unhashedFiles(const Checkpoint& checkpoint, const CheckRequest& request)
{
    const bool wasAsked = request.verifyHashes;
    std::vector<fs::path> unnamed = checkpoint.files;
    std::erase_if(unnamed, [&](const auto& file) {
        return !expectedHashOf(file, checkpoint, request.against).empty();
    });
    const bool anyInCache = unnamed.size() < checkpoint.files.size();
    if (!wasAsked && anyInCache)
        return "The files' hashes, which --verify-hashes compares with those that Hugging Face records.";
    if (!wasAsked || (anyInCache && unnamed.empty()))
        return std::nullopt;
    return fmt::format("The hashes of {}: {} to compare with.",
                       anyInCache ? countText(unnamed.size(), "file") : "the weights",
                       request.against.empty() ? "only the Hugging Face cache records one"
                                               : "the Hub lists none");
}

std::optional<std::string> undecodedTensors(std::span<const Tensor* const> tensors)
{
    const auto isUnreadable = [](const Tensor* tensor) { return !tensor->info().unreadable.empty(); };
    const auto first = std::ranges::find_if(tensors, isUnreadable);
    if (first == tensors.end())
        return std::nullopt;
    const auto count = std::count_if(first, tensors.end(), isUnreadable);
    return fmt::format("The values of {} that cannot be decoded{} {}.", countText(count, "tensor"),
                       count == 1 ? ":" : ", such as", excerpt((*first)->info().name));
}

} // namespace

std::vector<std::string> blindSpots(const Checkpoint& checkpoint, std::span<const Tensor* const> tensors,
                                    const CheckRequest& request)
{
    std::vector<std::string> spots;
    if (request.headersOnly)
        spots.emplace_back("Values, codes, scales and the tokenizer, which --headers-only leaves unread.");
    else if (std::optional<std::string> undecoded = undecodedTensors(tensors))
        spots.push_back(std::move(*undecoded));
    if (const std::size_t leftOut = checkpoint.tensors.size() - tensors.size(); leftOut > 0)
        spots.push_back(countText(leftOut, "tensor") + " that --include and --exclude leave out.");
    if (std::ranges::any_of(checkpoint.components, &Component::isPartial)) {
        spots.emplace_back("Weights that lie wholly or partly in files that were not read, and whether the "
                           "model is complete.");
    }
    const auto lacksConfig = [](const Component& component) { return component.config->empty(); };
    if (checkpoint.container == onnxFormatName)
        spots.emplace_back("Whether the graph is valid and complete, and the scales of its activations.");
    else if (checkpoint.container != ggufFormatName &&
             std::ranges::any_of(checkpoint.components, lacksConfig))
        spots.emplace_back("Whether layers, experts or a head are absent: there is no config to judge by.");
    const auto isUnknownFamily = [&](const Component& component) {
        return (component.model.isGguf() || !component.model.isBare()) &&
               !Blueprint::of(*component.config, checkpoint.metadata, component.model);
    };
    if (std::ranges::any_of(checkpoint.components, isUnknownFamily)) {
        spots.emplace_back("Whether every tensor is there and has the right shape: quantloupe does not know "
                           "this family in that detail, or the config states no sizes.");
    }
    if (std::optional<std::string> unhashed = unhashedFiles(checkpoint, request))
        spots.push_back(std::move(*unhashed));
    spots.emplace_back("Activations, which may overflow or have outliers that no weight shows.");
    spots.emplace_back("The kernels of the runtime that loads it.");
    spots.emplace_back("That runtime's own renaming and fusing of tensors.");
    return spots;
}

} // namespace quantloupe
