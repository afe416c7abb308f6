#include "core/report/destination.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "core/containers/container.h"
#include "core/hub/hub_name.h"
#include "core/opening/model_files.h"
#include "core/platform/folders.h"
#include "core/report/report_checksum.h"
#include "core/report/saved_report.h"
#include "core/writing/side_files.h"

#include <algorithm>
#include <random>

namespace quantloupe {
namespace {

fs::path resolvedPath(const fs::path& path)
{
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

/// By its content, or by its name, since damaged weights and other formats count too.
bool isWeightsFile(const fs::path& path)
{
    // A saved analysis has the extension of Keras weights.
    if (hasWeightsName(path) && lowercase(path.extension().string()) != ".h5")
        return true;
    const auto file = openFile(path);
    const std::string start = file->readStart(1024);
    const auto recognizes = [&](const ContainerFormat& format) { return format.recognizes(start, file); };
    return std::ranges::any_of(containerFormats(), recognizes) && !isSavedReport(path);
}

void addModelFilesIn(const fs::path& folder, bool withCard, std::vector<fs::path>& files)
{
    for (const fs::path& entry : folderEntries(folder)) {
        if (isAmong(lowerName(entry), {configFileName, adapterConfigFileName, "model_index.json"}) ||
            hasQuantizationSettingsName(entry))
            files.push_back(entry);
    }
    for (const SideFile& file : surveySideFiles(folder).needed) {
        if (withCard || file.role != SideFile::Role::Card)
            files.push_back(folder / file.name);
    }
}

/// The weights, index, configs, tokenizer, code and card of the checkpoint that `name` opens.
std::vector<fs::path> filesOfModelNamed(const fs::path& name)
{
    std::vector<fs::path> files;
    if (isHubName(name.string()))
        return files;
    try {
        const ModelFiles model = locateModel(name, OnDamage::Report);
        if (!model.folder.empty())
            addModelFilesIn(model.folder, true, files);
        for (const ComponentFiles& component : model.components) {
            files.insert(files.end(), component.weights.begin(), component.weights.end());
            files.push_back(component.indexFile);
            // A card beside a lone file of weights may be about anything.
            if (component.folder != model.folder)
                addModelFilesIn(component.folder, !model.folder.empty(), files);
        }
    } catch (const Error&) {
        // It is no checkpoint, or a broken one, whose folder is protected all the same.
        addModelFilesIn(name, true, files);
    }
    return files;
}

void requireReplaceable(const Destination& destination)
{
    const fs::path& path = destination.path;
    std::error_code ignored;
    const fs::file_status status = fs::status(path, ignored);
    if (fs::exists(status) && !fs::is_regular_file(status))
        throw outputError("Cannot write {}: it is not a regular file.", path.string());
    const bool isReport = isUneditedReport(path);
    if (!isReport) {
        for (const fs::path& name : destination.inUse) {
            if (isAmongPaths(path, filesOfModelNamed(name))) {
                throw outputError("Cannot write {}: it belongs to a checkpoint that is an input; choose "
                                  "another name.",
                                  path.string());
            }
        }
        const bool isOfSameKind = destination.isOfSameKind != nullptr && destination.isOfSameKind(path);
        if (fs::exists(status) && isWeightsFile(path) && !isOfSameKind)
            throw outputError("Cannot write {}: it belongs to a checkpoint; choose another name.",
                              path.string());
    }
    if (destination.force)
        return;
    if (fs::is_symlink(path, ignored))
        throw outputError("{} exists already, as a link; add --force to replace the link.", path.string());
    if ((status.permissions() & fs::perms::owner_write) == fs::perms::none)
        throw outputError("{} exists already, and is read-only; add --force to replace it.", path.string());
    if (!isReport) {
        throw outputError("{} exists already, and may hold your work; add --force to replace it.",
                          path.string());
    }
}

} // namespace

bool isAmongPaths(const fs::path& path, std::span<const fs::path> others)
{
    const fs::path resolved = resolvedPath(path);
    return std::ranges::any_of(others, [&](const fs::path& other) {
        std::error_code absent;
        return !other.empty() && (fs::equivalent(path, other, absent) || resolvedPath(other) == resolved);
    });
}

void requireDestination(const Destination& destination)
{
    const fs::path& path = destination.path;
    requireLocalOutput(path.string());
    if (!path.has_filename())
        throw outputError("Cannot write \"{}\": it is not the name of a file.", path.string());
    if (isAmongPaths(path, destination.inUse))
        throw usageError("Cannot write {}: it is an input, or another output.", path.string());
    if (const std::error_code error = checkNameIsUsable(path))
        throw outputError("Cannot write {}: {}.", path.string(), error.message());
    if (isTaken(path))
        requireReplaceable(destination);
    const fs::path folder = nearestExisting(fs::absolute(path).parent_path());
    if (std::error_code ignored; !fs::is_directory(folder, ignored))
        throw outputError("Cannot write {}: {} is not a folder.", path.string(), folder.string());
    if (const std::error_code error = checkFolderIsWritable(folder))
        throw outputError("Cannot write {}: {}.", path.string(), error.message());
}

void writeToDestination(const Destination& destination, const std::function<void(const fs::path&)>& write)
{
    requireDestination(destination);
    const fs::path& path = destination.path;
    const fs::path folder = fs::absolute(path).parent_path();
    const fs::path staged =
        folder / fmt::format("{}-{:08x}{}", partialMark, std::random_device()(), path.extension().string());
    std::error_code ignored;
    try {
        whileWriting(path, [&] {
            fs::create_directories(folder);
            write(staged);
            keepAsPrivateAs(staged, path);
            fs::rename(staged, path);
        });
    } catch (const Error& error) {
        fs::remove(staged, ignored);
        std::string message = error.what();
        if (const std::size_t at = message.find(staged.native()); at != std::string::npos)
            message.replace(at, staged.native().size(), path.native());
        throw Error(error.kind(), message);
    } catch (...) {
        fs::remove(staged, ignored);
        throw;
    }
}

void writeToDestination(const Destination& destination, std::string_view bytes)
{
    writeToDestination(destination, [&](const fs::path& staged) {
        OutputFile file(staged, staged.string());
        file.write(0, bytes);
        file.finish();
    });
}

} // namespace quantloupe
