#include "core/checks/files/tokenizer.h"

#include "core/base/parse_integer.h"
#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/diagnosis.h"
#include "core/containers/gguf_vocabulary.h"
#include "core/model/blueprint.h"
#include "core/model/gguf_names.h"
#include "core/opening/companion_files.h"
#include "core/opening/file_names.h"
#include "core/opening/tokenizer_outline.h"

#include <nlohmann/json.hpp>

#include <unordered_map>

namespace quantloupe {
namespace {

/// A model of text and sound has an embedding for each, and the largest is that of the text. Null if the
/// model has no token embedding.
const TensorInfo* largestTokenEmbedding(const Checkpoint& checkpoint)
{
    const TensorInfo* largest = nullptr;
    bool hasTokenEmbedding = false;
    for (const auto& tensor : checkpoint.tensors) {
        const TensorInfo& info = tensor->info();
        if (info.role.kind != TensorKind::Embedding || !info.unreadable.empty() || info.elements() == 0)
            continue;
        if (isGgufTokenEmbedding(info.name))
            return &info;
        hasTokenEmbedding = hasTokenEmbedding || (info.role.isTokenEmbedding && !info.role.isInTower);
        if (largest == nullptr || info.shape[0] > largest->shape[0])
            largest = &info;
    }
    return hasTokenEmbedding ? largest : nullptr;
}

class TokenizerCheck {
public:
    TokenizerCheck(const Checkpoint& checkpoint, std::vector<Finding>& findings)
        : m_checkpoint(checkpoint), m_findings(findings), m_embedding(largestTokenEmbedding(checkpoint)),
          m_isKnownFamily(Blueprint::of(*checkpoint.config, checkpoint.metadata, checkpoint.model))
    {
    }

    void checkGguf()
    {
        const std::string kind = ggufSetting("model");
        if (isAmong(kind, {"", "none", "no_vocab"}))
            return;
        const GgufVocabulary vocabulary = readGgufVocabulary(*openFile(m_checkpoint.files.front()));
        const std::size_t count = vocabulary.tokens.size();
        if (count == 0) {
            add(Severity::Error, "The GGUF names a tokenizer but lists no tokens, so llama.cpp refuses it.");
            return;
        }
        if (ggufTokenizerNeedsMerges(kind, ggufSetting("pre")) && ggufSetting("merges").empty())
            add(Severity::Error, "The GGUF has a BPE tokenizer but no merges, so llama.cpp refuses it.");
        const auto requireOneForEachToken = [&](std::size_t length, std::string_view noun) {
            if (length < count) {
                add(Severity::Error,
                    fmt::format("The GGUF lists {} but only {}, so llama.cpp cannot load it.",
                                countText(count, "token"), countText(length, noun)));
            }
        };
        requireOneForEachToken(vocabulary.types ? vocabulary.types->size() : count, "token type");
        requireOneForEachToken(vocabulary.scoreCount.value_or(count), "score");
        checkGgufRows(std::ssize(vocabulary.tokens));
        findDuplicates(vocabulary.tokens);
        for (const char* key : {"bos_token_id", "eos_token_id", "eot_token_id"}) {
            // Converters write the largest number for "none".
            const auto id = parseInteger<std::uint32_t>(ggufSetting(key));
            if (id && *id >= count && *id != UINT32_MAX) {
                add(Severity::Warning, fmt::format("The GGUF's {} is {}, but it lists only {}, so llama.cpp "
                                                   "will use another token.",
                                                   key, *id, countText(count, "token")));
            }
        }
    }

    void checkFolder()
    {
        const Config settings = companionJson(m_checkpoint, "tokenizer_config.json");
        const auto file = companionFile(m_checkpoint, "tokenizer.json");
        if (!file) {
            if (settings.is_object() && !settings.contains("auto_map") && m_isKnownFamily)
                requireSlowTokenizer();
            return;
        }
        requireDownloadedJson(*file);
        const TokenizerOutline outline = outlineTokenizer(*file);
        const auto templateFile = companionFile(m_checkpoint, "chat_template.jinja");
        const std::string chatTemplate =
            templateFile ? companionText(*templateFile) : configString(settings, "chat_template");
        if (m_embedding != nullptr)
            checkFolderRows(*m_embedding, outline, settings, chatTemplate);
        checkStopToken(outline, specialToken(settings, "eos_token"), chatTemplate);
    }

private:
    void add(Severity severity, std::string message, std::string expected = {}, std::string found = {})
    {
        m_findings.push_back({FindingCode::BrokenTokenizer, severity, std::nullopt, std::move(message),
                              std::move(expected), std::move(found)});
    }

    std::string ggufSetting(const std::string& key) const
    {
        return metadataText(m_checkpoint, "tokenizer.ggml." + key);
    }

    static std::string specialToken(const Config& settings, std::string_view key)
    {
        const Config& token = configMember(settings, key);
        return token.is_object() ? configString(token, "content") : configString(settings, key);
    }

    void checkGgufRows(std::int64_t tokens)
    {
        // Other runtimes, which have architectures of their own, allow spare rows.
        if (m_embedding == nullptr || tokens == m_embedding->shape[0] ||
            (tokens < m_embedding->shape[0] && !m_isKnownFamily))
            return;
        const std::string rows = countText(m_embedding->shape[0], "row");
        add(Severity::Error,
            fmt::format("The GGUF's vocabulary has {}, but {} has {}, so llama.cpp refuses it.",
                        countText(tokens, "token"), m_embedding->name, rows),
            countText(tokens, "row"), rows);
    }

    void findDuplicates(std::span<const std::string> tokens)
    {
        std::unordered_map<std::string_view, std::size_t> ids(tokens.size());
        std::string first;
        std::uint64_t count = 0;
        for (std::size_t id = 0; id < tokens.size(); ++id) {
            // llama.cpp gives each empty token a name of its own.
            const auto [earlier, isNew] = ids.try_emplace(tokens[id], id);
            if (!isNew && !tokens[id].empty() && count++ == 0)
                first =
                    fmt::format("tokens {} and {} are both \"{}\"", earlier->second, id, excerpt(tokens[id]));
        }
        if (count > 0) {
            add(Severity::Error, fmt::format("The GGUF's vocabulary has {}, on which llama.cpp aborts: {}.",
                                             countText(count, "duplicate token"), first));
        }
    }

    void requireSlowTokenizer()
    {
        const std::vector<fs::path> entries = folderEntries(m_checkpoint.folder);
        const auto has = [&](std::string_view list) {
            return std::ranges::any_of(entries,
                                       [&](const auto& file) { return isListed(lowerName(file), list); });
        };
        if (has("*.model *.model.v* *.tiktoken tekken.json vocab.txt") ||
            (has("vocab.json") && has("merges.txt")))
            return;
        add(Severity::Warning,
            has("vocab.json")
                ? "The tokenizer has a vocab.json, but neither a merges.txt nor a tokenizer.json."
                : "The folder has a tokenizer_config.json, but no file with the vocabulary, such "
                  "as tokenizer.json.");
    }

    void checkFolderRows(const TensorInfo& embedding, const TokenizerOutline& outline, const Config& settings,
                         std::string_view chatTemplate)
    {
        const auto first = outline.tokens.lower_bound(embedding.shape[0]);
        const auto count = std::distance(first, outline.tokens.end());
        if (count == 0)
            return;
        const auto isSpecial = [&](const auto& token) { return outline.specialIds.contains(token.first); };
        const auto isUsedForText = [&](const auto& token) {
            return token.second == specialToken(settings, "bos_token") ||
                   token.second == specialToken(settings, "eos_token") ||
                   token.second == specialToken(settings, "pad_token");
        };
        // Official releases have such tokens: placeholders that images replace, or one that no prompt has.
        const bool isHarmless =
            std::all_of(first, outline.tokens.end(), isSpecial) &&
            std::none_of(first, outline.tokens.end(), isUsedForText) &&
            (m_checkpoint.model.hasTower || (count == 1 && !contains(chatTemplate, first->second)));
        const std::string rows = countText(embedding.shape[0], "row");
        add(isHarmless ? Severity::Note : Severity::Warning,
            fmt::format(
                "tokenizer.json has {} beyond the {} of {}, starting with \"{}\" ({}). The model fails "
                "on a text that has such a token.",
                countText(count, "token"), rows, embedding.name, excerpt(first->second), first->first),
            countText(outline.tokens.rbegin()->first + 1, "row"), rows);
    }

    /// A note, because official base models come with the template and the tokenizer of their chat models.
    void checkStopToken(const TokenizerOutline& outline, const std::string& token,
                        std::string_view chatTemplate)
    {
        const Config generation = companionJson(m_checkpoint, "generation_config.json");
        const Config& stops = configMember(generation, "eos_token_id");
        const auto entry =
            std::ranges::find_if(outline.tokens, [&](const auto& each) { return each.second == token; });
        if (token.empty() || stops.is_null() || entry == outline.tokens.end() ||
            !contains(chatTemplate, token) ||
            std::find(stops.begin(), stops.end(), Config(entry->first)) != stops.end())
            return;
        m_findings.push_back(
            {FindingCode::StopToken, Severity::Note, std::nullopt,
             fmt::format("The chat template ends a turn with \"{}\" ({}), but eos_token_id in "
                         "generation_config.json is {}. In a chat, transformers will generate past the turn.",
                         excerpt(token), entry->first, excerpt(configText(stops, -1))),
             std::to_string(entry->first), excerpt(configText(stops, -1))});
    }

    const Checkpoint& m_checkpoint;
    std::vector<Finding>& m_findings;
    const TensorInfo* m_embedding;
    bool m_isKnownFamily;
};

} // namespace

std::vector<Finding> checkTokenizer(const Checkpoint& checkpoint)
{
    std::vector<Finding> findings;
    try {
        if (isGgufFile(checkpoint))
            TokenizerCheck(checkpoint, findings).checkGguf();
        else if (hasCompanionFiles(checkpoint))
            TokenizerCheck(checkpoint, findings).checkFolder();
    } catch (const ReadObstacle&) {
        throw;
    } catch (const Error& error) {
        findings.push_back({FindingCode::BrokenTokenizer, Severity::Error, std::nullopt, error.what()});
    }
    return findings;
}

} // namespace quantloupe
