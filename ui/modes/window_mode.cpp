#include "ui/modes/window_mode.h"

#include "core/analysis/analyze.h"
#include "ui/session/pair_listing.h"

#include <algorithm>

namespace quantloupe {

WindowMode::WindowMode(std::string name, std::shared_ptr<const TensorListing> listing, Labels labels)
    : m_name(std::move(name)), m_listing(std::move(listing)), m_labels(std::move(labels))
{
}

Analysis WindowMode::emptyAnalysis(const MeasureSettings& settings) const
{
    Analysis analysis{.checkpoint = checkpoint()->title, .findings = checkpoint()->findings};
    for (const Scheme& scheme : settings.schemes)
        analysis.schemes.push_back(scheme.text);
    return analysis;
}

SchemeVerdict WindowMode::judge(const Analysis& analysis, std::size_t scheme) const
{
    return showsRealError() ? judgeComparison(analysis) : judgeScheme(analysis, scheme);
}

QString WindowMode::noResultMark(std::size_t tensor) const
{
    return m_listing->tensors[tensor].skipped ? "skipped" : "";
}

std::string_view WindowMode::storedFormat(const TensorAnalysis& compared) const
{
    return compared.counterpart ? compared.counterpart->layout : compared.layout;
}

std::optional<std::size_t> WindowMode::tensorNamed(const std::string& name) const
{
    const auto& tensors = checkpoint()->tensors;
    const auto found =
        std::ranges::find(tensors, checkpoint()->find(name), [](const auto& tensor) { return tensor.get(); });
    return found == tensors.end() ? std::nullopt : std::optional<std::size_t>(found - tensors.begin());
}

std::optional<TensorSelection> WindowMode::findMeasured(const std::string& name, std::int64_t matrix) const
{
    const auto tensor = tensorNamed(name);
    return tensor ? std::optional(TensorSelection{*tensor, matrix}) : std::nullopt;
}

std::optional<TensorSelection> WindowMode::find(const std::string& name) const
{
    return findMeasured(name, 0);
}

std::optional<TensorSelection> WindowMode::firstSelection() const
{
    const auto& tensors = m_listing->tensors;
    const auto found = std::ranges::find(tensors, false, &TensorListing::Entry::skipped);
    if (found == tensors.end())
        return std::nullopt;
    return TensorSelection{static_cast<std::size_t>(found - tensors.begin())};
}

std::int64_t WindowMode::firstMatrix(std::size_t /*tensor*/, const TensorAnalysis* /*result*/) const
{
    return 0;
}

std::optional<std::int64_t> WindowMode::knownWorstMatrix(const TensorSelection& /*selection*/,
                                                         const TensorAnalysis* /*result*/) const
{
    return std::nullopt;
}

TensorSelection WindowMode::selectAsStored(std::size_t tensor, std::int64_t matrix) const
{
    return {tensor, matrix};
}

WindowMode::MatrixChoice WindowMode::matrixChoice(const TensorSelection& selection) const
{
    return {infoOf(selection.tensor).matrices()};
}

std::optional<std::string> WindowMode::whySkipped(const TensorSelection& selection) const
{
    return skipReason(infoOf(selection.tensor));
}

QString WindowMode::comparisonText(const TensorSelection& /*selection*/, const TensorDetail* /*detail*/,
                                   const Analysis& /*soFar*/) const
{
    return {};
}

QString WindowMode::commandLine(const std::vector<CommandWords>& commands) const
{
    QStringList lines;
    for (const CommandWords& words : commands)
        lines << quotedCommand(words);
    return lines.join("; ");
}

} // namespace quantloupe
