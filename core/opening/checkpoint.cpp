#include "core/opening/checkpoint.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/layouts/layout.h"
#include "core/opening/demo.h"
#include "core/opening/model_config.h"
#include "core/opening/part_reader.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

void abandonIfStopped(const std::stop_token& stop)
{
    if (stop.stop_requested())
        throw Cancelled();
}

/// The arrays are sorted by name.
void addTensors(Checkpoint& checkpoint, ContainerContents contents, CheckpointPart part,
                const std::string& source, bool hasUnseenArrays)
{
    part.arrays = std::move(contents.tensors);
    Assembly assembly(part.arrays, *part.config, contents.metadata, hasUnseenArrays, part.prefix);
    part.model = assembly.model();
    if (part.prefix.empty())
        checkpoint.model = part.model;
    assembleTensors(assembly, source);
    std::ranges::move(assembly.takeTensors(), std::back_inserter(checkpoint.tensors));
    std::ranges::move(assembly.takeFindings(), std::back_inserter(checkpoint.findings));
    checkpoint.metadata.merge(contents.metadata);
    checkpoint.parts.push_back(std::move(part));
}

void reportOrRethrow(Checkpoint& checkpoint, const Error& error, bool reports)
{
    if (!reports)
        throw Error(error);
    checkpoint.findings.push_back({"damaged-file", Severity::Error, std::nullopt, error.what()});
}

void addContents(Checkpoint& checkpoint, const ModelPart& part, PartContents read,
                 const std::shared_ptr<const Config>& config, const std::string& name, OnDamage onDamage)
{
    const bool hasUnseenArrays = part.isLoneShard || read.hasUnknownLosses;
    const auto earlierFindings = std::ssize(checkpoint.findings);
    addTensors(checkpoint, std::move(read.contents),
               {.prefix = part.prefix, .config = config, .isPartial = part.isLoneShard || read.isDamaged},
               part.prefix.empty() ? name : part.folder.string(), hasUnseenArrays);
    if (hasUnseenArrays && onDamage == OnDamage::Report) {
        // The scale may be among what was not seen. Its weight stays unreadable.
        const auto isOfAbsence = [](const Finding& finding) { return finding.code == "missing-scale"; };
        std::vector<Finding>& findings = checkpoint.findings;
        findings.erase(std::remove_if(findings.begin() + earlierFindings, findings.end(), isOfAbsence),
                       findings.end());
    }
    if (part.prefix.empty())
        checkpoint.config = config;
    else if (const Config& settings = quantizationSettings(*config); !settings.is_null())
        checkpoint.metadata[part.prefix + "quantization_config"] = configText(settings, -1);
}

bool isErrorFinding(const Finding& finding)
{
    return finding.severity == Severity::Error;
}

bool containerTakesConfig(std::string_view name)
{
    const auto format = std::ranges::find(containerFormats(), name, &ContainerFormat::name);
    return format != containerFormats().end() && format->takesConfig;
}

void addModelPart(Checkpoint& checkpoint, const ModelFiles& model, const ModelPart& part,
                  const std::string& name, OnDamage onDamage, const std::stop_token& stop)
{
    PartContents read;
    try {
        read = readPart(checkpoint, part, onDamage, stop);
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error& error) {
        throw inputError("{}{}", error.what(), model.alternatives);
    }
    auto config = std::make_shared<Config>(Config::object());
    try {
        if (containerTakesConfig(checkpoint.container) || !part.index.empty())
            *config = readModelConfig(part.folder, read.contents.metadata);
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error& error) {
        reportOrRethrow(checkpoint, error, onDamage == OnDamage::Report);
        read.isDamaged = true;
    }
    const bool isDamaged = read.isDamaged;
    try {
        addContents(checkpoint, part, std::move(read), config, name, onDamage);
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error& error) {
        // A layout that is not read is no fault of the files. But what is known of damage is worth telling.
        reportOrRethrow(checkpoint, error, isDamaged);
        checkpoint.parts.push_back({.prefix = part.prefix, .config = config, .isPartial = true});
    }
}

void readModel(Checkpoint& checkpoint, const std::string& name, OnDamage onDamage,
               const std::stop_token& stop)
{
    const ModelFiles model = locateModel(name, onDamage);
    checkpoint.title = model.title;
    checkpoint.folder = model.folder;
    checkpoint.findings = model.notes;
    checkpoint.config = std::make_shared<Config>(Config::object());
    for (const ModelPart& part : model.parts) {
        addModelPart(checkpoint, model, part, name, onDamage, stop);
        abandonIfStopped(stop);
    }
    const auto damage = std::ranges::find_if(checkpoint.findings, isErrorFinding);
    // A sound index has opened, and tells what is lost.
    const bool hasIndex =
        std::ranges::any_of(model.parts, [](const ModelPart& part) { return !part.index.empty(); });
    if (checkpoint.files.empty() && hasIndex)
        checkpoint.container = "shard index";
    else if (checkpoint.files.empty() && damage != checkpoint.findings.end())
        throw inputError("Nothing of {} opens: {}{}", model.title, damage->message, model.alternatives);
}

void generateDemo(Checkpoint& checkpoint, Demo demo)
{
    checkpoint.title = demo.title;
    checkpoint.container = "generated";
    checkpoint.config = demo.config;
    for (const StoredTensor& tensor : demo.contents.tensors)
        checkpoint.fileBytes += tensor.bytes();
    std::ranges::sort(demo.contents.tensors, {}, &StoredTensor::name);
    addTensors(checkpoint, std::move(demo.contents), {.config = checkpoint.config}, checkpoint.title, false);
}

std::string_view nameOfTensor(const std::shared_ptr<const Tensor>& tensor)
{
    return tensor->info().name;
}

std::shared_ptr<const Checkpoint> openCheckpoint(const std::string& name, OnDamage onDamage,
                                                 const std::stop_token& stop)
{
    auto checkpoint = std::make_shared<Checkpoint>();
    if (std::optional<Demo> demo = findDemo(name))
        generateDemo(*checkpoint, std::move(*demo));
    else
        readModel(*checkpoint, name, onDamage, stop);
    abandonIfStopped(stop);
    // They are in long sorted runs already, which suits merging.
    std::ranges::stable_sort(checkpoint->tensors, naturalLess, nameOfTensor);
    return checkpoint;
}

} // namespace

std::shared_ptr<const Checkpoint> Checkpoint::open(const std::string& name, const std::stop_token& stop)
{
    return openCheckpoint(name, OnDamage::Refuse, stop);
}

std::shared_ptr<const Checkpoint> Checkpoint::salvage(const std::string& name, const std::stop_token& stop)
{
    return openCheckpoint(name, OnDamage::Report, stop);
}

const StoredTensor* CheckpointPart::find(std::string_view name) const
{
    const auto array = std::ranges::lower_bound(arrays, name, {}, &StoredTensor::name);
    return array != arrays.end() && array->name == name ? &*array : nullptr;
}

const Tensor* Checkpoint::find(std::string_view tensorName) const
{
    const auto tensor = std::ranges::lower_bound(tensors, tensorName, naturalLess, nameOfTensor);
    return tensor != tensors.end() && nameOfTensor(*tensor) == tensorName ? tensor->get() : nullptr;
}

bool TensorFilter::accepts(const std::string& name) const
{
    const auto matches = [&](const std::string& glob) { return matchesGlob(name, glob); };
    return (include.empty() || std::ranges::any_of(include, matches)) &&
           std::ranges::none_of(exclude, matches);
}

std::vector<const Tensor*> TensorFilter::select(const Checkpoint& checkpoint) const
{
    std::vector<const Tensor*> chosen;
    for (const auto& tensor : checkpoint.tensors) {
        if (accepts(tensor->info().name))
            chosen.push_back(tensor.get());
    }
    if (chosen.empty() && !checkpoint.tensors.empty()) {
        throw usageError(
            "--include and --exclude leave no tensor of {}; a pattern must match a whole name, such as {}.",
            checkpoint.title, excerpt(checkpoint.tensors.front()->info().name));
    }
    return chosen;
}

std::vector<Finding> TensorFilter::select(std::vector<Finding> findings) const
{
    std::erase_if(findings,
                  [&](const Finding& finding) { return finding.tensor && !accepts(*finding.tensor); });
    return findings;
}

} // namespace quantloupe
