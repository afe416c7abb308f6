#include "core/base/child_process.h"

#include "core/base/read_obstacle.h"

namespace quantloupe {
namespace {

/// The first byte of the child's reply tells an answer from an error's message.
constexpr char answerMark = 'A';
constexpr char errorMark = 'E';
constexpr char obstacleMark = 'O';

} // namespace

std::optional<std::string> runInChild(const ChildWork& work, const ChildLimits& limits)
{
    const auto markedWork = [&](const std::function<void()>& step) {
        try {
            return answerMark + work(step);
        } catch (const ReadObstacle& obstacle) {
            return obstacleMark + std::string(obstacle.what());
        } catch (const Error& error) {
            return errorMark + std::string(error.what());
        }
    };
    std::error_code startError;
    std::optional<std::string> reply = runIsolated(markedWork, limits, startError);
    if (startError)
        throw readObstacle("Cannot start a process to read the file: {}.", startError.message());
    if (!reply)
        return std::nullopt;
    const char mark = (*reply)[0];
    reply->erase(0, 1);
    if (mark == obstacleMark)
        throw ReadObstacle(*reply);
    if (mark != answerMark)
        throw inputError("{}", *reply);
    return reply;
}

} // namespace quantloupe
