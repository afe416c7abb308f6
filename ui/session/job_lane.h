#pragma once

#include <quantloupe/error.h>

#include <QObject>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace quantloupe {

/// A lane is a background thread that runs one job at a time. Starting a job stops the previous one, and
/// drops its result.
class JobLane : public QObject {
    Q_OBJECT

public:
    /// Runs on the thread that owns the lane.
    using Delivery = std::function<void()>;
    /// Runs on the lane's thread, so it may touch only what it has captured by value.
    using Job = std::function<Delivery(const std::stop_token&)>;

    /// A background lane, and the threads that it starts, leave the cores to the window when it needs them.
    enum class Priority : std::uint8_t { Normal, Background };

    explicit JobLane(Priority priority = Priority::Normal);
    ~JobLane() override;

    void start(Job job);
    void cancel();
    /// From start() until the job's outcome has been delivered.
    bool busy() const { return m_busy; }

    /// Lets another lane's job give way to this one's. Safe on any thread.
    void waitUntilIdle(const std::stop_token& stop);

signals:
    void failed(const quantloupe::Error& error);
    /// A job has been delivered, or has failed.
    void finished();

private:
    struct Request {
        Job job;
        std::uint64_t number = 0;
        std::stop_token stop;
    };

    void serve(const std::stop_token& closing);
    Delivery attempt(const Request& request);

    std::uint64_t m_latest = 0;
    bool m_busy = false;
    std::stop_source m_stop;

    std::mutex m_mutex;
    std::condition_variable_any m_changed;
    std::optional<Request> m_waiting;
    bool m_running = false;
    std::jthread m_thread; ///< Last, so that it ends before the rest is destroyed.
};

} // namespace quantloupe
