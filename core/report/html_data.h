#pragma once

// What the script of the web page draws tables and plots from. resources/report/*.js describe its members.

#include "core/report/document.h"

namespace quantloupe {

inline constexpr std::size_t htmlPageRows = 25;

/// The CSS class of a column's cells: "number", "long" or "".
std::string_view htmlColumnLook(const document::Table& table, std::size_t column);
/// JSON with no `<` in it, so that it cannot end its element.
std::string htmlData(const document::Document& content);

} // namespace quantloupe
