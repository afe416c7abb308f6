#pragma once

namespace quantloupe {

/// Throws std::logic_error. Unlike an abort, that lets a job remove its unfinished files, and spares the
/// program that uses the library.
[[noreturn]] void failAssertion(const char* condition, const char* file, int line);

} // namespace quantloupe

/// States a condition that only a bug in quantloupe can break. Bad input must get an Error instead.
/// Every build checks it, so keep it out of loops over elements.
#define QUANTLOUPE_ASSERT(condition)                                                                         \
    ((condition) ? void() : ::quantloupe::failAssertion(#condition, __FILE_NAME__, __LINE__))
