#include "core/base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

namespace quantloupe {
namespace {

/// Three `.*` in a row take a fifth of this on a name of 100 characters.
constexpr std::uint32_t mostMatchSteps = 1'000'000;
/// Enough to step back over a run of many megabytes.
constexpr std::uint32_t mostLongMatchSteps = 200'000'000;

PCRE2_SPTR codeUnitsOf(std::string_view text)
{
    return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

Regex::Failure regexFailure(int code)
{
    std::array<char, 256> message{};
    pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
    return Regex::Failure(message.data());
}

} // namespace

struct Regex::Compiled {
    std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
    std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> groups{nullptr,
                                                                               pcre2_match_data_free};
    std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits{
        pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

Regex::Regex(std::string_view pattern) : m_compiled(std::make_shared<Compiled>())
{
    auto& [code, groups, limits] = *m_compiled;
    int error = 0;
    PCRE2_SIZE offset = 0;
    code.reset(
        pcre2_compile(codeUnitsOf(pattern), pattern.size(), PCRE2_NEVER_UTF, &error, &offset, nullptr));
    if (!code)
        throw regexFailure(error);
    groups.reset(pcre2_match_data_create_from_pattern(code.get(), nullptr));
    if (!groups || !limits)
        throw std::bad_alloc();
    pcre2_set_match_limit(limits.get(), mostMatchSteps);
    pcre2_set_heap_limit(limits.get(), 1024); // KiB
}

bool Regex::matches(std::string_view text, unsigned options)
{
    const auto& [code, groups, limits] = *m_compiled;
    const int result =
        pcre2_match(code.get(), codeUnitsOf(text), text.size(), 0, options, groups.get(), limits.get());
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        throw regexFailure(result);
    return result >= 0;
}

bool Regex::matchesStartOf(std::string_view text)
{
    return matches(text, PCRE2_ANCHORED);
}

bool Regex::matchesAllOf(std::string_view text)
{
    return matches(text, PCRE2_ANCHORED | PCRE2_ENDANCHORED);
}

std::string Regex::replaced(std::string_view text, std::string_view replacement)
{
    const auto& [code, groups, limits] = *m_compiled;
    constexpr std::uint32_t options =
        PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH;
    std::string result(text.size() + 1, '\0');
    int status = PCRE2_ERROR_NOMEMORY;
    // A try that lacks room tells how much it needs.
    for (int attempt = 0; attempt < 2 && status == PCRE2_ERROR_NOMEMORY; ++attempt) {
        PCRE2_SIZE length = result.size();
        status = pcre2_substitute(code.get(), codeUnitsOf(text), text.size(), 0, options, groups.get(),
                                  limits.get(), codeUnitsOf(replacement), replacement.size(),
                                  reinterpret_cast<PCRE2_UCHAR*>(result.data()), &length);
        if (status < 0 && status != PCRE2_ERROR_NOMEMORY)
            break;
        result.resize(length);
    }
    if (status < 0)
        throw regexFailure(status);
    return result;
}

struct UnicodeRegex::Compiled {
    std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
    std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits{
        pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

UnicodeRegex::UnicodeRegex(std::string_view pattern) : m_compiled(std::make_shared<Compiled>())
{
    auto& [code, limits] = *m_compiled;
    int error = 0;
    PCRE2_SIZE offset = 0;
    code.reset(pcre2_compile(codeUnitsOf(pattern), pattern.size(),
                             PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr));
    if (!code)
        throw regexFailure(error);
    if (!limits)
        throw std::bad_alloc();
    // Where this fails, PCRE2 interprets the pattern.
    pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
    pcre2_set_match_limit(limits.get(), mostLongMatchSteps);
    pcre2_set_heap_limit(limits.get(), 65536); // KiB
}

void UnicodeRegex::forEachMatch(std::string_view text,
                                const std::function<void(std::string_view)>& visit) const
{
    const auto& [code, limits] = *m_compiled;
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    if (!match)
        throw std::bad_alloc();
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    for (std::size_t from = 0; from < text.size(); from = bounds[1]) {
        // The first search validates the whole text. To repeat that would take quadratic time.
        const int result = pcre2_match(code.get(), codeUnitsOf(text), text.size(), from,
                                       from == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), limits.get());
        if (result == PCRE2_ERROR_NOMATCH)
            return;
        if (result < 0)
            throw regexFailure(result);
        if (bounds[0] >= bounds[1])
            throw Regex::Failure("it matches an empty text");
        visit(text.substr(bounds[0], bounds[1] - bounds[0]));
    }
}

} // namespace quantloupe
