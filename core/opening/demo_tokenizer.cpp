#include "core/opening/demo_tokenizer.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace quantloupe {
namespace {

constexpr std::string_view demoEndOfTextToken = "<|endoftext|>";
constexpr std::string_view lettersByFrequency = "etaoinsrhldcumfpgwybvkxjqz";
constexpr std::string_view commonWords =
    "a about after all also an and any are as at back be because been before but by can could day did do "
    "does down each even first for from get give good had has have he her here him his how I if in into is "
    "it its just know like little long look made make many may me more most much must my new no not now of "
    "on one only or other our out over people return said same see she should so some still take than that "
    "the their them then there these they think this three through time to two up us use very was water way "
    "we well were what when where which while who will with work would year you your";

/// A byte-level vocabulary spells each byte as a visible character. A byte that is not visible in Latin-1
/// takes the next character from U+0100 on.
std::vector<std::string> visibleBytes()
{
    std::vector<std::string> spellings;
    unsigned spare = 0x100;
    for (unsigned byte = 0; byte < 256; ++byte) {
        const bool isVisible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        const unsigned point = isVisible ? byte : spare++;
        if (point < 0x80)
            spellings.push_back({static_cast<char>(point)});
        else
            spellings.push_back(
                {static_cast<char>(0xC0 | (point >> 6)), static_cast<char>(0x80 | (point & 0x3F))});
    }
    return spellings;
}

float rarityOfByte(std::size_t byte)
{
    if (byte == ' ' || byte == '\n' || byte == ',' || byte == '.')
        return 3.5F;
    if (byte >= 'a' && byte <= 'z')
        return 5;
    return byte < ' ' ? 11 : 6.5F;
}

struct DemoVocabulary {
    std::map<std::string, std::size_t> ids;
    std::vector<std::string> merges;
    std::vector<float> rarities;

    void add(const std::string& token, float rarity)
    {
        ids[token] = rarities.size();
        rarities.push_back(rarity);
    }

    /// Does nothing if the token is known already, or the vocabulary is full.
    void merge(const std::string& start, char letter, float rarity)
    {
        if (ids.contains(start + letter) || std::ssize(rarities) == demoVocabularySize)
            return;
        add(start + letter, rarity);
        merges.push_back(start + ' ' + letter);
    }

    /// Each beginning of the word becomes a token too.
    void mergeWord(std::string token, std::string_view word)
    {
        for (const char letter : word) {
            merge(token, letter, 7.5F);
            token += letter;
        }
        rarities[ids.at(token)] = word.size() <= 3 ? 5.5F : 7;
    }

    /// The pairs of frequent letters come first.
    void mergePairs(const std::string& start, float leastRarity)
    {
        const std::size_t count = lettersByFrequency.size();
        for (std::size_t ranks = 0; ranks < 2 * count; ++ranks) {
            for (std::size_t first = 0; first < count && first <= ranks; ++first) {
                if (ranks - first < count) {
                    merge(start + lettersByFrequency[first], lettersByFrequency[ranks - first],
                          leastRarity + (static_cast<float>(ranks) / 8));
                }
            }
        }
    }
};

/// Earlier merges win, so a word is joined from its start before its other letters are paired.
DemoVocabulary makeDemoVocabulary()
{
    DemoVocabulary vocabulary;
    const std::vector<std::string> bytes = visibleBytes();
    for (std::size_t byte = 0; byte < bytes.size(); ++byte)
        vocabulary.add(bytes[byte], rarityOfByte(byte));
    vocabulary.add(std::string(demoEndOfTextToken), 11);
    const std::string& space = bytes[' '];
    for (const std::string_view word : split(commonWords, ' '))
        vocabulary.mergeWord(space, word);
    for (char visible = '!'; visible <= '~'; ++visible)
        vocabulary.merge(space, visible, 7.5F);
    vocabulary.mergePairs(space, 6.5F);
    vocabulary.mergePairs("", 5.5F);
    // Capitals fill the rest of the vocabulary.
    for (const char letter : lettersByFrequency) {
        for (char capital = 'A'; capital <= 'Z'; ++capital)
            vocabulary.merge({capital}, letter, 9);
    }
    return vocabulary;
}

std::string demoTokenizerJson()
{
    const DemoVocabulary vocabulary = makeDemoVocabulary();
    const Config special{{"id", demoEndOfText}, {"content", demoEndOfTextToken},
                         {"special", true},     {"single_word", false},
                         {"lstrip", false},     {"rstrip", false},
                         {"normalized", false}};
    const Config byteLevel{
        {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", true}, {"use_regex", true}};
    const Config model{{"type", "BPE"}, {"vocab", vocabulary.ids}, {"merges", vocabulary.merges}};
    return configText({{"version", "1.0"},
                       {"added_tokens", Config::array({special})},
                       {"pre_tokenizer", byteLevel},
                       {"decoder", byteLevel},
                       {"model", model}});
}

} // namespace

const std::map<std::string, std::string>& demoTokenizerFiles()
{
    static const std::map<std::string, std::string> files{
        {"tokenizer.json", demoTokenizerJson()},
        {"tokenizer_config.json", configText({{"tokenizer_class", "PreTrainedTokenizerFast"},
                                              {"bos_token", demoEndOfTextToken},
                                              {"eos_token", demoEndOfTextToken}})}};
    return files;
}

const std::vector<float>& demoTokenRarities()
{
    static const std::vector<float> rarities = makeDemoVocabulary().rarities;
    return rarities;
}

} // namespace quantloupe
