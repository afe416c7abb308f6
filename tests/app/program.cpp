#include "tests/app/program.h"

#include <QDir>

#include <fcntl.h>
#include <pty.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace quantloupe::test {

Program::Program()
{
    m_process.setWorkingDirectory(m_folder.path().c_str());
    m_process.setProcessEnvironment(QProcessEnvironment::systemEnvironment());
    setVariable("TERM", "xterm");
    setVariable("NO_COLOR", "");
    setVariable("HF_HUB_CACHE", (m_folder / "hub").c_str());
    m_process.setChildProcessModifier([this] {
        // Tests that run in the background inherit these as ignored.
        (void)std::signal(SIGINT, SIG_DFL);
        (void)std::signal(SIGHUP, SIG_DFL);
        if (m_programSide >= 0) {
            dup2(m_programSide, STDOUT_FILENO);
            dup2(m_programSide, STDERR_FILENO);
        }
    });
}

Program::~Program()
{
    if (m_terminal >= 0) {
        close(m_terminal);
        close(m_programSide);
    }
}

QStringList Program::entries() const
{
    return QDir(m_folder.path().c_str()).entryList(QDir::AllEntries | QDir::Hidden | QDir::NoDotAndDotDot);
}

void Program::setVariable(const QString& name, const QString& value)
{
    QProcessEnvironment environment = m_process.processEnvironment();
    environment.insert(name, value);
    m_process.setProcessEnvironment(environment);
}

void Program::useTerminal(unsigned short columns)
{
    const winsize size{.ws_row = 24, .ws_col = columns};
    if (openpty(&m_terminal, &m_programSide, nullptr, nullptr, &size) != 0)
        throw std::runtime_error("Cannot open a terminal.");
    fcntl(m_terminal, F_SETFL, O_NONBLOCK);
}

const QByteArray& Program::terminalText()
{
    std::array<char, 4096> buffer{};
    for (ssize_t length = 0; (length = read(m_terminal, buffer.data(), buffer.size())) > 0;)
        m_terminalText.append(buffer.data(), length);
    return m_terminalText;
}

void Program::start(const QString& line)
{
    m_terminalText.clear();
    m_process.start("sh", QStringList{"-c", m_prelude + R"(; exec "$0" "$@")", executable} +
                              QProcess::splitCommand(line));
    m_process.waitForStarted();
}

void Program::signal(int number)
{
    if (m_process.processId() > 0)
        kill(static_cast<pid_t>(m_process.processId()), number);
}

Outcome Program::finish()
{
    while (m_process.state() != QProcess::NotRunning && !m_process.waitForFinished(10))
        terminalText();
    return {m_process.exitCode() + (m_process.exitStatus() == QProcess::CrashExit ? 128 : 0),
            m_process.readAllStandardOutput() + terminalText(), m_process.readAllStandardError()};
}

Outcome Program::run(const QString& line)
{
    start(line);
    return finish();
}

void writeSparseMatrix(const fs::path& path, std::int64_t rows, std::int64_t cols)
{
    const std::int64_t bytes = rows * cols * 2;
    const nlohmann::json entry{{"dtype", "BF16"}, {"shape", {rows, cols}}, {"data_offsets", {0, bytes}}};
    writeFile(path, safetensorsBytes(nlohmann::json{{"w", entry}}.dump(), ""));
    fs::resize_file(path, fs::file_size(path) + bytes);
}

} // namespace quantloupe::test
