#include "core/report/make_report.h"

#include "core/base/shell_word.h"
#include "core/base/version.h"
#include "core/report/written_text.h"

#include <fmt/core.h>

#include <map>

namespace quantloupe {
namespace {

void scrubInPlace(std::string& text, const PrivatePaths& paths)
{
    text = paths.scrub(std::move(text));
}

void scrubFindings(std::vector<Finding>& findings, const PrivatePaths& paths)
{
    for (Finding& finding : findings) {
        for (std::string* text : {&finding.message, &finding.expected, &finding.found})
            scrubInPlace(*text, paths);
    }
}

void scrubResult(CheckResult& result, const PrivatePaths& paths)
{
    scrubInPlace(result.checkpoint, paths);
    for (std::string& sentence : result.notChecked)
        scrubInPlace(sentence, paths);
    scrubFindings(result.findings, paths);
}

void scrubResult(Analysis& analysis, const PrivatePaths& paths)
{
    scrubInPlace(analysis.checkpoint, paths);
    scrubInPlace(analysis.other, paths);
    for (SkippedTensor& tensor : analysis.skipped)
        scrubInPlace(tensor.reason, paths);
    scrubFindings(analysis.findings, paths);
}

void scrubResult(Plan& plan, const PrivatePaths& paths)
{
    scrubInPlace(plan.checkpoint, paths);
    plan.importanceFile = fs::path(plan.importanceFile).filename().string();
    scrubFindings(plan.findings, paths);
}

void scrubResult(Evaluation& evaluation, const PrivatePaths& paths)
{
    scrubInPlace(evaluation.checkpoint, paths);
    scrubInPlace(evaluation.text, paths);
    // Ties refer to candidates by name, so the names must stay distinct without their folders.
    std::map<std::string, std::string> newNames;
    std::set<std::string> taken;
    for (CandidateResult& candidate : evaluation.results) {
        const std::string scrubbed = paths.scrub(candidate.name);
        std::string name = scrubbed;
        for (int number = 2; !taken.insert(name).second; ++number)
            name = fmt::format("{} ({})", scrubbed, number);
        newNames[candidate.name] = name;
        candidate.name = name;
    }
    // The trace spells out the whole text, and the likeliest tokens give much of it away.
    if (!evaluation.trace.isOfBuiltInText)
        evaluation.trace = {};
    for (CandidateResult& candidate : evaluation.results) {
        if (evaluation.trace.ids.empty())
            candidate.likeliest.clear();
        for (std::string& name : candidate.tiedWith)
            name = newNames[name];
        for (HurtToken& token : candidate.hurtTokens)
            scrubInPlace(token.context, paths);
    }
    scrubFindings(evaluation.findings, paths);
}

} // namespace

std::string_view reportCaveat(const Report& report)
{
    if (std::holds_alternative<Evaluation>(report.result))
        return "This report compares predictions of the next token on one text. It does not measure accuracy "
               "on "
               "any task, and other text gives other figures.";
    return "This report measures the model's weights, not its accuracy on any task.";
}

Report makeReport(ReportedResult result, std::span<const std::string> words, std::string device,
                  const PrivatePaths& paths)
{
    std::string command = "quantloupe";
    for (const std::string& word : words)
        command += ' ' + shellWord(paths.scrubWord(word));
    std::visit([&](auto& held) { scrubResult(held, paths); }, result);
    Report report{.version = std::string(version()),
                  .command = std::move(command),
                  .device = std::move(device),
                  .result = std::move(result)};
    if (const auto* analysis = std::get_if<Analysis>(&report.result))
        report.remark = quantizedInputText(*analysis);
    return report;
}

} // namespace quantloupe
