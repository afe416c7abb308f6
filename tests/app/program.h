#pragma once

#include "tests/support/files.h"

#include <nlohmann/json.hpp>

#include <QProcess>

namespace quantloupe::test {

struct Outcome {
    int status = -1; ///< As a shell gives it: 128 and the number of a signal that ended it.
    QString out;
    QString err;

    /// Throws unless all of stdout is one document.
    nlohmann::json json() const { return nlohmann::json::parse(out.toStdString()); }
};

/// The real command line, in a folder of its own.
class Program {
public:
    Program();
    ~Program();
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    fs::path operator/(const std::string& name) const { return m_folder / name; }
    /// What is in its folder, hidden names included.
    QStringList entries() const;

    void setVariable(const QString& name, const QString& value);
    /// Runs `commands` in the shell that then becomes the program, to redirect or limit it.
    void setPrelude(const QString& commands) { m_prelude = commands; }
    /// Sends both streams to a terminal, whose text becomes Outcome::out.
    void useTerminal(unsigned short columns);
    const QByteArray& terminalText();

    /// `line` is split at spaces outside double quotes.
    void start(const QString& line);
    void signal(int number);
    Outcome finish();
    Outcome run(const QString& line);

    QString executable = QUANTLOUPE_PROGRAM;

private:
    Scratch m_folder;
    QProcess m_process;
    QString m_prelude = ":";
    int m_terminal = -1;
    int m_programSide = -1;
    QByteArray m_terminalText;
};

/// A BF16 matrix of zeros that takes no room on disk, for jobs that must last.
void writeSparseMatrix(const fs::path& path, std::int64_t rows, std::int64_t cols);

} // namespace quantloupe::test

/// QCOMPARE cannot take JSON, which converts to every type that it has overloads for.
#define COMPARE_JSON(actual, expected)                                                                       \
    do {                                                                                                     \
        const nlohmann::json actualJson(actual); /* NOLINT(performance-*): it may be part of a temporary. */ \
        QVERIFY2(actualJson == nlohmann::json(expected), actualJson.dump().c_str());                         \
    } while (false)
