#pragma once

// The part of std::filesystem::path that quantloupe uses, as UTF-8 with forward slashes.
//
// Names from checkpoints, hf:// addresses and the lists in saved files are all spelled that way. MinGW's
// class would put backslashes among them, and would not know //server/share for a root.

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe::fs {

// NOLINTBEGIN(readability-identifier-naming,*-explicit-*): the names and conversions are the standard's.
class path {
public:
    /// Over the root's parts, and then each name.
    class iterator {
    public:
        explicit iterator(std::vector<path> steps);

        const path& operator*() const { return (*m_steps)[m_index]; }
        void operator++() { ++m_index; }
        bool operator==(std::default_sentinel_t /*end*/) const { return m_index == m_steps->size(); }

    private:
        std::shared_ptr<const std::vector<path>> m_steps;
        std::size_t m_index = 0;
    };

    path() = default;
    /// Takes backslashes too, and drops a leading \\?\.
    path(std::string text);
    path(std::string_view text) : path(std::string(text)) {}
    path(const char* text) : path(std::string(text)) {}
    path(const std::filesystem::path& standard) : path(standard.string()) {}

    operator std::string() const { return m_text; }
    operator std::filesystem::path() const { return {m_text}; }
    std::string string() const { return m_text; }
    std::string generic_string() const { return m_text; }
    const std::string& native() const { return m_text; }
    const char* c_str() const { return m_text.c_str(); }

    bool empty() const { return m_text.empty(); }
    void clear() { m_text.clear(); }
    path& operator/=(const path& other);
    path& operator+=(const path& other) { return concat(other); }
    path& concat(const path& other);
    path& replace_extension(const path& extension = {});

    path relative_path() const;
    path parent_path() const;
    path filename() const;
    path stem() const;
    path extension() const;
    path lexically_normal() const;
    path lexically_relative(const path& base) const;

    bool has_root_path() const;
    bool has_relative_path() const { return !relative_path().empty(); }
    bool has_parent_path() const { return !parent_path().empty(); }
    bool has_filename() const { return !filename().empty(); }
    bool is_absolute() const;
    bool is_relative() const { return !is_absolute(); }

    iterator begin() const;
    static std::default_sentinel_t end() { return {}; }

    friend path operator/(path left, const path& right) { return left /= right; }
    friend bool operator==(const path& left, const path& right) { return left.compare(right) == 0; }
    friend std::strong_ordering operator<=>(const path& left, const path& right)
    {
        return left.compare(right) <=> 0;
    }

private:
    int compare(const path& other) const;
    /// "//server/share" at the start, or else "".
    std::string_view share() const;
    /// For the standard class to take apart: a character for each byte, and a drive in place of a share.
    std::filesystem::path disguised() const;
    path undisguised(const std::filesystem::path& result) const;

    std::string m_text;
};
// NOLINTEND(readability-identifier-naming,*-explicit-*)

} // namespace quantloupe::fs
