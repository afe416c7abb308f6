#include "core/platform/terminal.h"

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

} // namespace quantloupe
