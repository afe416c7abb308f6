#pragma once

#include "core/base/error.h"

namespace quantloupe {

/// An input cannot be read, for a cause that is no damage: it is past a limit, it changed while it was being
/// read, or too many files are open. Code that turns an Error into a finding must let this one end the job.
class ReadObstacle : public Error {
public:
    explicit ReadObstacle(const std::string& message) : Error(Kind::Input, message) {}
};

template <typename... Args>
ReadObstacle readObstacle(fmt::format_string<Args...> text, Args&&... args)
{
    return ReadObstacle(fmt::format(text, std::forward<Args>(args)...));
}

} // namespace quantloupe
