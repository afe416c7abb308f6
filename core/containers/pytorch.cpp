#include "core/containers/pytorch.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/byte_window.h"
#include "core/containers/pytorch_names.h"
#include "core/containers/pytorch_tensor.h"
#include "core/containers/zip_archive.h"

namespace quantloupe {
namespace {

constexpr std::string_view torchPickleMember = "data.pkl";

bool startsLikePickle(std::string_view start)
{
    return start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 && start[2] != '\0';
}

bool hasLegacyTorchMagic(std::string_view start)
{
    // From protocol 4 on, a frame's length comes before it.
    return startsLikePickle(start) &&
           contains(start.substr(0, 23), "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19");
}

bool isTorchTar(const ByteSource& file)
{
    const std::string start = file.readStart(2048);
    return start.find("ustar") == 257 && contains(start, "sys_info");
}

/// With its slash. The folder has any name, and none at all if the archive was packed again.
std::optional<std::string> torchFolder(const ZipArchive& archive)
{
    for (const std::string& member : archive.members()) {
        const std::size_t nameStart = member.find('/') + 1;
        if (std::string_view(member).substr(nameStart) == torchPickleMember)
            return member.substr(0, nameStart);
    }
    return std::nullopt;
}

void addTorchTensors(const TorchPickle& saved, std::string_view prefix, ContainerContents& contents)
{
    for (const NamedPickleValue& found : findTorchTensors(saved.pickle, *saved.file)) {
        const std::string name = std::string(prefix) + found.name;
        contents.tensors.push_back(rebuildTorchTensor(
            saved, found.value, name.empty() ? fs::path(saved.file->name()).stem().string() : name));
    }
}

/// Such as the epoch and step of a training checkpoint.
Metadata topLevelScalars(const Pickle& pickle)
{
    constexpr std::size_t maxEntries = 100;
    const Pickle::Object& root = pickle.object(pickle.root());
    Metadata metadata;
    for (std::size_t i = 0; root.isMap && i < std::min(root.items.size(), 2 * maxEntries); i += 2) {
        const std::string_view key = pickle.text(root.items[i]);
        if (const std::optional<std::string> text = pickle.scalarText(root.items[i + 1]);
            text && !key.empty())
            metadata.emplace(key, *text);
    }
    return metadata;
}

void numberNamesakes(std::vector<StoredTensor>& tensors)
{
    std::map<std::string, int> uses;
    for (const StoredTensor& tensor : tensors)
        uses.emplace(tensor.name, 0);
    for (StoredTensor& tensor : tensors) {
        int& count = uses[tensor.name];
        if (++count == 1)
            continue;
        while (uses.contains(fmt::format("{}#{}", tensor.name, count)))
            ++count;
        tensor.name += fmt::format("#{}", count);
    }
}

ContainerContents finishTorchContents(ContainerContents contents, const Pickle& pickle,
                                      const ByteSource& file)
{
    if (contents.tensors.empty()) {
        const std::string_view type = pickle.global(pickle.object(pickle.root()).callee);
        throw inputError("{} is a PyTorch file that holds no tensors{}.", file.name(),
                         type.empty() ? "" : ", only a pickled " + excerpt(type));
    }
    numberNamesakes(contents.tensors);
    contents.metadata = topLevelScalars(pickle);
    return contents;
}

std::endian torchByteOrder(const ZipArchive& archive, const std::string& member)
{
    if (!archive.contains(member))
        return std::endian::little;
    const std::shared_ptr<const ByteSource> source = archive.open(member);
    const std::string order = source->readStart(16);
    if (order != "little" && order != "big")
        throw inputError("{} is damaged: its byte order is neither little nor big.", source->name());
    return order == "big" ? std::endian::big : std::endian::little;
}

ContainerContents readTorchZip(const std::shared_ptr<const ByteSource>& file)
{
    const ZipArchive archive(file);
    archive.requireIntactNames();
    const std::optional<std::string> folder = torchFolder(archive);
    if (!folder)
        throw inputError("{} is a zip archive without PyTorch's {}.", file->name(), torchPickleMember);
    const std::endian order = torchByteOrder(archive, *folder + "byteorder");
    const auto storagesIn = [&](const char* part) {
        return [&, part](std::string_view key) {
            return archive.open(fmt::format("{}{}/{}", *folder, part, key));
        };
    };

    ContainerContents contents;
    // A frozen TorchScript module keeps its weights here.
    if (const std::string member = *folder + "constants.pkl"; archive.contains(member)) {
        const Pickle constants(*archive.open(member), 0);
        addTorchTensors({file, constants, storagesIn("constants"), order}, "constants.", contents);
    }
    const Pickle pickle(*archive.open(*folder + std::string(torchPickleMember)), 0);
    addTorchTensors({file, pickle, storagesIn("data"), order}, "", contents);
    return finishTorchContents(std::move(contents), pickle, *file);
}

using LegacyStorages = std::map<std::string_view, std::shared_ptr<const ByteSource>>;

/// A pickled list of keys follows the main pickle, and then each storage after its number of elements.
LegacyStorages locateLegacyStorages(const std::shared_ptr<const ByteSource>& file, const Pickle& pickle)
{
    std::map<std::string_view, TorchStorage> described;
    for (const Pickle::Value id : pickle.persistentIds()) {
        if (const std::optional<TorchStorage> storage = parseTorchStorage(pickle, id, *file))
            described.emplace(storage->key, *storage);
    }

    const Pickle keys(*file, pickle.end());
    std::vector<TorchStorage> storages;
    std::uint64_t end = keys.end();
    for (const Pickle::Value key : keys.sequence(keys.root())) {
        const auto entry = described.extract(keys.text(key));
        if (!entry || __builtin_add_overflow(end, sizeof(std::int64_t) + entry.mapped().bytes(), &end))
            throw inputError("{} is damaged: its list of storages does not fit its tensors.", file->name());
        storages.push_back(entry.mapped());
    }
    if (!described.empty()) {
        throw inputError("{} is damaged: it lacks the storage \"{}\".", file->name(),
                         excerpt(described.begin()->first));
    }
    if (end > file->size()) {
        throw inputError(
            "{} is truncated, like an unfinished download: it has {}, and its tensors call for {} more.",
            file->name(), countText(file->size(), "byte"), countText(end - file->size()));
    }

    LegacyStorages located;
    std::uint64_t offset = keys.end();
    for (const TorchStorage& storage : storages) {
        std::int64_t elements = 0;
        file->read(offset, std::as_writable_bytes(std::span(&elements, 1)));
        if (elements != storage.elements) {
            throw inputError("{} is damaged: storage \"{}\" has {} elements, where {} are called for.",
                             file->name(), excerpt(storage.key), elements, storage.elements);
        }
        located[storage.key] = std::make_shared<ByteWindow>(file, offset + sizeof elements, storage.bytes());
        offset += sizeof elements + storage.bytes();
    }
    return located;
}

ContainerContents readTorchLegacy(const std::shared_ptr<const ByteSource>& file)
{
    // The magic number, a version and facts about the system, whose byte order the data does not follow.
    std::uint64_t offset = 0;
    for (int preamble = 0; preamble < 3; ++preamble)
        offset = Pickle(*file, offset).end();
    const Pickle pickle(*file, offset);
    const LegacyStorages storages = locateLegacyStorages(file, pickle);
    ContainerContents contents;
    addTorchTensors({file, pickle, [&](std::string_view key) { return storages.at(key); }}, "", contents);
    return finishTorchContents(std::move(contents), pickle, *file);
}

} // namespace

bool looksLikePytorch(std::string_view start, const std::shared_ptr<const ByteSource>& file)
{
    if (!looksLikeZip(start))
        return startsLikePickle(start) || isTorchTar(*file);
    try {
        return torchFolder(ZipArchive(file)).has_value();
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error&) {
        return contains(start, torchPickleMember) || contains(start, "/data/0");
    }
}

ContainerContents readPytorch(const std::shared_ptr<const ByteSource>& file)
{
    const std::string start = file->readStart(32);
    if (looksLikeZip(start))
        return readTorchZip(file);
    if (hasLegacyTorchMagic(start))
        return readTorchLegacy(file);
    if (isTorchTar(*file)) {
        throw inputError("{} is in the tar format of the earliest PyTorch, which is not read; "
                         "load it in PyTorch and save it again.",
                         file->name());
    }
    throw inputError("{} is a Python pickle that torch.save did not write, so it is no checkpoint that "
                     "quantloupe reads.",
                     file->name());
}

} // namespace quantloupe
