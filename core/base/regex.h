#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace quantloupe {

/// A regular expression over bytes, in PCRE2's syntax, which takes Python's patterns too. For one thread at a
/// time.
class Regex {
public:
    /// A wrong pattern or replacement, or a match that backtracks past a limit.
    struct Failure : std::runtime_error {
        using std::runtime_error::runtime_error;
    };

    explicit Regex(std::string_view pattern);

    /// As Python's re.match().
    bool matchesStartOf(std::string_view text);
    bool matchesAllOf(std::string_view text);
    /// Replaces every match. In `replacement`, $1 or ${1} is a group.
    std::string replaced(std::string_view text, std::string_view replacement);

private:
    struct Compiled;

    bool matches(std::string_view text, unsigned options);

    std::shared_ptr<Compiled> m_compiled;
};

/// A regular expression over UTF-8, with Unicode's classes, for long texts. Safe to use from many threads.
/// Throws Regex::Failure.
class UnicodeRegex {
public:
    explicit UnicodeRegex(std::string_view pattern);

    /// Visits the matches in order, as parts of `text`. An empty match is a Failure.
    void forEachMatch(std::string_view text, const std::function<void(std::string_view)>& visit) const;

private:
    struct Compiled;

    std::shared_ptr<Compiled> m_compiled;
};

} // namespace quantloupe
