#include "core/writing/loader_choice.h"

#include "core/base/error.h"
#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/writing/layouts/rows.h"
#include "core/writing/split_stacks.h"

namespace quantloupe {
namespace {

/// If `replacement` is given, it is the scheme of every tensor that has no reason to be kept.
std::vector<WeightForm> formsOf(std::span<const Assignment> tensors, const Scheme* replacement = nullptr)
{
    std::vector<WeightForm> forms;
    forms.reserve(tensors.size());
    for (const Assignment& tensor : tensors) {
        const TensorInfo* info = &tensor.tensor->info();
        const bool isQuantized = tensor.scheme || (replacement != nullptr && tensor.whyKept.empty());
        forms.push_back(
            isQuantized ? formOf(info, replacement != nullptr ? *replacement : *tensor.scheme, tensor.isSplit)
                        : WeightForm{.info = info, .isSplit = tensor.isSplit});
    }
    return forms;
}

std::string loadingStep(Loader loader, const OutputLayout& layout, const fs::path& output)
{
    if (loader == Loader::LlamaCpp) {
        return fmt::format("In llama.cpp, run `llama-cli -m {0}` or `llama-server -m {0}`.",
                           shellWord(pathOperand(output.string())));
    }
    if (loader == Loader::Vllm)
        return "In vLLM, give the folder to `vllm serve`.";
    if (loader == Loader::ComfyUi)
        return "Copy model.safetensors into ComfyUI's models/diffusion_models, or models/checkpoints if it "
               "is a whole pipeline.";
    return fmt::format("In transformers, give the folder to from_pretrained(){}.",
                       layout.convention == Convention::CompressedTensors
                           ? ", which needs the package compressed-tensors"
                           : "");
}

void requireTargetToRead(const OutputLayout& layout, std::optional<Loader> target)
{
    if (!target || readsLayout(*target, layout.convention))
        return;
    if (layout.isGguf()) {
        throw usageError(
            "This output would be a GGUF, which is written for llama.cpp and not for {}; leave out "
            "--target, or write a folder in another layout.",
            loaderTitle(*target));
    }
    throw usageError("{} does not load the layout {}; leave out --layout.", loaderName(*target), layout.name);
}

} // namespace

WeightForm formOf(const TensorInfo* info, const Scheme& scheme, bool isSplit)
{
    const Recipe& recipe = scheme.recipe;
    WeightForm form{.info = info,
                    .codes = CodeType::Fp8,
                    .span = ScaleSpan::Block,
                    .tile = scheme.tile,
                    .bits = recipe.bits,
                    .hasZeroPoints = recipe.rule == ScaleRule::Asymmetric,
                    .isSplit = isSplit};
    if (recipe.coding == Coding::Integer || recipe.rule == ScaleRule::Nvfp4)
        form.codes = recipe.coding == Coding::Integer ? CodeType::PackedIntegers : CodeType::Nvfp4;
    if (isByTensor(scheme) || isByChannel(scheme))
        form.span = isByTensor(scheme) ? ScaleSpan::Tensor : ScaleSpan::Channel;
    else if (isByGroup(scheme))
        form.span = ScaleSpan::Group;
    return form;
}

LoaderChoice::LoaderChoice(const ModelDescription& model, const OutputLayout& layout,
                           std::optional<Loader> target)
    : m_model(model), m_layout(layout), m_target(target), m_judge(model, layout.convention)
{
    requireTargetToRead(layout, target);
}

std::string LoaderChoice::misfit(const Assignment& tensor, const Scheme& scheme) const
{
    const TensorInfo& info = tensor.tensor->info();
    if (std::string cause = tensor.isSplit ? m_layout.refuseTensor(firstPartOfStack(info), scheme)
                                           : m_layout.refuseTensor(info, scheme);
        !cause.empty() || m_layout.isGguf())
        return cause;
    const Loader loader = m_target.value_or(Loader::Transformers);
    const Support support = m_judge.ofShape(loader, formOf(&info, scheme, tensor.isSplit)).support;
    if (support < (m_target ? Support::NeedsFp8Gpu : Support::Misreads))
        return {};
    return fmt::format("{} {} its partial blocks of {}x{}", loaderTitle(loader),
                       support == Support::Misreads ? "would misread" : "does not take", scheme.tile.rows,
                       scheme.tile.cols);
}

std::string LoaderChoice::objection(const Assignment& tensor, const Scheme& scheme) const
{
    const TensorInfo& info = tensor.tensor->info();
    if (const std::string cause = misfit(tensor, scheme); !cause.empty())
        return fmt::format("For {}, {}.", excerpt(info.name), cause);
    if (m_layout.convention == Convention::ComfyUi || m_layout.isGguf())
        return {};
    const WeightForm form = formOf(&info, scheme, tensor.isSplit);
    const std::array verdicts{m_judge.ofWeight(Loader::Vllm, form),
                              m_judge.ofWeight(Loader::Transformers, form)};
    if (const LoaderVerdict* obstacle = findObstacle(verdicts))
        return obstacle->text();
    // A plan has other candidates, so it passes over those that its target may not take.
    const LoaderVerdict doubt =
        m_target ? LoaderJudge::ofScheme(*m_target, m_layout.convention, form, form.isSeparateExpert())
                 : LoaderVerdict();
    return doubt.support == Support::Unverified ? doubt.text() : "";
}

bool LoaderChoice::allowsMixing() const
{
    return m_layout.convention == Convention::ComfyUi || m_layout.isGguf() ||
           findObstacle(std::array{m_judge.ofMixing(Loader::Vllm), m_judge.ofMixing(Loader::Transformers)}) ==
               nullptr;
}

const LoaderVerdict* LoaderChoice::findObstacle(std::span<const LoaderVerdict> verdicts) const
{
    const auto found = std::ranges::find_if(verdicts, [&](const LoaderVerdict& verdict) {
        return m_target ? verdict.loader == m_target && verdict.fails()
                        : verdict.support == Support::Misreads;
    });
    if (found != verdicts.end())
        return &*found;
    const auto failing = std::ranges::find_if(verdicts, &LoaderVerdict::fails);
    if (failing == verdicts.end())
        return nullptr;
    // A family that was tried is not written on the chance that an unverified loader takes it.
    const bool mayRelyOnChance = m_target || loaderFactsOf(m_model).modelTypes.empty();
    const auto isHopeless = [&](const LoaderVerdict& verdict) {
        return verdict.fails() || (verdict.support == Support::Unverified && !mayRelyOnChance);
    };
    return std::ranges::all_of(verdicts, isHopeless) ? &*failing : nullptr;
}

std::string LoaderChoice::advice(std::span<const Assignment> tensors,
                                 std::span<const LoaderVerdict> verdicts) const
{
    if (m_layout.convention == Convention::ComfyUi)
        return " Quantize the model's single file with its original names, which ComfyUI loads as they are.";
    std::string text;
    for (const LoaderVerdict& verdict : verdicts) {
        if (!verdict.fails()) {
            text += fmt::format(" --target {} writes it for {} alone{}.", loaderName(verdict.loader),
                                loaderTitle(verdict.loader),
                                verdict.support == Support::Unverified ? ", which is unverified" : "");
        }
    }
    return text + schemeAdvice(tensors);
}

std::string LoaderChoice::schemeAdvice(std::span<const Assignment> tensors) const
{
    if (m_layout.isGguf())
        return {};
    const auto loads = [&](const LoaderVerdict& verdict) {
        return verdict.support == Support::Loads && m_target.value_or(verdict.loader) == verdict.loader;
    };
    for (const std::string_view name : {"int4:group128", "int8:channel", "fp8", "e4m3:channel"}) {
        const Scheme scheme = parseScheme(name);
        const LoaderJudge judge(m_model, chooseOutputLayout({}, {&scheme, 1}).convention);
        const std::vector<LoaderVerdict> verdicts = judge.ofCheckpoint(formsOf(tensors, &scheme));
        const auto working = std::ranges::find_if(verdicts, loads);
        if (working != verdicts.end() && findObstacle(verdicts) == nullptr)
            return fmt::format(" --scheme {} loads in {}.", name, loaderTitle(working->loader));
    }
    return {};
}

std::vector<LoaderVerdict> LoaderChoice::approve(std::span<const Assignment> tensors) const
{
    std::vector<LoaderVerdict> verdicts = m_judge.ofCheckpoint(formsOf(tensors));
    const LoaderVerdict* obstacle = findObstacle(verdicts);
    if (obstacle == nullptr)
        return verdicts;
    std::string causes = obstacle->text();
    for (const LoaderVerdict& verdict : verdicts) {
        if (&verdict != obstacle && verdict.fails())
            causes += ' ' + verdict.text();
    }
    throw usageError("Cannot write this: {}{}", causes, advice(tensors, verdicts));
}

std::vector<Finding> LoaderChoice::findingsOn(std::span<const LoaderVerdict> verdicts) const
{
    // A loader's limit is worth a warning only if the user may be left with no loader.
    const bool hasLoader = m_target || !namesOfWorkingLoaders(verdicts).empty();
    std::vector<Finding> findings;
    for (const LoaderVerdict& verdict : verdicts) {
        if (verdict.support > Support::Unverified)
            findings.push_back({FindingCode::LoaderLimit, hasLoader ? Severity::Note : Severity::Warning,
                                std::nullopt, verdict.text()});
    }
    if (m_model.isForTransformers() && readsLayout(Loader::Transformers, m_layout.convention) &&
        loaderFactsOf(m_model).modelTypes.empty()) {
        findings.push_back(
            {FindingCode::LoaderLimit, Severity::Note, std::nullopt,
             fmt::format("The family {} is unverified, so only its standard attention, MLP and expert "
                         "projections are quantized.",
                         excerpt(m_model.modelType))});
    }
    return findings;
}

std::string layoutForTarget(std::string_view layout, std::optional<Loader> target)
{
    if (!layout.empty())
        requireTargetToRead(chooseOutputLayout(layout, {}), target);
    else if (target == Loader::ComfyUi)
        layout = comfyUiOutputLayout().name;
    else if (target == Loader::LlamaCpp)
        layout = ggufOutputLayout().name;
    return std::string(layout);
}

std::vector<std::string> howToLoad(std::span<const LoaderVerdict> verdicts, const OutputLayout& layout,
                                   const fs::path& output)
{
    std::vector<std::string> sentences;
    for (const LoaderVerdict& verdict : verdicts) {
        if (verdict.support == Support::Loads)
            sentences.push_back(loadingStep(verdict.loader, layout, output));
    }
    if (sentences.empty())
        sentences.emplace_back(
            std::ranges::count(verdicts, Support::NeedsFp8Gpu, &LoaderVerdict::support) > 0
                ? "Only transformers on an FP8 GPU may load this output, which is unverified."
                : "No runtime is known to load this output.");
    for (const LoaderVerdict& verdict : verdicts) {
        if (verdict.support == Support::Unverified)
            sentences.push_back(verdict.text());
    }
    return sentences;
}

} // namespace quantloupe
