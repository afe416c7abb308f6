#include "core/tokens/tokenizer_for_gguf.h"

#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/output.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/containers/gguf_vocabulary.h"
#include "core/model/tokenizer_kinds.h"
#include "core/opening/companion_files.h"
#include "core/opening/file_names.h"
#include "core/tokens/characters.h"
#include "core/tokens/gguf_pipeline.h"

#include <mutex>
#include <set>
#include <utility>

namespace quantloupe {
namespace {

constexpr std::int32_t ggufByteTokenType = 6;
constexpr std::string_view toolTemplateFile = "additional_chat_templates/tool_use.jinja";
/// All that the result is made of, besides the config.
constexpr auto filesOfGgufTokenizer = std::to_array<std::string_view>(
    {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "generation_config.json",
     "chat_template.jinja", "chat_template.json", toolTemplateFile});

class GgufTokenizerWriter {
public:
    GgufTokenizerWriter(const Checkpoint& files, const ByteSource& json, std::int64_t rows)
        : m_files(files), m_document(parseTokenizerDocument(companionText(json), json.name())),
          m_pipeline(GgufPipeline::of(m_document, json.name())),
          m_settings(companionJson(files, "tokenizer_config.json")), m_tokens(rows),
          m_types(rows, GgufVocabulary::normalType)
    {
    }

    TokenizerForGguf write()
    {
        listTokens();
        GgufKeyList& keys = m_result.keys;
        keys.addText("tokenizer.ggml.model", ggufTokenizerName(m_pipeline.isByteLevel()));
        keys.addText("tokenizer.ggml.pre", m_pipeline.isByteLevel() ? m_pipeline.wordRule : "default");
        if (m_pipeline.isByteLevel())
            addMerges();
        else
            addSentencePieceKeys();
        addSpecialIds();
        padTokens();
        keys.addList("tokenizer.ggml.tokens", m_tokens);
        keys.addList("tokenizer.ggml.token_type", m_types);
        addChatTemplates();
        return std::move(m_result);
    }

private:
    void remark(Severity severity, std::string message)
    {
        m_result.findings.push_back({FindingCode::LoaderLimit, severity, std::nullopt, std::move(message)});
    }

    Error tooManyTokens() const
    {
        return inputError("Cannot write {} as a GGUF: its tokenizer has ids beyond the {} of its embedding.",
                          m_files.title, countText(m_tokens.size(), "row"));
    }

    bool isToken(std::int64_t id) const { return id >= 0 && id < std::ssize(m_tokens); }

    void listTokens()
    {
        BpeModel& model = m_document.model;
        std::size_t listed = 0;
        for (TokenId id = 0; isToken(id); ++id) {
            m_tokens[id] = model.spellingOf(id);
            listed += m_tokens[id].empty() ? 0 : 1;
        }
        if (listed + (model.find("") ? 1 : 0) < model.size())
            throw tooManyTokens();
        // The library ignores the stated ids. A new token takes the next one after the vocabulary.
        for (const Config& entry : configMember(m_document.settings, "added_tokens"))
            addAddedToken(entry, static_cast<TokenId>(model.size()));
        for (const auto& [id, entry] : configMember(m_settings, "added_tokens_decoder").items()) {
            const TokenId stated = parseInteger<TokenId>(id).value_or(-1);
            if (isToken(stated) && m_tokens[stated].empty() && !model.find(configString(entry, "content")))
                addAddedToken(entry, stated);
        }
        if (!m_strippingToken.empty()) {
            remark(Severity::Warning,
                   fmt::format(
                       "llama.cpp ignores lstrip, rstrip and single_word, so it may tokenize the text around "
                       "\"{}\" otherwise.",
                       excerpt(m_strippingToken)));
        }
    }

    void addAddedToken(const Config& entry, TokenId idIfNew)
    {
        const std::string content = configString(entry, "content");
        if (content.empty())
            return;
        const std::optional<TokenId> known = m_document.model.find(content);
        const TokenId id = known.value_or(idIfNew);
        if (!isToken(id))
            throw tooManyTokens();
        if (!known)
            m_document.model.addToken(content, id);
        const bool isSpecial = configMember(entry, "special") == true;
        m_types[id] = isSpecial ? GgufVocabulary::controlType : GgufVocabulary::userDefinedType;
        m_tokens[id] = content;
        for (const char* key : {"lstrip", "rstrip", "single_word"}) {
            if (configMember(entry, key) == true)
                m_strippingToken = content;
        }
    }

    /// llama.cpp needs a token for each row, and no two alike.
    void padTokens()
    {
        for (std::size_t id = 0; id < m_tokens.size(); ++id) {
            if (!m_tokens[id].empty())
                continue;
            m_tokens[id] = fmt::format("[PAD{}]", id);
            while (m_document.model.find(m_tokens[id]))
                m_tokens[id] += '_';
            m_types[id] = GgufVocabulary::unusedType;
        }
    }

    void addMerges()
    {
        const std::vector<std::string>& parts = m_document.mergeParts;
        std::vector<std::string> merges;
        merges.reserve(parts.size() / 2);
        for (std::size_t at = 0; at < parts.size(); at += 2) {
            std::ignore = resultOfMerge(at);
            // No word holds a bare space, and a GGUF could not spell such a merge.
            if (!contains(parts[at], " ") && !contains(parts[at + 1], " "))
                merges.push_back(parts[at] + ' ' + parts[at + 1]);
        }
        m_result.keys.addList("tokenizer.ggml.merges", merges);
    }

    TokenId resultOfMerge(std::size_t at) const
    {
        const std::string& left = m_document.mergeParts[at];
        const std::string& right = m_document.mergeParts[at + 1];
        const std::optional<TokenId> id = m_document.model.find(left + right);
        if (!id || !isToken(*id) || !m_document.model.find(left) || !m_document.model.find(right)) {
            throw inputError(
                "The tokenizer of {} is damaged: its merge of \"{}\" and \"{}\" needs a token that it "
                "lacks.",
                m_files.title, excerpt(left), excerpt(right));
        }
        return *id;
    }

    /// llama.cpp joins any two neighbours whose sum is a token, the one with the highest score first.
    void addSentencePieceKeys()
    {
        for (int byte = 0; byte < 256; ++byte) {
            const std::string token = byteToken(static_cast<unsigned char>(byte));
            const std::optional<TokenId> id = m_document.model.find(token);
            if (!id || !isToken(*id))
                throw usageError("its tokenizer lacks the token {}, which llama.cpp needs", token);
            m_types[*id] = ggufByteTokenType;
        }
        constexpr float unmerged = -1e9F;
        std::vector<float> scores(m_tokens.size(), unmerged);
        std::set<std::pair<TokenId, std::size_t>> cuts;
        for (std::size_t rank = 0; 2 * rank < m_document.mergeParts.size(); ++rank) {
            const TokenId id = resultOfMerge(2 * rank);
            scores[id] = std::max(scores[id], -static_cast<float>(rank));
            cuts.emplace(id, m_document.mergeParts[2 * rank].size());
        }
        warnOfFurtherMerges(cuts);
        m_result.keys.addList("tokenizer.ggml.scores", scores);
        m_result.keys.addFlag("tokenizer.ggml.add_space_prefix", m_pipeline.addsSpacePrefix);
        if (m_pipeline.addsFewerSpaces) {
            remark(Severity::Note,
                   "llama.cpp puts a space before each stretch of text, as SentencePiece does. This "
                   "tokenizer may leave it out after a special token, or before a space.");
        }
    }

    /// A tokenizer that comes from SentencePiece lists every way to join two tokens to a third.
    void warnOfFurtherMerges(const std::set<std::pair<TokenId, std::size_t>>& cuts)
    {
        const auto isNormal = [&](std::optional<TokenId> id) {
            return id && isToken(*id) && m_types[*id] == GgufVocabulary::normalType;
        };
        for (TokenId id = 0; isToken(id); ++id) {
            const std::string_view token = m_tokens[id];
            for (std::size_t cut = 1; cut < token.size() && isNormal(id); ++cut) {
                if (!cuts.contains({id, cut}) && isNormal(m_document.model.find(token.substr(0, cut))) &&
                    isNormal(m_document.model.find(token.substr(cut)))) {
                    remark(Severity::Warning,
                           fmt::format(
                               "llama.cpp may tokenize some words otherwise: it joins \"{}\" and \"{}\", and "
                               "this tokenizer has no such merge.",
                               excerpt(token.substr(0, cut)), excerpt(token.substr(cut))));
                    return;
                }
            }
        }
    }

    std::vector<TokenId> idsIn(const Config& config, const std::string& key) const
    {
        std::vector<TokenId> ids;
        for (const Config& id : configMember(config, key)) { // A number counts as a list of one.
            if (id.is_number_unsigned() && id < m_tokens.size())
                ids.push_back(id.get<TokenId>());
        }
        return ids;
    }

    /// `kind` is "bos", "eos", "unk" or "pad".
    std::optional<TokenId> specialId(const std::string& kind) const
    {
        for (const Config& file : {m_settings, companionJson(m_files, "special_tokens_map.json"),
                                   configMember(m_document.settings, "model")}) {
            const Config& entry = configMember(file, kind + "_token");
            const std::optional<TokenId> id = m_document.model.find(
                entry.is_string() ? entry.get<std::string>() : configString(entry, "content"));
            if (id && isToken(*id) && !entry.is_null())
                return id;
        }
        const std::vector<TokenId> ids = idsIn(*m_files.config, kind + "_token_id");
        return ids.empty() ? std::nullopt : std::optional(ids.front());
    }

    void addId(std::string_view kind, std::optional<TokenId> id)
    {
        if (id && !isToken(*id))
            throw tooManyTokens();
        if (id)
            m_result.keys.addCount(fmt::format("tokenizer.ggml.{}_token_id", kind), *id);
    }

    void addSpecialIds()
    {
        const std::optional<TokenId> bos = m_pipeline.addedBefore ? m_pipeline.addedBefore : specialId("bos");
        const std::optional<TokenId> eos = m_pipeline.addedAfter ? m_pipeline.addedAfter : specialId("eos");
        const std::optional<TokenId> unknown = specialId("unk");
        // For an id that is absent, llama.cpp takes an ordinary token.
        addId("bos", bos ? bos : eos);
        addId("eos", eos);
        addId("unknown", unknown);
        addId("padding", specialId("pad"));
        if (!eos)
            remark(Severity::Warning,
                   "No file of the model names an eos_token, so llama.cpp may stop at a wrong one.");
        if (unknown && !m_pipeline.isByteLevel())
            m_types[*unknown] = GgufVocabulary::unknownType;
        m_result.keys.addFlag("tokenizer.ggml.add_bos_token", m_pipeline.addedBefore.has_value());
        m_result.keys.addFlag("tokenizer.ggml.add_eos_token", m_pipeline.addedAfter.has_value());
        addFurtherStops(eos);
    }

    void addFurtherStops(std::optional<TokenId> eos)
    {
        std::set<TokenId> stops;
        for (const Config& config :
             {companionJson(m_files, "generation_config.json"),
              Config{{"eos_token_id", configMember(*m_files.config, "eos_token_id")}}}) {
            for (const TokenId id : idsIn(config, "eos_token_id")) {
                if (id != eos && m_types[id] != GgufVocabulary::normalType && !llamaCppStopsAt(m_tokens[id]))
                    stops.insert(id);
            }
        }
        auto stop = stops.begin();
        for (const std::string_view kind : {"eot", "eom"}) {
            if (stop != stops.end())
                addId(kind, *stop++);
        }
        if (stop != stops.end()) {
            remark(Severity::Warning,
                   fmt::format("A GGUF names three stop tokens at most, so llama.cpp will not stop "
                               "at \"{}\".",
                               excerpt(m_tokens[*stop])));
        }
    }

    void addChatTemplates()
    {
        if (const std::vector<std::string> templates = chatTemplatesOf(m_files); !templates.empty())
            m_result.keys.addText("tokenizer.chat_template", templates.front());
        // This is the one other template that llama.cpp looks for.
        const auto file = companionFile(m_files, toolTemplateFile);
        const std::string forTools = file ? companionText(*file) : namedChatTemplate(m_settings, "tool_use");
        if (!forTools.empty()) {
            m_result.keys.addText("tokenizer.chat_template.tool_use", withoutByteOrderMark(forTools));
            m_result.keys.addList("tokenizer.chat_templates", std::array{std::string("tool_use")});
        }
    }

    const Checkpoint& m_files;
    TokenizerDocument m_document;
    GgufPipeline m_pipeline;
    Config m_settings;
    std::vector<std::string> m_tokens;
    std::vector<std::int32_t> m_types;
    std::string m_strippingToken;
    TokenizerForGguf m_result;
};

std::string stampOfGgufTokenizer(const Checkpoint& files, std::int64_t rows)
{
    std::string stamp = fmt::format("{} {}", files.container, rows);
    for (const char* key : {"bos_token_id", "eos_token_id", "unk_token_id", "pad_token_id"})
        stamp += ' ' + configText(configMember(*files.config, key), -1);
    for (const std::string_view name : filesOfGgufTokenizer) {
        const fs::path real = realPathOf(inAnyCase(files.folder / name));
        stamp += fmt::format("\n{} {}", real.string(), fileStamp(real));
    }
    return stamp;
}

} // namespace

std::shared_ptr<const TokenizerForGguf> TokenizerForGguf::of(const Checkpoint& checkpoint, std::int64_t rows)
{
    // A lone file of weights takes the tokenizer that lies beside its config.
    const Checkpoint files{.title = checkpoint.title,
                           .container = checkpoint.container,
                           .folder = sideFolderOf(checkpoint),
                           .config = checkpoint.config};
    const auto json = companionFile(files, "tokenizer.json");
    if (!json)
        throw usageError("it has no tokenizer.json beside its weights");
    if (std::cmp_greater(rows, GgufVocabulary::mostTokens))
        throw inputError("{} is past the limit of {}.", files.title,
                         countText(GgufVocabulary::mostTokens, "token"));

    static std::mutex mutex;
    static std::string lastStamp;
    static std::shared_ptr<const TokenizerForGguf> last;
    std::string stamp = stampOfGgufTokenizer(files, rows);
    const std::scoped_lock lock(mutex);
    if (stamp != lastStamp) {
        last = std::make_shared<const TokenizerForGguf>(GgufTokenizerWriter(files, *json, rows).write());
        lastStamp = std::move(stamp);
    }
    return last;
}

} // namespace quantloupe
