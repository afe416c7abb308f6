#include "core/platform/terminal.h"

#include "core/platform/posix/last_error.h"

#include <sys/ioctl.h>
#include <unistd.h>

namespace quantloupe {

bool isTerminal(std::FILE* stream)
{
    return isatty(fileno(stream)) == 1;
}

std::optional<int> terminalColumns(std::FILE* stream)
{
    winsize size{};
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return std::nullopt;
    return size.ws_col;
}

std::error_code writeToStream(std::FILE* stream, std::string_view text)
{
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() ? std::error_code()
                                                                           : lastSystemError();
}

std::error_code flushStream(std::FILE* stream)
{
    return std::fflush(stream) == 0 ? std::error_code() : lastSystemError();
}

ShellKind usersShell()
{
    return ShellKind::Posix;
}

} // namespace quantloupe
