#include "core/report/report_file.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "core/containers/container.h"
#include "core/engine/file_names.h"
#include "core/report/fit_maps.h"
#include "core/report/report_format.h"
#include "core/report/saved_report.h"

#include <unistd.h>

#include <random>

namespace quantloupe {
namespace {

namespace fs = std::filesystem;

fs::path resolvedPath(const fs::path& path)
{
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

bool isWeightsFile(const fs::path& path)
{
    const auto file = openFile(path);
    const std::string start = file->readText(0, std::min<std::uint64_t>(file->size(), 1024));
    const auto recognizes = [&](const ContainerFormat& format) { return format.recognizes(start, file); };
    return std::ranges::any_of(containerFormats(), recognizes) && !isSavedReport(path);
}

/// A config, index, tokenizer or model card: JSON or Markdown beside a model that is no output of ours.
bool accompaniesWeights(const fs::path& path)
{
    if (!isAmong(lowercase(path.extension().string()), {".json", ".md"}))
        return false;
    const auto file = openFile(path);
    const std::string start = file->readText(0, std::min<std::uint64_t>(file->size(), 32));
    if (start.empty() || contains(start, "quantloupe"))
        return false;
    return std::ranges::any_of(folderEntries(fs::absolute(path).parent_path()), [](const fs::path& entry) {
        return isAmong(lowerName(entry), {"config.json", "model_index.json"}) ||
               (hasContainerExtension(entry) && !isSavedReport(entry));
    });
}

void requireReplaceable(const fs::path& path)
{
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored))
        throw outputError("Cannot write {}: it is not a regular file.", path.string());
    if (isWeightsFile(path) || accompaniesWeights(path)) {
        throw outputError("Cannot write {}: it belongs to a checkpoint; give the report another name.",
                          path.string());
    }
}

} // namespace

bool isAmongPaths(const fs::path& path, std::span<const fs::path> others)
{
    return std::ranges::find(others, resolvedPath(path), resolvedPath) != others.end();
}

void requireReportPath(const fs::path& path, std::span<const fs::path> inUse)
{
    reportFormatOf(path);
    if (isAmongPaths(path, inUse))
        throw usageError("Cannot write {}: it is an input, or another output.", path.string());
    std::error_code ignored;
    if (fs::exists(path, ignored))
        requireReplaceable(path);
    const fs::path folder = nearestExisting(fs::absolute(path).parent_path());
    if (!fs::is_directory(folder, ignored))
        throw outputError("Cannot write {}: {} is not a folder.", path.string(), folder.string());
    if (access(folder.c_str(), W_OK | X_OK) != 0)
        throw outputError("Cannot write {}: {}.", path.string(), lastSystemError());
}

void writeReport(const Report& report, const fs::path& path, const ReportWriter& drawPdf)
{
    requireReportPath(path);
    const ReportFormat& format = reportFormatOf(path);
    const fs::path folder = fs::absolute(path).parent_path();
    const fs::path staged =
        folder / fmt::format("{}-{:08x}{}", partialMark, std::random_device()(), format.extension);
    std::optional<Report> fitted;
    if (format.mapBytes > 0 && !mapsFit(report.maps, format.mapBytes)) {
        fitted = report;
        fitted->maps = fitMaps(report.maps, format.mapBytes);
    }
    std::error_code ignored;
    try {
        whileWriting(path, [&] {
            fs::create_directories(folder);
            (format.write != nullptr ? format.write : drawPdf)(fitted ? *fitted : report, staged);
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

void writeTextFile(const fs::path& path, const std::function<void(const TextSink&)>& compose)
{
    constexpr std::size_t bufferBytes = std::size_t{1} << 20;
    OutputFile file(path, path.string());
    std::uint64_t offset = 0;
    std::string buffer;
    compose([&](std::string_view piece) {
        buffer += piece;
        if (buffer.size() < bufferBytes)
            return;
        file.write(offset, buffer);
        offset += buffer.size();
        buffer.clear();
    });
    file.write(offset, buffer);
    file.finish();
}

} // namespace quantloupe
