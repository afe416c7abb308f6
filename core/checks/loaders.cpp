#include "core/checks/loaders.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/module_names.h"

#include <nlohmann/json.hpp>

#include <set>

namespace quantloupe {
namespace {

void worsen(LoaderVerdict& verdict, LoaderVerdict other)
{
    if (other.support > verdict.support)
        verdict = std::move(other);
}

bool isIntegerForm(const WeightForm& form)
{
    return form.codes == CodeType::PackedIntegers;
}

LoaderVerdict vllmOnScheme(const WeightForm& form, bool forExperts)
{
    const auto verdict = [](Support support, std::string what) {
        return LoaderVerdict{Loader::Vllm, support, std::move(what)};
    };
    if (!isIntegerForm(form))
        return {Loader::Vllm};
    if (form.span == ScaleSpan::Tensor)
        return verdict(Support::Refuses, "integers with one scale for a tensor");
    // Its kernels are for these groups, and the test of its loader runs no kernel.
    const std::int64_t group = form.tile.cols;
    if (form.span == ScaleSpan::Group && group != 32 && group != 64 && group != 128)
        return verdict(Support::Unverified, fmt::format("integers in groups of {}", group));
    if (forExperts && (form.hasZeroPoints || form.bits % 4 != 0))
        return verdict(Support::Unverified, "experts in integers other than symmetric int4 and int8");
    return {Loader::Vllm};
}

/// It merges the experts of compressed-tensors without regard to zero points, global scales or blocks.
LoaderVerdict transformersOnExperts(const WeightForm& form)
{
    if (form.codes == CodeType::Nvfp4)
        return {Loader::Transformers, Support::Misreads, "experts in NVFP4"};
    if (form.hasZeroPoints)
        return {Loader::Transformers, Support::Misreads, "experts with zero points"};
    if (form.span == ScaleSpan::Block)
        return {Loader::Transformers, Support::Misreads, "experts in blocks, unless the layout is fp8"};
    return {Loader::Transformers};
}

/// The rows of the smallest part of a matrix that vLLM cuts apart or joins to others. 0 if it does neither.
std::int64_t rowsOfFusedPart(const TensorInfo& info, const ModelDescription& model)
{
    const std::int64_t rows = info.viewExtent().rows;
    switch (info.role.projection) {
    case Projection::GateUp:
        return rows / 2;
    case Projection::QueryKeyValue: {
        const std::int64_t shared = model.keyValueHeads > 0 ? model.keyValueHeads : model.heads;
        return model.heads > 0 ? rows * shared / (model.heads + (2 * shared)) : rows / 3;
    }
    case Projection::Output:
    case Projection::Down:
    case Projection::QueryUp:
    case Projection::KeyValueUp:
    case Projection::KeyValueDown: // The last part of a fused matrix may end in a partial block.
        return 0;
    default:
        return rows;
    }
}

LoaderVerdict judgeComfyNames(std::span<const WeightForm> weights)
{
    bool isNative = false;
    for (const WeightForm& form : weights) {
        const ComfyNaming naming = comfyNamingOf(form.info->name);
        if (naming == ComfyNaming::Converted) {
            return {
                Loader::ComfyUi, Support::Misreads,
                fmt::format("a model with diffusers' names, such as {}: it drops the scales as it renames "
                            "the weights",
                            excerpt(form.info->name))};
        }
        isNative = isNative || naming == ComfyNaming::Native;
    }
    return isNative ? LoaderVerdict{Loader::ComfyUi}
                    : LoaderVerdict{Loader::ComfyUi, Support::Unverified, "a model with these names"};
}

WeightForm storedFormOf(const Tensor& tensor)
{
    const TensorInfo& info = tensor.info();
    WeightForm form{.info = &info, .codes = info.encoding.codes, .span = info.encoding.span};
    if (const Planes* planes = tensor.planes()) {
        form.tile = planes->tile();
        form.bits = planes->codeBits();
    }
    return form;
}

/// Whether the config declares FP8 activations for any group, as vLLM needs for FP8 experts.
bool declaresActivations(const Config& config)
{
    const Config& groups = configMember(configMember(config, "quantization_config"), "config_groups");
    return std::ranges::any_of(
        groups, [](const Config& group) { return configMember(group, "input_activations").is_object(); });
}

} // namespace

std::string_view loaderName(Loader loader)
{
    return std::array{"vllm", "transformers", "comfyui", "llama.cpp"}[static_cast<std::size_t>(loader)];
}

std::string_view loaderTitle(Loader loader)
{
    return std::array{"vLLM", "transformers", "ComfyUI", "llama.cpp"}[static_cast<std::size_t>(loader)];
}

std::optional<Loader> parseTarget(std::string_view name)
{
    const std::string wanted = lowercase(trimmed(name));
    for (const Loader loader : {Loader::Vllm, Loader::Transformers, Loader::ComfyUi, Loader::LlamaCpp}) {
        if (wanted == loaderName(loader))
            return loader;
    }
    if (wanted.empty())
        return std::nullopt;
    throw usageError("The target is comfyui, llama.cpp, vllm or transformers, not \"{}\".", excerpt(name));
}

bool readsLayout(Loader loader, Convention layout)
{
    return (loader == Loader::ComfyUi) == (layout == Convention::ComfyUi) &&
           (loader == Loader::LlamaCpp) == (layout == Convention::Gguf);
}

std::string LoaderVerdict::text() const
{
    const std::string_view title = loaderTitle(loader);
    switch (support) {
    case Support::Loads:
        break;
    case Support::Unverified:
        return fmt::format("{} is unverified for {}.", title, what);
    case Support::NeedsFp8Gpu:
        return fmt::format("{} needs an FP8 GPU for {}.", title, what);
    case Support::Refuses:
        return fmt::format("{} does not load {}.", title, what);
    case Support::Misreads:
        return fmt::format("{} silently misreads {}.", title, what);
    }
    return fmt::format("{} loads it.", title);
}

bool WeightForm::isSeparateExpert() const
{
    return isSplit || (info->role.isLinearLayer() && expertsModuleOf(info->name));
}

LoaderJudge::LoaderJudge(const ModelDescription& model, Convention layout)
    : m_model(model), m_facts(loaderFactsOf(model)), m_layout(layout)
{
}

LoaderVerdict LoaderJudge::ofScheme(Loader loader, Convention layout, const WeightForm& form, bool forExperts)
{
    if (!readsLayout(loader, layout))
        return {loader, Support::Refuses, "this layout"};
    if (layout != Convention::CompressedTensors)
        return {loader};
    if (loader == Loader::Vllm)
        return vllmOnScheme(form, forExperts);
    return forExperts ? transformersOnExperts(form) : LoaderVerdict{loader};
}

LoaderVerdict LoaderJudge::ofShape(Loader loader, const WeightForm& form) const
{
    if (m_layout != Convention::Fp8 || form.span != ScaleSpan::Block || !m_model.isForTransformers())
        return {loader};
    const auto verdict = [&](Support support) {
        return LoaderVerdict{loader, support,
                             fmt::format("partial blocks of {}x{}, which {} has at {}", form.tile.rows,
                                         form.tile.cols, excerpt(form.info->name),
                                         shapeText(form.info->shape))};
    };
    if (loader == Loader::Vllm)
        return rowsOfFusedPart(*form.info, m_model) % form.tile.rows == 0 ? LoaderVerdict{loader}
                                                                          : verdict(Support::Refuses);
    Extent matrix = form.info->viewExtent();
    matrix.rows /= form.isSplit && form.info->role.projection == Projection::GateUp ? 2 : 1;
    const Extent tile = form.tile.clippedTo(matrix);
    if (matrix.rows % tile.rows == 0 && matrix.cols % tile.cols == 0)
        return {loader};
    // Without an FP8 GPU, transformers divides the matrix evenly among its scales, or stops if it cannot.
    const Extent grid = matrix.inTiles(tile);
    const bool dividesEvenly = matrix.rows % grid.rows == 0 && matrix.cols % grid.cols == 0;
    return verdict(dividesEvenly ? Support::Misreads : Support::NeedsFp8Gpu);
}

LoaderVerdict LoaderJudge::ofForm(Loader loader, std::string_view form, std::string_view what) const
{
    const TriedForms& tried = loader == Loader::Vllm ? m_facts.vllm : m_facts.transformers;
    if (isListed(form, tried.loads))
        return {loader};
    const std::string family = fmt::format("the family {}", excerpt(m_model.modelType));
    if (isListed(form, tried.misreads) || isListed(form, tried.refuses)) {
        return {loader, isListed(form, tried.misreads) ? Support::Misreads : Support::Refuses,
                fmt::format("{} {}", family, what)};
    }
    if (!m_model.isForTransformers())
        return {loader, Support::Unverified, "a model whose config has no model_type"};
    return {loader, Support::Unverified, tried.loads.empty() ? family : fmt::format("{} {}", family, what)};
}

LoaderVerdict LoaderJudge::ofExperts(Loader loader, const WeightForm& form) const
{
    const SeparateExperts readers = m_facts.separateExperts;
    const bool needsSeparate =
        readers == SeparateExperts::VllmAndCompressed && m_layout == Convention::CompressedTensors;
    const bool isStack = form.info->role.isStack && !form.isSplit;
    if (loader == Loader::Vllm)
        return isStack && form.isQuantized()
                   ? LoaderVerdict{loader, Support::Unverified, "quantized stacks of experts"}
                   : LoaderVerdict{loader};
    if (isStack && needsSeparate)
        return {loader, Support::Misreads, "this family's stacks of experts in compressed-tensors"};
    if (isStack && form.isQuantized())
        return {loader, Support::Misreads, "quantized stacks of experts, unless it has an FP8 GPU"};
    const bool needsStacks =
        readers == SeparateExperts::Vllm || (readers == SeparateExperts::VllmAndCompressed && !needsSeparate);
    if (needsStacks && form.isSeparateExpert())
        return {loader, Support::Misreads, "this family with a tensor for each expert"};
    return {loader};
}

LoaderVerdict LoaderJudge::ofWeight(Loader loader, const WeightForm& form) const
{
    // Only the loaders of folders have rules for single weights.
    if (!readsLayout(loader, m_layout) || std::ranges::count(folderLoaders, loader) == 0)
        return ofScheme(loader, m_layout, form, false);
    if (!m_model.isForTransformers())
        return ofForm(loader, {}, {});
    LoaderVerdict verdict = ofExperts(loader, form);
    if (!form.isQuantized())
        return verdict;
    // Experts that are modules of their own are linear layers to transformers.
    const bool areModules =
        loader == Loader::Transformers && m_facts.separateExperts == SeparateExperts::VllmAndCompressed;
    worsen(verdict, ofScheme(loader, m_layout, form, form.isSeparateExpert() && !areModules));
    worsen(verdict, ofShape(loader, form));

    if (m_layout == Convention::Fp8 && form.span == ScaleSpan::Block)
        worsen(verdict, ofForm(loader, "fp8", "in the fp8 layout"));
    else if (m_layout == Convention::CompressedTensors && form.codes == CodeType::Fp8)
        worsen(verdict, ofForm(loader, "e4m3", "in compressed-tensors' FP8"));
    else if (isIntegerForm(form))
        worsen(verdict, ofForm(loader, "int", "in packed integers"));
    else if (form.codes == CodeType::Nvfp4)
        worsen(verdict, ofForm(loader, "nvfp4", "in NVFP4"));
    else
        worsen(verdict, {loader, Support::Unverified, fmt::format("{} weights", form.info->layout)});

    const TensorRole& role = form.info->role;
    if (role.kind == TensorKind::Embedding) {
        // vLLM's lookup takes whole numbers of codes from each word, and no zero point.
        const bool fits =
            loader == Loader::Vllm && isIntegerForm(form) && !form.hasZeroPoints && 32 % form.bits == 0;
        worsen(verdict,
               fits ? ofForm(loader, "embedding", "with a quantized embedding")
                    : LoaderVerdict{loader, Support::Refuses,
                                    loader == Loader::Vllm
                                        ? "an embedding in any scheme but symmetric int2, int4 and int8"
                                        : "a quantized embedding"});
    } else if (role.kind == TensorKind::Head) {
        worsen(verdict, isIntegerForm(form)
                            ? ofForm(loader, "head", "with a quantized head")
                            : LoaderVerdict{loader, Support::Unverified, "a head that is not in integers"});
    } else if (role.isInTower || role.isNamedAsPrediction || role.kind == TensorKind::TaskHead ||
               role.branch == Branch::Indexer || role.projection == Projection::DecayGate ||
               isListed(form.info->name, m_facts.plainModules)) {
        worsen(verdict,
               {loader, Support::Unverified, fmt::format("a quantized {}", excerpt(form.info->name))});
    }
    return verdict;
}

LoaderVerdict LoaderJudge::ofMixing(Loader loader) const
{
    if (m_layout == Convention::Gguf)
        return ofScheme(loader, m_layout, {}, false);
    if (m_layout != Convention::Fp8)
        return ofForm(loader, "mixed", "with layers in different schemes");
    LoaderVerdict kept = ofForm(loader, "fp8-kept", "with only some layers in FP8");
    return kept.fails() ? std::move(kept) : LoaderVerdict{loader};
}

LoaderVerdict LoaderJudge::ofMixture(Loader loader, std::span<const WeightForm> weights) const
{
    using Kind = std::tuple<CodeType, int, ScaleSpan, std::int64_t, bool>;
    std::set<Kind> kinds;
    std::set<Kind> expertKinds;
    bool keepsExperts = false;
    bool isPacked = false;
    for (const WeightForm& form : weights) {
        const TensorRole& role = form.info->role;
        const Kind kind{form.codes, form.bits, form.span, form.span == ScaleSpan::Group ? form.tile.cols : 0,
                        form.hasZeroPoints};
        if (form.isQuantized() || (role.isLinearLayer() && role.isUsualProjection && !role.isInTower &&
                                   !m_model.isInPredictionLayer(role)))
            kinds.insert(kind);
        if (form.isSeparateExpert() && !m_model.isInPredictionLayer(role)) {
            keepsExperts = keepsExperts || !form.isQuantized();
            if (form.isQuantized())
                expertKinds.insert(kind);
        }
        isPacked = isPacked || (form.isQuantized() && form.codes != CodeType::Fp8);
    }
    LoaderVerdict verdict = kinds.size() > 1 ? ofMixing(loader) : LoaderVerdict{loader};
    if (loader != Loader::Transformers || m_layout == Convention::Fp8 ||
        m_facts.separateExperts == SeparateExperts::VllmAndCompressed)
        return verdict;
    if (expertKinds.size() > 1)
        worsen(verdict, {loader, Support::Misreads, "experts whose scheme differs from layer to layer"});
    if (keepsExperts && isPacked)
        worsen(verdict, {loader, Support::Refuses, "unquantized experts beside packed layers"});
    return verdict;
}

std::vector<LoaderVerdict> LoaderJudge::ofCheckpoint(std::span<const WeightForm> weights) const
{
    if (m_layout == Convention::ComfyUi)
        return {judgeComfyNames(weights)};
    std::vector<LoaderVerdict> verdicts;
    for (const Loader loader : folderLoaders) {
        if (!m_model.isForTransformers()) {
            verdicts.push_back(ofForm(loader, {}, {}));
            continue;
        }
        LoaderVerdict& verdict = verdicts.emplace_back(LoaderVerdict{loader});
        for (const WeightForm& form : weights)
            worsen(verdict, ofWeight(loader, form));
        worsen(verdict, ofMixture(loader, weights));
    }
    return verdicts;
}

std::vector<LoaderVerdict> judgeLoaders(const Checkpoint& checkpoint)
{
    const auto first =
        std::ranges::find_if(checkpoint.tensors, [](const auto& tensor) { return tensor->info().quantized; });
    if (first == checkpoint.tensors.end() || checkpoint.components.size() != 1)
        return {};
    const Convention layout = (*first)->info().encoding.convention;
    if (layout != Convention::Fp8 && layout != Convention::CompressedTensors && layout != Convention::ComfyUi)
        return {};
    std::vector<WeightForm> weights;
    bool hasFp8Experts = false;
    for (const auto& tensor : checkpoint.tensors) {
        WeightForm& form = weights.emplace_back(storedFormOf(*tensor));
        if (tensor->planes() == nullptr)
            form = {.info = form.info};
        form.hasZeroPoints = isIntegerForm(form) &&
                             checkpoint.components.front().find(form.info->name + "_zero_point") != nullptr;
        hasFp8Experts = hasFp8Experts || (form.codes == CodeType::Fp8 && form.isSeparateExpert());
    }
    std::vector<LoaderVerdict> verdicts = LoaderJudge(checkpoint.model, layout).ofCheckpoint(weights);
    if (layout == Convention::CompressedTensors && hasFp8Experts && !declaresActivations(*checkpoint.config))
        worsen(verdicts.front(), {Loader::Vllm, Support::Refuses, "FP8 experts without FP8 activations"});
    return verdicts;
}

std::vector<std::string> namesOfWorkingLoaders(std::span<const LoaderVerdict> verdicts)
{
    std::vector<std::string> names;
    for (const LoaderVerdict& verdict : verdicts) {
        if (verdict.support == Support::Loads)
            names.emplace_back(loaderName(verdict.loader));
    }
    return names;
}

void noteLoaderLimits(const Checkpoint& checkpoint, std::vector<Finding>& findings)
{
    // These are notes, because a release is made for one runtime, and is sound there.
    for (const LoaderVerdict& verdict : judgeLoaders(checkpoint)) {
        if (verdict.support > Support::Unverified)
            findings.push_back({FindingCode::LoaderLimit, Severity::Note, std::nullopt, verdict.text()});
    }
}

} // namespace quantloupe
