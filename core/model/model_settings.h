#pragma once

#include "core/base/json.h"

#include <quantloupe/error.h>

#include <nlohmann/json.hpp>

namespace quantloupe {

/// Typed access to a part of a config. A value of the wrong type or range throws an input Error, and so does
/// an absent one that has no fallback. A null counts as absent.
class ModelSettings {
public:
    /// `title` names the model in errors.
    ModelSettings(Config values, std::string title) : m_values(std::move(values)), m_title(std::move(title))
    {
    }

    const Config& operator[](std::string_view key) const { return configMember(m_values, key); }
    bool has(std::string_view key) const { return !(*this)[key].is_null(); }
    ModelSettings with(Config values) const { return {std::move(values), m_title}; }

    /// At least 1.
    std::int64_t size(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
    /// May be 0, and is 0 if absent.
    std::int64_t count(std::string_view key) const;
    /// Finite, and not negative.
    double number(std::string_view key, std::optional<double> fallback = {}) const;
    std::vector<float> numbers(std::string_view key, std::size_t length) const;
    bool flag(std::string_view key, bool fallback = false) const;

    /// `cause` ends a sentence.
    Error refusal(std::string_view cause) const;
    /// For a setting that changes the arithmetic in a way that is not implemented.
    Error unimplemented(std::string_view key) const;

private:
    Error wrong(std::string_view key, std::string_view expected) const;

    Config m_values;
    std::string m_title;
};

} // namespace quantloupe
