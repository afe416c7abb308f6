#include "core/writing/text_search.h"

#include "core/base/byte_source.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"

#include <algorithm>
#include <cctype>

namespace quantloupe {
namespace {

/// Larger files are vocabularies or data, which name no other file and hold no credential.
constexpr std::uint64_t maxSearchedTextBytes = std::uint64_t{1} << 20;

bool isLetterOrDigit(char letter)
{
    return std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

bool isCapital(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

/// A placeholder such as `hf_xxxx` has one letter case only, and is no token.
bool containsToken(std::string_view text, std::string_view prefix, std::ptrdiff_t length)
{
    for (std::size_t at = 0; (at = text.find(prefix, at)) != std::string::npos; ++at) {
        const std::string_view rest = text.substr(at + prefix.size());
        const std::string_view body(rest.begin(), std::ranges::find_if_not(rest, isLetterOrDigit));
        if (std::ssize(body) == length && std::ranges::any_of(body, isCapital) &&
            std::ranges::any_of(body, [](char letter) { return letter >= 'a' && letter <= 'z'; }))
            return true;
    }
    return false;
}

} // namespace

std::string searchableText(const fs::path& file)
{
    try {
        const auto source = openFile(file);
        return source->size() <= maxSearchedTextBytes ? source->readText(0, source->size()) : "";
    } catch (const TransferError&) {
        throw;
    } catch (const Error&) {
        return {};
    }
}

std::vector<std::string_view> wordsWith(std::string_view text, std::string_view punctuation)
{
    std::vector<std::string_view> words;
    std::size_t start = 0;
    for (std::size_t at = 0; at <= text.size(); ++at) {
        if (at < text.size() &&
            (isLetterOrDigit(text[at]) || punctuation.find(text[at]) != std::string::npos))
            continue;
        if (at > start)
            words.push_back(text.substr(start, at - start));
        start = at + 1;
    }
    return words;
}

bool holdsCredential(const fs::path& file)
{
    const auto source = openFile(file);
    return source->size() <= maxSearchedTextBytes && containsCredential(source->readText(0, source->size()));
}

bool assignsSecret(const fs::path& file)
{
    const std::string text = lowercase(searchableText(file));
    for (const std::string_view word :
         {"api_key", "apikey", "access_key", "secret", "password", "auth_token"}) {
        for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at) {
            const std::size_t sign = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_\"' ", at);
            const std::size_t quote =
                sign == std::string::npos ? sign : text.find_first_not_of(' ', sign + 1);
            if (quote == std::string::npos || !contains(":=", text.substr(sign, 1)) ||
                !contains("\"'", text.substr(quote, 1)))
                continue;
            constexpr std::size_t shortestSecret = 6;
            const std::size_t end = text.find_first_of("\"' \n", quote + 1);
            if (end != std::string::npos && text[end] == text[quote] && end - quote > shortestSecret)
                return true;
        }
    }
    return false;
}

bool containsCredential(std::string_view text)
{
    // Hugging Face's and GitHub's tokens, and the first line of a PEM key.
    return containsToken(text, "hf_", 34) || containsToken(text, "ghp_", 36) ||
           contains(text, "PRIVATE KEY-----\n") || contains(text, "PRIVATE KEY-----\r\n");
}

} // namespace quantloupe
