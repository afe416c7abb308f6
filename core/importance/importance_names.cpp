#include "core/importance/importance_names.h"

#include "core/base/text.h"
#include "core/model/gguf_names.h"
#include "core/model/tensor_key.h"

#include <unordered_map>

namespace quantloupe {
namespace {

/// Entries by a key. One that several share finds nothing.
class EntryIndex {
public:
    void add(const std::string& key, std::size_t entry)
    {
        if (const auto [place, isNew] = m_entries.try_emplace(key, entry); !isNew)
            place->second.reset();
    }

    std::optional<std::size_t> find(const std::string& key) const
    {
        const auto place = m_entries.find(key);
        return place == m_entries.end() ? std::nullopt : place->second;
    }

private:
    std::unordered_map<std::string, std::optional<std::size_t>> m_entries;
};

class ImportanceMatcher {
public:
    ImportanceMatcher(std::span<const ImportanceEntry> entries, const Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
    {
        for (std::size_t index = 0; index < entries.size(); ++index) {
            const ImportanceEntry& entry = entries[index];
            if (checkpoint.find(entry.name) != nullptr) {
                m_byName.add(entry.name, index);
                continue;
            }
            const std::string key = keyOf(entry.name);
            m_byKey.add(key, index);
            if (!entry.outputs) {
                m_inputsByKey.add(key, index);
                if (const auto fused = keyOfFusedLayer(key))
                    m_inputsByFusedKey.try_emplace(*fused, index);
            }
        }
    }

    std::optional<ImportanceMatch> match(const std::string& name) const
    {
        if (const auto entry = m_byName.find(name))
            return ImportanceMatch{*entry};
        std::string key = keyOf(name);
        if (const auto entry = find(key))
            return ImportanceMatch{*entry, {}, ggufPermutedHeads(name, m_checkpoint.model)};
        const auto expert = takeExpertNumber(key);
        if (const auto entry = expert ? find(key) : std::nullopt)
            return ImportanceMatch{*entry, expert};
        return std::nullopt;
    }

private:
    std::string keyOf(const std::string& name) const
    {
        return tensorKey(nameBeforeGguf(name, *m_checkpoint.model.family).value_or(name));
    }

    /// A fused layer has the inputs of its members, but not their outputs.
    std::optional<std::size_t> find(const std::string& key) const
    {
        if (const auto entry = m_byKey.find(key))
            return entry;
        if (const auto member = m_inputsByFusedKey.find(key); member != m_inputsByFusedKey.end())
            return member->second;
        const auto fused = keyOfFusedLayer(key);
        return fused ? m_inputsByKey.find(*fused) : std::nullopt;
    }

    const Checkpoint& m_checkpoint;
    EntryIndex m_byName;
    EntryIndex m_byKey;
    EntryIndex m_inputsByKey;
    std::unordered_map<std::string, std::size_t> m_inputsByFusedKey;
};

} // namespace

std::map<std::string, ImportanceMatch> matchImportance(std::span<const ImportanceEntry> entries,
                                                       const Checkpoint& checkpoint)
{
    const ImportanceMatcher matcher(entries, checkpoint);
    std::map<std::string, ImportanceMatch> matches;
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        const auto match = skipReason(info) ? std::nullopt : matcher.match(info.name);
        // llama.cpp multiplies by a matrix for each head where we see one matrix, with other columns.
        const bool isOfHeads = info.shape.size() > 2 && info.role.kind != TensorKind::Experts;
        if (match && !(isOfHeads && entries[match->entry].isOfImatrix()))
            matches.emplace(info.name, *match);
    }
    return matches;
}

} // namespace quantloupe
