#include "core/base/child_process.h"

#include "core/base/read_obstacle.h"

namespace quantloupe {
namespace {

/// The first byte of the child's reply tells an answer from an error's message.
constexpr char answerMark = 'A';
constexpr char errorMark = 'E';
constexpr char obstacleMark = 'O';

class ParentsFile final : public ByteSource {
public:
    explicit ParentsFile(const ChildInput& input) : ByteSource(input.name, input.size), m_input(input) {}

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_input.read(offset, out);
    }

    const ChildInput& m_input;
};

} // namespace

std::string detail::workInChild(WorkOnFile work, const ChildInput& input, const std::function<void()>& step)
{
    try {
        return answerMark + work(ParentsFile(input), step);
    } catch (const ReadObstacle& obstacle) {
        return obstacleMark + std::string(obstacle.what());
    } catch (const Error& error) {
        return errorMark + std::string(error.what());
    }
}

std::optional<std::string> detail::awaitChild(ChildWork work, const ByteSource& file,
                                              const ChildLimits& limits)
{
    const ChildInput input{file.name(), file.size(), std::bind_front(&ByteSource::read, &file)};
    std::error_code startError;
    std::optional<std::string> reply = runIsolated(work, input, limits, startError);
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
