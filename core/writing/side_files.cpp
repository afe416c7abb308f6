#include "core/writing/side_files.h"

#include "core/base/file_tree.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "core/opening/file_names.h"
#include "core/writing/text_search.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <set>

namespace quantloupe {
namespace {

using SideRole = SideFile::Role;
using LeftOutReason = LeftOutFile::Reason;

/// A subfolder with more entries is a data set.
constexpr std::size_t maxSubfolderEntries = 5000;

// Lists of globs for names in lower case, separated by spaces.

/// What transformers, vLLM, sentence-transformers and diffusers look for.
constexpr std::string_view loadedNames =
    "config.json generation_config.json preprocessor_config.json video_preprocessor_config.json "
    "processor_config.json audio_tokenizer_config.json tokenizer.json tokenizer_config.json tokenizer.model "
    "tokenizer.model.v[0-9]* special_tokens_map.json added_tokens.json vocab.json vocab.txt merges.txt "
    "spiece.model spm.model sentencepiece.model sentencepiece.bpe.model source.spm target.spm "
    "target_vocab.json tiktoken.model tekken.json normalizer.json bpe.codes chat_template.jinja "
    "chat_template.json params.json modules.json config_sentence_transformers.json "
    "sentence_*_config.json router_config.json scheduler_config.json";
constexpr std::string_view likelyNames =
    "*processor_config.json generation_config*.json configuration.json *tokenizer*.json *tokenizer*.model "
    "*vocab*.json *vocab*.txt *.vocab "
    "*merges*.txt *.spm *.tiktoken *.bpe *bpe*.model *spm*.model *piece*.model *.jinja *.jinja2 "
    "*chat_template* system_prompt.txt dict.txt tokens.txt emoji.json byte_maps.json word_shape.json "
    "word_pronunciation.json prophetnet.tokenizer";
constexpr std::string_view cardNames =
    "readme readme.* readme[-_]??.md readme[-_]??[-_]??.md model_card.md modelcard.* licen[cs]e* "
    "*[-_.]licen[cs]e *licen[cs]e*.txt "
    "*licen[cs]e*.md *licen[cs]e*.pdf notice notice.* *notices* copying* use_policy* *usage_policy* "
    "citation.*";
constexpr std::string_view pictureNames = "*.png *.jpg *.jpeg *.gif *.svg *.webp";
/// The names that transformers gives to remote code.
constexpr std::string_view modelCodeNames =
    "modeling*.py configuration_*.py tokenization_*.py *processing_*.py feature_extraction_*.py";
/// Secrets, training data and a trainer's state. None of these is copied because a config names it.
constexpr std::string_view privateNames =
    "token token.* *[-_]token *[-_]token.* stored_tokens *secret* *credential* *password* "
    "*[-_]key *[-_]key.* *api[-_]key* *apikey* id_rsa* id_ed25519* id_ecdsa* *.pem *.key *.env train* "
    "finetun* sft_* eval[-_.]* "
    "*dataset* data.* corpus* optimizer* *optim_states.pt scheduler.pt scaler.pt rng_state* events.out.* "
    "wandb* ds_config* "
    "deepspeed* accelerate* *.jsonl *.csv *.tsv *.parquet *.arrow *.log";
constexpr std::string_view privateFolderNames =
    "wandb runs logs mlruns lightning_logs tensorboard checkpoint* global_step* data dataset* train* "
    "finetun* *secret* *credential* private";
/// The keys under which a config records how the model was made, and not what it needs.
constexpr std::string_view trainingKeys =
    "*train* *eval* *valid* *test* *data* *calib* *output* *name_or_path";
constexpr std::string_view toolFolderNames =
    "__pycache__ venv env node_modules site-packages scripts tests examples notebooks";
/// Folders that hold a part of the model, possibly with weights of its own.
constexpr std::string_view componentFolderNames =
    "*tokenizer* *processor feature_extractor scheduler custom_generate additional_chat_templates";

bool matchesAnyGlob(const std::string& name, std::string_view globs)
{
    return std::ranges::any_of(split(globs, ' '),
                               [&](std::string_view glob) { return matchesGlob(name, std::string(glob)); });
}

/// What the files that are known to belong to the model say of other files.
struct Mentions {
    using Words = std::set<std::string, std::less<>>;

    Words files;      ///< File names in configs and code.
    Words modules;    ///< Python modules and packages that are imported, or that `auto_map` names.
    Words components; ///< The folders of sentence-transformers modules.
    Words pictures;   ///< Paths in the card, and the folders above them.
    bool hasCode = false;

    void addFrom(const fs::path& file, const fs::path& name)
    {
        const std::string lower = lowerName(name);
        if (lower.ends_with(".py"))
            addCode(searchableText(file));
        else if (lower.ends_with("config.json") || lower == "modules.json")
            addConfig(searchableText(file), isAmong(lower, {"modules.json", "router_config.json"}));
        else if (lower.ends_with(".md"))
            addCard(searchableText(file), name.parent_path());
    }

private:
    void addFileNames(std::string_view text)
    {
        for (const std::string_view word : wordsWith(text, "_.-")) {
            if (word.find('.') != std::string::npos)
                files.emplace(word);
        }
    }

    void addCode(std::string_view text)
    {
        hasCode = true;
        addFileNames(text);
        bool isInList = false; // Of an import, in parentheses.
        for (const std::string_view line : split(text, '\n')) {
            const std::string_view code = trimmed(line);
            if (!isInList && !code.starts_with("import ") && !contains(code, "import_module(") &&
                !(code.starts_with("from ") && contains(code, " import")))
                continue;
            isInList = (isInList || contains(code, "(")) && !contains(code, ")");
            for (const std::string_view word : wordsWith(line, "_"))
                modules.emplace(word);
        }
    }

    void addConfig(std::string_view text, bool listsComponents)
    {
        hasCode = hasCode || contains(text, "\"auto_map\"");
        const std::vector<std::string_view> pieces = split(text, '"');
        std::string_view key;
        for (std::size_t index = 0; index < pieces.size(); ++index) {
            if (index + 1 < pieces.size() && trimmed(pieces[index + 1]).starts_with(':'))
                key = pieces[index];
            else if (contains(pieces[index], ".") && !matchesAnyGlob(lowercase(key), trainingKeys))
                addFileNames(pieces[index]);
        }
        for (const std::string_view word : wordsWith(text, "_.")) {
            // A class is named as `package.module.Class`.
            const std::size_t dot = word.rfind('.');
            if (dot == std::string::npos || dot + 1 == word.size() ||
                std::isupper(static_cast<unsigned char>(word[dot + 1])) == 0)
                continue;
            for (const std::string_view module : split(word.substr(0, dot), '.'))
                modules.emplace(module);
        }
        if (listsComponents) {
            for (const std::string_view word : wordsWith(text, "_.-"))
                components.emplace(word);
        }
    }

    void addCard(std::string_view text, const fs::path& folder)
    {
        for (const std::string_view word : wordsWith(text, "_.-/")) {
            if (word.find('.') == std::string::npos || !matchesAnyGlob(lowercase(word), pictureNames))
                continue;
            for (fs::path path = (folder / word).lexically_normal(); path.has_relative_path();
                 path = path.parent_path())
                pictures.insert(path.string());
        }
    }
};

/// Starts at the top of the folder, and takes files and opens subfolders until nothing new is mentioned.
class SideFileSurvey {
public:
    SideFileSurvey(fs::path folder, std::span<const fs::path> ignored) : m_folder(std::move(folder))
    {
        for (const fs::path& path : ignored)
            m_ignored.insert(placeOf(path));
        m_opened.insert(realPathOf(m_folder));
        addEntries({}, folderEntries(m_folder), Area::Top);
    }

    SideFiles run()
    {
        for (bool changed = true; changed;) {
            changed = false;
            // NOLINTNEXTLINE(modernize-loop-convert): opening a folder adds entries.
            for (std::size_t index = 0; index < m_entries.size(); ++index) {
                const Entry entry = m_entries[index];
                if (!entry.isTaken && (entry.isFolder ? tryToOpen(entry) : tryToTake(entry)))
                    changed = m_entries[index].isTaken = true;
            }
        }
        return result();
    }

private:
    /// What a folder is to the model, which decides how readily its files are taken.
    enum class Area : std::uint8_t { Top, Component, Licences, Other };

    struct Entry {
        fs::path name;
        Area area = Area::Top; ///< Of the folder that it lies in.
        bool isFolder = false;
        std::optional<LeftOutReason> barred;
        bool isTaken = false;
    };

    static fs::path placeOf(const fs::path& path)
    {
        std::error_code ignored;
        const fs::path whole = fs::absolute(path, ignored).lexically_normal();
        return whole.has_filename() ? whole : whole.parent_path();
    }

    void addEntries(const fs::path& folder, const std::vector<fs::path>& entries, Area area)
    {
        for (const fs::path& path : entries) {
            if (isPartialOutput(path) || m_ignored.contains(placeOf(path)))
                continue;
            if (area == Area::Top && lowerName(path) == configFileName) {
                m_mentions.addFrom(path, path.filename());
                continue;
            }
            const bool isFolder = entryKindOf(path) == EntryKind::Folder;
            m_entries.push_back({folder / path.filename(), area, isFolder, whyBarred(path, area, isFolder)});
        }
    }

    /// What keeps an entry out, whatever mentions it.
    static std::optional<LeftOutReason> whyBarred(const fs::path& path, Area area, bool isFolder)
    {
        const std::string name = lowerName(path);
        if (name.starts_with('.'))
            return LeftOutReason::Hidden;
        if (isFolder)
            return std::nullopt;
        if (entryKindOf(path) != EntryKind::File)
            return LeftOutReason::Unreadable;
        // A link under a harmless name may lead to a secret.
        const std::string target = lowerName(realPathOf(path));
        if (!name.ends_with(".py") &&
            (matchesAnyGlob(name, privateNames) || matchesAnyGlob(target, privateNames)))
            return LeftOutReason::Private;
        if (area != Area::Top)
            return std::nullopt;
        if (hasQuantizationSettingsName(path) || name == "recipe.yaml")
            return LeftOutReason::OldSettings;
        // With an adapter's config, loaders would look for the adapter's weights.
        if (hasDefaultWeightsName(path) || name == adapterConfigFileName ||
            name.starts_with("adapter_model."))
            return LeftOutReason::OtherWeights;
        return std::nullopt;
    }

    std::optional<SideRole> roleOfCode(const Entry& entry) const
    {
        const std::string name = lowerName(entry.name);
        if (m_mentions.modules.contains(entry.name.stem().string()) ||
            entry.name == "custom_generate/generate.py")
            return SideRole::Loaded;
        const bool isInPackage = entry.area != Area::Top || name == "__init__.py";
        if (matchesAnyGlob(name, modelCodeNames) ||
            (m_mentions.hasCode && isInPackage && !matchesAnyGlob(name, privateNames)))
            return SideRole::Likely;
        return std::nullopt;
    }

    std::optional<SideRole> roleOf(const Entry& entry) const
    {
        const std::string name = lowerName(entry.name);
        if (name.ends_with(".py"))
            return roleOfCode(entry);
        if (m_mentions.pictures.contains(entry.name.string()) || entry.area == Area::Licences)
            return SideRole::Card;
        if (entry.area != Area::Other) {
            const bool isComponent = entry.area == Area::Component;
            if (matchesAnyGlob(name, loadedNames) ||
                (isComponent && (hasDefaultWeightsName(name) || name.ends_with(".jinja"))))
                return SideRole::Loaded;
            if (matchesAnyGlob(name, cardNames))
                return SideRole::Card;
            if (matchesAnyGlob(name, likelyNames))
                return SideRole::Likely;
        }
        // Code often names config.json and the default weights, and means those at the top.
        if (m_mentions.files.contains(entry.name.filename().string()) && !hasDefaultWeightsName(name) &&
            name != configFileName)
            return SideRole::Likely;
        return std::nullopt;
    }

    bool tryToTake(const Entry& entry)
    {
        const std::optional<SideRole> role = entry.barred ? std::nullopt : roleOf(entry);
        if (role) {
            m_needed.push_back({entry.name, *role});
            m_mentions.addFrom(m_folder / entry.name, entry.name);
        }
        return role.has_value();
    }

    std::optional<Area> areaOf(const Entry& folder) const
    {
        const std::string exact = folder.name.filename().string();
        const std::string name = lowercase(exact);
        const bool isImported = m_mentions.modules.contains(exact);
        if (matchesAnyGlob(name, privateFolderNames) && !isImported)
            return std::nullopt;
        // sentence-transformers names its modules as `2_Dense`.
        if (folder.area != Area::Other &&
            (matchesAnyGlob(name, componentFolderNames) || matchesGlob(exact, "[0-9]_[A-Z]*") ||
             m_mentions.components.contains(exact)))
            return Area::Component;
        if (isAmong(name, {"licenses", "licences"}))
            return Area::Licences;
        if (isImported || m_mentions.pictures.contains(folder.name.string()) ||
            (m_mentions.hasCode && !matchesAnyGlob(name, toolFolderNames)))
            return Area::Other;
        return std::nullopt;
    }

    bool tryToOpen(const Entry& folder)
    {
        const std::optional<Area> area = folder.barred ? std::nullopt : areaOf(folder);
        if (!area)
            return false;
        const fs::path path = m_folder / folder.name;
        const std::vector<fs::path> entries = folderEntries(path);
        const bool isOtherModel = *area == Area::Other && std::ranges::any_of(entries, hasDefaultWeightsName);
        std::error_code unreadable;
        // A link to a folder is followed only if the model asks for that folder, and never in a circle.
        const bool isStrayLink = *area == Area::Other && fs::is_symlink(path, unreadable) &&
                                 !m_mentions.modules.contains(folder.name.filename().string());
        if (entries.size() > maxSubfolderEntries || isOtherModel || isStrayLink ||
            !m_opened.insert(realPathOf(path)).second)
            return false;
        addEntries(folder.name, entries, *area);
        return true;
    }

    LeftOutReason whyLeftOut(const Entry& entry) const
    {
        if (entry.barred)
            return *entry.barred;
        if (matchesAnyGlob(lowerName(entry.name), entry.isFolder ? privateFolderNames : privateNames))
            return LeftOutReason::Private;
        const bool hasWeights =
            entry.isFolder ? std::ranges::any_of(folderEntries(m_folder / entry.name), hasWeightsName)
                           : hasWeightsName(entry.name);
        return hasWeights ? LeftOutReason::OtherWeights : LeftOutReason::NotNeeded;
    }

    /// A folder of which nothing is needed is listed in place of its contents.
    SideFiles result()
    {
        std::set<fs::path> inUse{fs::path()};
        for (const SideFile& file : m_needed) {
            for (fs::path path = file.name; !path.empty(); path = path.parent_path())
                inUse.insert(path);
        }
        SideFiles files{std::move(m_needed)};
        for (const Entry& entry : m_entries) {
            if (!inUse.contains(entry.name) && inUse.contains(entry.name.parent_path()))
                files.leftOut.push_back(
                    {entry.name.string() + (entry.isFolder ? "/" : ""), whyLeftOut(entry)});
        }
        std::ranges::sort(files.needed, {}, &SideFile::name);
        std::ranges::sort(files.leftOut, {}, &LeftOutFile::name);
        return files;
    }

    fs::path m_folder;
    std::set<fs::path> m_ignored;
    std::set<fs::path> m_opened;
    std::vector<Entry> m_entries;
    std::vector<SideFile> m_needed;
    Mentions m_mentions;
};

} // namespace

std::string_view leftOutReasonName(LeftOutFile::Reason reason)
{
    switch (reason) {
    case LeftOutReason::Hidden:
        return "hidden";
    case LeftOutReason::Private:
        return "private";
    case LeftOutReason::OtherWeights:
        return "other-weights";
    case LeftOutReason::OldSettings:
        return "old-settings";
    case LeftOutReason::Unreadable:
        return "unreadable";
    case LeftOutReason::OutputHasOwn:
        return "output-has-own";
    case LeftOutReason::NotNeeded:
        break;
    }
    return "not-needed";
}

SideFiles surveySideFiles(const fs::path& folder, std::span<const fs::path> ignored)
{
    return SideFileSurvey(folder, ignored).run();
}

bool hasWeightsName(const fs::path& file)
{
    return hasContainerExtension(file) || hasShardIndexName(file) ||
           isAmong(lowercase(file.extension().string()),
                   {".onnx", ".onnx_data", ".msgpack", ".ot", ".tflite", ".incomplete"});
}

bool hasDefaultWeightsName(const fs::path& file)
{
    const std::string name = lowerName(file);
    return hasWeightsName(file) && isAmong(name.substr(0, name.find_first_of(".-")),
                                           {"model", "pytorch_model", "diffusion_pytorch_model", "tf_model",
                                            "flax_model", "consolidated"});
}

bool hasQuantizationSettingsName(const fs::path& file)
{
    return isAmong(lowerName(file), {"hf_quant_config.json", "quantize_config.json", "quant_config.json",
                                     "quantization_config.json"});
}

} // namespace quantloupe
