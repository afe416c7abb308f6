#include "core/opening/file_damage.h"

#include "core/base/error.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/containers/diagnosis.h"
#include "core/results/name_folding.h"

namespace quantloupe {
namespace {

constexpr std::size_t lostNamesListed = 6;
/// A run of this many files is given by its ends.
constexpr std::size_t shortestRunOfFiles = 5;

/// The components of a pipeline give their files the same names.
std::string folderLabel(const ComponentFiles& component)
{
    return component.prefix.empty() ? "" : component.folder.filename().string() + '/';
}

std::optional<std::uint64_t> bytesBehindPointer(const fs::path& path)
{
    try {
        const auto file = openFile(path);
        return lfsPointerSize(file->readStart(1024));
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// 0 if it does not say.
std::size_t tensorsInAllGgufParts(const Metadata& metadata)
{
    const auto entry = metadata.find("split.tensors.count");
    return entry == metadata.end() ? 0 : parseInteger<std::size_t>(entry->second).value_or(0);
}

} // namespace

void FileDamage::addOpened(const ContainerContents& declared)
{
    m_declaredArrays += declared.tensors.size();
    for (const StoredTensor& array : declared.tensors)
        m_declaredBytes += array.bytes();
}

void FileDamage::addTruncated(std::size_t file, const TruncatedFile& truncated)
{
    std::vector<std::string> names;
    std::uint64_t size = 0;
    for (const StoredTensor& array : truncated.declared().tensors) {
        size = array.source->size();
        if (array.offset + array.bytes() > size)
            names.push_back(array.name);
    }
    m_lost.insert(names.begin(), names.end());
    const std::uint64_t whole = size + truncated.missingBytes();
    m_truncations.push_back(
        {FindingCode::TruncatedFile, Severity::Error, std::nullopt,
         fmt::format("{}{} is truncated: it lacks the last {} of its {}. Lost: {}.", folderLabel(m_component),
                     m_component.weights[file].filename().string(), countText(truncated.missingBytes()),
                     countText(whole, "byte"), arraysText(std::move(names))),
         countText(whole, "byte"), countText(size, "byte")});
}

void FileDamage::addUnopened(std::size_t file, const Error& cause)
{
    m_unopened[m_component.weights[file]] = {file, cause.what()};
}

void FileDamage::addUnheld(const std::string& name, const std::string& shard)
{
    if (!m_lost.insert(name).second)
        return;
    const auto file = m_unopened.find(m_component.indexFile.parent_path() / shard);
    (file == m_unopened.end() ? m_unheld : file->second.lost).push_back(name);
}

std::vector<Finding> FileDamage::findings(const Metadata& metadata) const
{
    std::vector<Finding> findings = m_truncations;
    std::vector<const Unopened*> absent;
    std::vector<const Unopened*> pointers;
    std::uint64_t pointedBytes = 0;
    for (const auto& [path, file] : m_unopened) {
        if (isAbsent(path)) {
            absent.push_back(&file);
        } else if (const std::optional<std::uint64_t> bytes = bytesBehindPointer(path)) {
            pointers.push_back(&file);
            pointedBytes += *bytes;
        } else {
            findings.push_back({FindingCode::DamagedFile, Severity::Error, std::nullopt,
                                file.cause + lossesOf(std::array{&file})});
        }
    }
    if (!absent.empty())
        findings.push_back(missingFiles(absent, metadata));
    if (!pointers.empty())
        findings.push_back(lfsPointers(pointers, pointedBytes));
    if (!m_unheld.empty()) {
        findings.push_back({FindingCode::StaleIndex, Severity::Error, std::nullopt,
                            fmt::format("{}{} names what no shard holds: {}.", folderLabel(m_component),
                                        m_component.indexFile.filename().string(), arraysText(m_unheld))});
    }
    return findings;
}

Finding FileDamage::missingFiles(std::span<const Unopened* const> files, const Metadata& metadata) const
{
    std::string message = fmt::format("{} {} missing", namesOf(files), files.size() == 1 ? "is" : "are");
    // Totals tell what these held only if every other header was read.
    if (files.size() == m_unopened.size()) {
        const std::uint64_t bytes =
            m_component.index.empty() ? 0 : readIndexedBytes(*openFile(m_component.indexFile));
        if (bytes > m_declaredBytes && m_unheld.empty())
            message += fmt::format(": {} by the index's total", countText(bytes - m_declaredBytes, "byte"));
        if (const std::size_t arrays = tensorsInAllGgufParts(metadata); arrays > m_declaredArrays)
            message += fmt::format(", with {} of {}", countText(arrays - m_declaredArrays),
                                   countText(arrays, "tensor"));
    }
    return {FindingCode::MissingFile,
            Severity::Error,
            std::nullopt,
            message + '.' + downloadHint(m_component.weights[files.front()->file]) + lossesOf(files),
            countText(m_component.weights.size(), "file"),
            countText(m_component.weights.size() - files.size(), "file")};
}

Finding FileDamage::lfsPointers(std::span<const Unopened* const> files, std::uint64_t bytes) const
{
    return {FindingCode::LfsPointer, Severity::Error, std::nullopt,
            fmt::format("{} {} in place of {}; `git lfs pull` fetches them.{}", namesOf(files),
                        files.size() == 1 ? "is a git-lfs pointer" : "are git-lfs pointers",
                        countText(bytes, "byte"), lossesOf(files))};
}

std::string FileDamage::namesOf(std::span<const Unopened* const> files) const
{
    const auto nameAt = [&](std::size_t index) {
        return folderLabel(m_component) + m_component.weights[files[index]->file].filename().string();
    };
    std::string text;
    for (std::size_t first = 0; first < files.size(); ++first) {
        std::size_t last = first;
        while (last + 1 < files.size() && files[last + 1]->file == files[last]->file + 1)
            ++last;
        text.append(first == 0 ? "" : ", ");
        if (const std::size_t run = last - first + 1; run >= shortestRunOfFiles) {
            text += fmt::format("{} to {} ({})", nameAt(first), nameAt(last), countText(run, "file"));
            first = last;
        } else {
            text += nameAt(first);
        }
    }
    return text;
}

std::string FileDamage::lossesOf(std::span<const Unopened* const> files) const
{
    std::vector<std::string> names;
    for (const Unopened* file : files)
        names.insert(names.end(), file->lost.begin(), file->lost.end());
    return names.empty() ? "" : fmt::format(" Lost: {}.", arraysText(std::move(names)));
}

std::string FileDamage::arraysText(std::vector<std::string> names) const
{
    std::ranges::sort(names, naturalLess);
    std::vector<NameToFold> toFold;
    toFold.reserve(names.size());
    for (const std::string& name : names)
        toFold.push_back({name});
    const std::vector<FoldedName> folded = foldNames(toFold);
    std::string text;
    std::size_t others = names.size();
    for (const FoldedName& name : std::span(folded).first(std::min(folded.size(), lostNamesListed))) {
        text.append(text.empty() ? "" : ", ").append(m_component.prefix).append(excerpt(name.text));
        others -= name.count;
    }
    if (names.size() == 1)
        return text;
    return fmt::format("{} ({}{})", countText(names.size(), "tensor"), text,
                       others > 0 ? fmt::format(" and {} more", countText(others)) : "");
}

} // namespace quantloupe
