#pragma once

// One trip to the device, as data: what to copy in, what to launch and what to copy out.

#include "core/compute/backend.h"
#include "gpu/jobs.h"

#include <functional>
#include <vector>

namespace quantloupe::gpu {

class Batch {
public:
    /// A stretch of the worker's stage, and its place in the arena.
    template <typename Byte>
    struct Transfer {
        std::span<Byte> staged;
        std::uint64_t offset = 0;
    };

    /// The jobs of one launch.
    struct JobList {
        Kernel kernel{};
        std::vector<std::byte> jobs;
        std::uint32_t count = 0;
        std::uint32_t blocks = 0;
    };

    /// The arena holds, in this order: the stage's inputs and outputs, the constants, the results, the jobs.
    /// So all of the first kind must be placed before any of the second, and so on.
    std::uint64_t placeInput(std::span<const std::byte> staged) { return place(m_inputs, staged); }
    std::uint64_t placeOutput(std::span<std::byte> staged) { return place(m_outputs, staged); }
    std::uint64_t placeConstants(std::span<const std::byte> bytes);
    /// Room for `count` of T, which starts as zeros and comes back to the host.
    template <typename T>
    std::uint64_t placeResults(std::size_t count)
    {
        return placeResultBytes(count * sizeof(T));
    }

    template <typename Job>
    void add(Kernel kernel, Job job, std::uint32_t blocks)
    {
        JobList& list = listOf(kernel);
        job.firstBlock = list.blocks;
        const auto bytes = std::as_bytes(std::span(&job, 1));
        list.jobs.insert(list.jobs.end(), bytes.begin(), bytes.end());
        list.blocks += blocks;
        ++list.count;
    }

    /// The results of a finished trip, by the offsets that placeResults() gave.
    class Results {
    public:
        Results(const std::byte* bytes, std::uint64_t offset) : m_bytes(bytes), m_offset(offset) {}

        template <typename T>
        std::span<const T> at(std::uint64_t offset, std::size_t count) const
        {
            return {reinterpret_cast<const T*>(m_bytes + (offset - m_offset)), count};
        }

    private:
        const std::byte* m_bytes;
        std::uint64_t m_offset;
    };

    using Collector = std::function<void(const Results&)>;
    void onResults(Collector collect) { m_collectors.push_back(std::move(collect)); }

    const std::vector<Transfer<const std::byte>>& inputs() const { return m_inputs; }
    const std::vector<Transfer<std::byte>>& outputs() const { return m_outputs; }
    const std::vector<std::byte>& constants() const { return m_constants; }
    std::uint64_t constantsOffset() const { return m_stagedBytes; }
    std::uint64_t resultsOffset() const { return constantsOffset() + m_constants.size(); }
    std::size_t resultBytes() const { return m_resultBytes; }
    const std::vector<JobList>& launches() const { return m_launches; }
    std::uint64_t jobsOffset() const { return resultsOffset() + m_resultBytes; }
    std::size_t jobBytes() const;
    std::size_t arenaBytes() const { return jobsOffset() + jobBytes(); }
    const std::vector<Collector>& collectors() const { return m_collectors; }

private:
    /// Panels that follow one another in the stage go in one copy, with the padding between them.
    template <typename Byte>
    std::uint64_t place(std::vector<Transfer<Byte>>& transfers, std::span<Byte> staged)
    {
        const std::uint64_t offset = m_stagedBytes;
        m_stagedBytes += roundUp(std::ssize(staged), panelAlignment);
        if (!transfers.empty()) {
            Transfer<Byte>& last = transfers.back();
            const auto padded = static_cast<std::size_t>(roundUp(std::ssize(last.staged), panelAlignment));
            if (last.offset + padded == offset && last.staged.data() + padded == staged.data()) {
                last.staged = {last.staged.data(), padded + staged.size()};
                return offset;
            }
        }
        transfers.push_back({staged, offset});
        return offset;
    }

    std::uint64_t placeResultBytes(std::size_t bytes);
    JobList& listOf(Kernel kernel);

    std::vector<Transfer<const std::byte>> m_inputs;
    std::vector<Transfer<std::byte>> m_outputs;
    std::uint64_t m_stagedBytes = 0;
    std::vector<std::byte> m_constants;
    std::size_t m_resultBytes = 0;
    std::vector<JobList> m_launches;
    std::vector<Collector> m_collectors;
};

/// However many tasks there are, each kernel is launched once.
Batch planBatch(std::span<const MeasureTask> tasks);
Batch planBatch(std::span<const QuantizeTask> tasks);
Batch planBatch(std::span<const DequantizeTask> tasks);

} // namespace quantloupe::gpu
