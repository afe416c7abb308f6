#include "core/scheduling/parallel.h"

#include <omp.h>

#include <atomic>
#include <mutex>

namespace quantloupe {

void inParallel(std::size_t count, int threads, const std::function<void(std::size_t, int)>& work)
{
    std::atomic<std::size_t> firstFailed = count;
    std::exception_ptr failure;
    std::mutex failing;
    const ReadContext& reading = ReadScope::current();

#pragma omp parallel for schedule(dynamic)                                                                   \
    num_threads(threads > 0 ? threads : defaultThreads()) if (count > 1)
    for (std::size_t index = 0; index < count; ++index) {
        if (index > firstFailed.load(std::memory_order_relaxed))
            continue;
        try {
            const ReadScope scope(reading);
            work(index, omp_get_thread_num());
        } catch (...) {
            // An exception that left the loop would end the process.
            const std::scoped_lock lock(failing);
            if (index < firstFailed) {
                firstFailed = index;
                failure = std::current_exception();
            }
        }
    }
    if (failure)
        std::rethrow_exception(failure);
}

int defaultThreads()
{
    return omp_get_max_threads();
}

void setDefaultThreads(int threads)
{
    omp_set_num_threads(threads);
}

} // namespace quantloupe
