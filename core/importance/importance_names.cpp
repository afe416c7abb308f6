#include "core/importance/importance_names.h"

#include "core/base/text.h"
#include "core/layouts/gguf_names.h"
#include "core/results/tensor_key.h"
#include "core/results/weight_kind.h"

#include <charconv>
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

/// Makes "experts.up_proj" of "experts.3.up_proj", and gives the 3.
std::optional<std::int64_t> takeExpertNumber(std::string& key)
{
    constexpr std::string_view word = "experts.";
    const std::size_t at = key.find(word);
    if (at == std::string::npos)
        return std::nullopt;
    const char* digits = key.data() + at + word.size();
    std::uint32_t number = 0;
    const auto parsed = std::from_chars(digits, key.data() + key.size(), number);
    if (parsed.ec != std::errc() || *parsed.ptr != '.')
        return std::nullopt;
    key.erase(at + word.size(), parsed.ptr + 1 - digits);
    return number;
}

std::optional<std::string> fusedKeyOf(const std::string& key)
{
    return fusedModuleOf(key + ".weight");
}

class ImportanceMatcher {
public:
    ImportanceMatcher(std::span<const ImportanceEntry> entries, const Checkpoint& checkpoint)
        : m_checkpoint(checkpoint), m_architecture(ggufArchitecture(checkpoint.metadata))
    {
        // An imatrix does not say what it is of, and llama.cpp names most families as transformers does.
        if (m_architecture.empty())
            m_architecture = configString(*checkpoint.config, "model_type");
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
                if (const auto fused = fusedKeyOf(key))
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
            return ImportanceMatch{*entry, {}, ggufPermutedHeads(name, m_checkpoint.metadata)};
        const auto expert = takeExpertNumber(key);
        if (const auto entry = expert ? find(key) : std::nullopt)
            return ImportanceMatch{*entry, expert};
        return std::nullopt;
    }

private:
    std::string keyOf(const std::string& name) const
    {
        return tensorKey(nameBeforeGguf(name, m_architecture).value_or(name));
    }

    /// A fused layer has the inputs of its members, but not their outputs.
    std::optional<std::size_t> find(const std::string& key) const
    {
        if (const auto entry = m_byKey.find(key))
            return entry;
        if (const auto member = m_inputsByFusedKey.find(key); member != m_inputsByFusedKey.end())
            return member->second;
        const auto fused = fusedKeyOf(key);
        return fused ? m_inputsByKey.find(*fused) : std::nullopt;
    }

    const Checkpoint& m_checkpoint;
    std::string m_architecture;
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
        const bool isOfHeads =
            info.shape.size() > 2 && kindOfWeight(info.name, info.shape) != WeightKind::Experts;
        if (match && !(isOfHeads && entries[match->entry].isOfImatrix()))
            matches.emplace(info.name, *match);
    }
    return matches;
}

} // namespace quantloupe
