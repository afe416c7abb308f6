#include "core/importance/importance_file.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/compute/error_feedback.h"
#include "core/compute/host_codec.h"
#include "core/containers/gguf.h"
#include "core/containers/safetensors.h"

#include <array>
#include <cmath>
#include <cstring>
#include <utility>

namespace quantloupe {
namespace {

constexpr std::int32_t mostImatrixEntries = 1 << 20;
constexpr std::int32_t longestImatrixName = 1000;
constexpr std::int64_t mostImatrixCounts = 1 << 20;

/// The arrays named NAME + `suffix`, by NAME.
std::map<std::string, StoredTensor> arraysEndingIn(const ContainerContents& contents, std::string_view suffix,
                                                   DType dtype = DType::F32)
{
    std::map<std::string, StoredTensor> arrays;
    for (const StoredTensor& array : contents.tensors) {
        if (!array.name.ends_with(suffix))
            continue;
        if (array.blocks != nullptr || array.dtype != dtype)
            throw inputError("{}: {} must be {}.", array.source->name(), excerpt(array.name),
                             dtypeName(dtype));
        arrays.emplace(array.name.substr(0, array.name.size() - suffix.size()), array);
    }
    return arrays;
}

Error lacksImportanceArray(const StoredTensor& present, const std::string& absent)
{
    return inputError("{} has {}, but no {}.", present.source->name(), excerpt(present.name),
                      excerpt(absent));
}

std::vector<ImportanceEntry> entriesOfSafetensors(const ContainerContents& contents)
{
    const auto inputs = arraysEndingIn(contents, ".in_sq");
    const auto outputs = arraysEndingIn(contents, ".out_sq");
    const auto tables = arraysEndingIn(contents, ".feedback", DType::BF16);
    for (const auto& [name, array] : outputs) {
        if (!inputs.contains(name))
            throw lacksImportanceArray(array, name + ".in_sq");
    }
    std::vector<ImportanceEntry> entries;
    for (const auto& [name, array] : inputs) {
        entries.push_back({name, array});
        if (outputs.contains(name))
            entries.back().outputs = outputs.at(name);
        if (tables.contains(name))
            entries.back().feedback = tables.at(name);
    }
    return entries;
}

std::vector<ImportanceEntry> entriesOfGguf(const ContainerContents& contents)
{
    const auto counts = arraysEndingIn(contents, ".counts");
    std::vector<ImportanceEntry> entries;
    for (const auto& [name, sums] : arraysEndingIn(contents, ".in_sum2")) {
        if (!counts.contains(name))
            throw lacksImportanceArray(sums, name + ".counts");
        const std::int64_t matrices = elementCount(counts.at(name).shape);
        if (matrices == 0 || matrices > mostImatrixCounts || sums.shape.empty() ||
            (matrices > 1 && elementCount(sums.shape) / matrices != sums.shape.back()))
            throw inputError("{}: {} has {} for sums of shape {}.", sums.source->name(), excerpt(name),
                             countText(matrices, "count"), shapeText(sums.shape));
        // One that llama.cpp converted from the legacy kind has all its experts in one row.
        entries.push_back(
            {name, sums, {}, readImportanceValues(counts.at(name), 0, matrices), matrices == 1});
    }
    return entries;
}

/// It has no magic, so a count and a name of likely sizes have to do.
bool looksLikeLegacyImatrix(std::string_view start)
{
    std::array<std::int32_t, 2> head{};
    if (start.size() <= sizeof head)
        return false;
    std::memcpy(head.data(), start.data(), sizeof head);
    const auto [entries, nameLength] = head;
    return entries > 0 && entries <= mostImatrixEntries && nameLength > 0 &&
           nameLength <= longestImatrixName &&
           std::ranges::all_of(start.substr(sizeof head, nameLength), [](char c) { return c > ' '; });
}

std::vector<ImportanceEntry> entriesOfLegacyImatrix(const std::shared_ptr<const ByteSource>& file)
{
    std::vector<ImportanceEntry> entries;
    std::uint64_t at = 0;
    const auto take = [&](std::uint64_t bytes) {
        if (bytes > file->size() - at)
            throw inputError("{} is cut short, in entry {} of the imatrix.", file->name(),
                             entries.size() + 1);
        return std::exchange(at, at + bytes);
    };
    const auto takeNumber = [&](std::int32_t most = std::numeric_limits<std::int32_t>::max()) {
        std::int32_t number = 0;
        file->read(take(sizeof number), std::as_writable_bytes(std::span(&number, 1)));
        if (number < 0 || number > most)
            throw inputError("{} is damaged: entry {} of the imatrix has a size or count of {}.",
                             file->name(), entries.size() + 1, number);
        return number;
    };
    for (std::int32_t left = takeNumber(); left > 0; --left) {
        const std::int32_t nameLength = takeNumber(longestImatrixName);
        const std::string name = file->readText(take(nameLength), nameLength);
        const auto calls = static_cast<float>(takeNumber());
        const std::int64_t values = takeNumber();
        entries.push_back(
            {name, {name, DType::F32, {values}, file, take(values * sizeof(float))}, {}, {calls}, true});
    }
    return entries;
}

} // namespace

std::vector<ImportanceEntry> readImportanceFile(const std::shared_ptr<const ByteSource>& file)
{
    const std::string start = file->readStart(1024);
    std::vector<ImportanceEntry> entries;
    if (looksLikeGguf(start, file))
        entries = entriesOfGguf(readGguf(file));
    else if (looksLikeLegacyImatrix(start))
        entries = entriesOfLegacyImatrix(file);
    else if (looksLikeSafetensors(start, file))
        entries = entriesOfSafetensors(readSafetensors(file));
    if (entries.empty())
        throw inputError(
            "{} ({}) is not an importance file: neither a llama.cpp imatrix, nor safetensors with "
            "arrays named NAME.in_sq.",
            file->name(), bytesText(file->size()));
    return entries;
}

bool isImportanceFile(const fs::path& path)
{
    try {
        const ContainerContents contents = readSafetensors(openFile(path));
        const std::size_t inputs = arraysEndingIn(contents, ".in_sq").size();
        const std::size_t others = arraysEndingIn(contents, ".out_sq").size() +
                                   arraysEndingIn(contents, ".feedback", DType::BF16).size();
        return inputs > 0 && inputs + others == contents.tensors.size();
    } catch (const Error&) {
        return false;
    }
}

std::vector<float> readFeedbackTable(const StoredTensor& array, std::int64_t inputs)
{
    if (const Shape expected{inputs, std::min(inputs, feedbackSpan)}; array.shape != expected) {
        throw inputError("{}: {} has the shape {}, and not {}. Is the file of another model?",
                         array.source->name(), excerpt(array.name), shapeText(array.shape),
                         shapeText(expected));
    }
    std::vector<std::byte> stored(array.bytes());
    array.read(0, stored);
    std::vector<float> values(elementCount(array.shape));
    fastestCodec().widen(DType::BF16, stored.data(), values.size(), values.data());
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        throw inputError("{}: {} holds NaN or infinity.", array.source->name(), excerpt(array.name));
    return values;
}

std::vector<float> readImportanceValues(const StoredTensor& array, std::int64_t first, std::int64_t count)
{
    std::vector<float> values(count);
    array.read(first * sizeof(float), std::as_writable_bytes(std::span(values)));
    const auto bad =
        std::ranges::find_if(values, [](float value) { return !std::isfinite(value) || value < 0; });
    if (bad != values.end())
        throw inputError("{}: element {} of {} is {}, but importance must be finite and not negative.",
                         array.source->name(), first + (bad - values.begin()), excerpt(array.name), *bad);
    return values;
}

} // namespace quantloupe
