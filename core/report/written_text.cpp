#include "core/report/written_text.h"

#include "core/base/text.h"
#include "core/report/number_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace quantloupe {

std::string writtenSizeTitle(const Analysis& analysis)
{
    return analysis.written.empty() ? "Size" : "Written";
}

std::string writtenSizeText(const Analysis& analysis, std::size_t scheme)
{
    if (scheme >= analysis.written.size())
        return bytesText(analysis.totals().at(scheme).bytes());
    const WrittenSize& size = analysis.written[scheme];
    return (size.isEstimate ? "~" : "") + bytesText(size.bytes);
}

std::string writtenShareText(const Analysis& analysis, std::size_t scheme)
{
    if (scheme >= analysis.written.size() || analysis.checkpointBytes == 0)
        return std::string(noNumber);
    const WrittenSize& size = analysis.written[scheme];
    return fmt::format("{}{:.0f}%", size.isEstimate ? "~" : "",
                       100 * static_cast<double>(size.bytes) / static_cast<double>(analysis.checkpointBytes));
}

std::string keptTensorsText(const Analysis& analysis, std::size_t scheme)
{
    std::map<std::string_view, std::uint64_t> tensorsOfReason;
    std::uint64_t tensors = 0;
    double keptWeights = 0;
    double weights = 0;
    for (const TensorAnalysis& tensor : analysis.tensors) {
        const SchemeResult& result = tensor.results.at(scheme);
        weights += static_cast<double>(result.elements);
        if (!result.whyKept.empty()) {
            ++tensorsOfReason[result.whyKept];
            ++tensors;
            keptWeights += static_cast<double>(result.elements);
        }
    }
    std::vector<std::string> sentences;
    if (tensors > 0) {
        constexpr std::size_t reasonsShown = 4;
        std::vector<std::pair<std::string_view, std::uint64_t>> commonest(tensorsOfReason.begin(),
                                                                          tensorsOfReason.end());
        std::ranges::stable_sort(commonest, std::greater(), [](const auto& entry) { return entry.second; });
        std::vector<std::string> reasons;
        for (const auto& [reason, count] :
             std::span(commonest).first(std::min(commonest.size(), reasonsShown)))
            reasons.push_back(fmt::format("{} ({})", reason, countText(count)));
        sentences.push_back(
            fmt::format("Under {}, {} would stay unquantized, with {} of the weights. {}: {}{}.",
                        analysis.schemes[scheme], countText(tensors, "tensor"),
                        shareText(keptWeights, weights), reasons.size() > 1 ? "Reasons" : "Reason",
                        joined(reasons, "; "), commonest.size() > reasonsShown ? "; and more" : ""));
    }
    if (scheme < analysis.written.size() && analysis.written[scheme].isEstimate) {
        sentences.push_back(
            fmt::format("The size under {} is an estimate, because `quantize` would refuse to "
                        "write it; `quantize --dry-run` says why.",
                        analysis.schemes[scheme]));
    }
    return joined(sentences, " ");
}

std::string keptTensorsSentence(std::size_t keptTensors)
{
    return keptTensors == 0
               ? ""
               : fmt::format(" It would leave {} unquantized.", countText(keptTensors, "tensor"));
}

std::string quantizedInputText(const Analysis& analysis)
{
    if (!analysis.other.empty() || std::ranges::none_of(analysis.tensors, &TensorAnalysis::isQuantized))
        return {};
    return "This checkpoint is quantized already, so these figures are only what rounding it again would "
           "lose. "
           "What it has lost can be measured only against its original.";
}

} // namespace quantloupe
