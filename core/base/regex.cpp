#include "core/base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

namespace quantloupe {
namespace {

/// Three `.*` in a row take a fifth of this on a name of 100 characters.
constexpr std::uint32_t mostMatchSteps = 1'000'000;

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

} // namespace quantloupe
