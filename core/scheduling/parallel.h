#pragma once

#include "core/base/read_scope.h"

#include <cstddef>
#include <functional>
#include <future>

namespace quantloupe {

/// Calls work(index, thread) for each index below `count`, on `threads` threads, or on one for each core if
/// that is 0. If any throw, later ones may be left out, and this throws what the earliest did.
void inParallel(std::size_t count, int threads, const std::function<void(std::size_t, int thread)>& work);

/// How many threads 0 stands for.
int defaultThreads();
/// For the work that the calling thread starts.
void setDefaultThreads(int threads);

/// Starts work that is to use one core, beside what the caller does next. Destroying the result waits for it.
template <typename Work>
auto onAnotherThread(Work work)
{
    return std::async(std::launch::async, [work = std::move(work), reading = ReadScope::current()]() mutable {
        const ReadScope scope(reading);
        setDefaultThreads(1);
        return work();
    });
}

} // namespace quantloupe
