#pragma once

#include <stdexcept>
#include <string>

namespace quantloupe {

/// Everything that the library refuses. The message is one sentence that names the file and the cause.
class Error : public std::runtime_error {
public:
    enum class Kind {
        Usage,  ///< The request makes no sense, whatever the files hold.
        Input,  ///< An input could not be read.
        Output, ///< An output could not be written.
        Device, ///< The device asked for is absent, or failed.
    };

    Error(Kind kind, const std::string& message) : std::runtime_error(message), m_kind(kind) {}

    Kind kind() const noexcept { return m_kind; }

private:
    Kind m_kind;
};

/// Thrown out of a job whose caller asked it to stop.
class Cancelled : public std::exception {
public:
    const char* what() const noexcept override { return "Cancelled."; }
};

} // namespace quantloupe
