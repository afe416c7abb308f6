#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace quantloupe {

/// Owns a file descriptor, or the -1 of a failed open().
class Descriptor {
public:
    explicit Descriptor(int number) : m_number(number) {}
    Descriptor(Descriptor&& other) noexcept : m_number(std::exchange(other.m_number, -1)) {}
    Descriptor& operator=(Descriptor&&) = delete;
    ~Descriptor() { close(); }

    int get() const { return m_number; }
    /// False if the system reports a failure, as network file systems do for delayed writes.
    bool close() { return m_number < 0 || ::close(std::exchange(m_number, -1)) == 0; }

private:
    int m_number;
};

/// Why the last system call failed.
inline std::string lastSystemError()
{
    return std::generic_category().message(errno);
}

} // namespace quantloupe
