#include "gpu/batch.h"

namespace quantloupe::gpu {
namespace {

/// Enough for the widest load or store.
constexpr std::int64_t wordAlignment = 16;

} // namespace

std::uint64_t Batch::placeConstants(std::span<const std::byte> bytes)
{
    const std::uint64_t offset = constantsOffset() + m_constants.size();
    m_constants.insert(m_constants.end(), bytes.begin(), bytes.end());
    m_constants.resize(roundUp(std::ssize(m_constants), wordAlignment));
    return offset;
}

std::uint64_t Batch::placeResultBytes(std::size_t bytes)
{
    const std::uint64_t offset = resultsOffset() + m_resultBytes;
    m_resultBytes += roundUp(static_cast<std::int64_t>(bytes), wordAlignment);
    return offset;
}

std::size_t Batch::jobBytes() const
{
    std::size_t bytes = 0;
    for (const JobList& list : m_launches)
        bytes += list.jobs.size();
    return bytes;
}

Batch::JobList& Batch::listOf(Kernel kernel)
{
    const auto list = std::ranges::lower_bound(m_launches, kernel, {}, &JobList::kernel);
    return list != m_launches.end() && list->kernel == kernel ? *list
                                                              : *m_launches.insert(list, JobList{kernel});
}

} // namespace quantloupe::gpu
