#pragma once

#include <QObject>
#include <QStringList>

#include <memory>

namespace quantloupe::test {

using SuiteFactory = std::unique_ptr<QObject> (*)();

bool registerSuite(const char* file, SuiteFactory create) noexcept;

/// `PROGRAM [SUITE [Qt Test arguments]]`, where a suite is named after its file. Runs all by default.
int runSuites(QStringList arguments);

} // namespace quantloupe::test

/// Ends each NAME_test.cpp, before its `#include "NAME_test.moc"`.
#define QUANTLOUPE_SUITE(Class)                                                                              \
    [[maybe_unused]] static const bool registered##Class = quantloupe::test::registerSuite(                  \
        __FILE__, []() -> std::unique_ptr<QObject> { return std::make_unique<Class>(); });
