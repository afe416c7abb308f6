#pragma once

#include <cstddef>
#include <functional>

namespace quantloupe {

/// Calls work(index, thread) for each index below `count`, on `threads` threads, or on one for each core if
/// that is 0. If any throw, later ones may be left out, and this throws what the earliest did.
void inParallel(std::size_t count, int threads, const std::function<void(std::size_t, int thread)>& work);

/// How many threads 0 stands for.
int defaultThreads();
/// For the work that the calling thread starts.
void setDefaultThreads(int threads);

} // namespace quantloupe
