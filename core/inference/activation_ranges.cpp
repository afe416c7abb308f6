#include "core/inference/activation_ranges.h"

#include "core/base/assertion.h"
#include "core/model/module_names.h"
#include "core/scheduling/parallel.h"

#include <cmath>
#include <numeric>
#include <unordered_map>

namespace quantloupe {
namespace {

/// A channel is an outlier if its largest magnitude is so many times that of the usual channel.
constexpr double outlierChannelFactor = 10;
constexpr std::size_t mostOutlierChannels = 8;
constexpr std::int64_t rowsOfRangePiece = 64;

/// The bits of a magnitude. They have the order of its value, and compilers make vector code of their
/// maximum.
using MagnitudeBits = std::int32_t;

struct RowMagnitudes {
    MagnitudeBits largest = 0;
    double sumSquares = 0;
};

/// Raises `channels` to the row's magnitudes. NaN and infinity count as 0.
RowMagnitudes measureTokenRow(const float* row, std::span<MagnitudeBits> channels)
{
    constexpr MagnitudeBits infinity = f32ExponentMask;
    MagnitudeBits largest = 0;
    double sumSquares = 0;
    MagnitudeBits* ofChannel = channels.data();
    const std::int64_t cols = std::ssize(channels);
#pragma omp simd reduction(max : largest) reduction(+ : sumSquares)
    for (std::int64_t col = 0; col < cols; ++col) {
        const auto bits = static_cast<MagnitudeBits>(bitsOf(row[col]) & ~f32SignMask);
        const MagnitudeBits size = bits & (bits < infinity ? -1 : 0);
        ofChannel[col] = size > ofChannel[col] ? size : ofChannel[col];
        largest = size > largest ? size : largest;
        const double value = floatOf(size);
        sumSquares += value * value;
    }
    return {largest, sumSquares};
}

} // namespace

/// What has entered one linear layer so far.
struct InputRecord {
    std::string tensor;
    std::optional<std::int64_t> layer;
    std::vector<MagnitudeBits> channels;
    std::vector<MagnitudeBits> tokens; ///< -1 for a token that has not come.
    double sumSquares = 0;
    std::int64_t values = 0;
};

double shareClippedByFirstHalf(std::span<const MagnitudeBits> tokens)
{
    const std::size_t half = tokens.size() / 2;
    const MagnitudeBits limit = half == 0 ? -1 : std::ranges::max(tokens.first(half));
    const std::span later = tokens.subspan(half);
    const auto countAbove = [&](MagnitudeBits least) {
        return static_cast<double>(
            std::ranges::count_if(later, [&](MagnitudeBits size) { return size > least; }));
    };
    return limit < 0 ? 0 : countAbove(limit) / std::max(countAbove(-1), 1.0);
}

ActivationRange rangeOfRecord(const InputRecord& record)
{
    const std::size_t count = record.channels.size();
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](std::int64_t channel) { return std::pair(-record.channels[channel], channel); });
    const auto largestAt = [&](std::size_t rank) -> double { return floatOf(record.channels[order[rank]]); };

    ActivationRange range{.tensor = record.tensor,
                          .layer = record.layer,
                          .largest = largestAt(0),
                          .rms = std::sqrt(record.sumSquares / static_cast<double>(record.values)),
                          .usualChannel = (largestAt((count - 1) / 2) + largestAt(count / 2)) / 2,
                          .staticClippedTokens = shareClippedByFirstHalf(record.tokens)};
    for (std::size_t rank = 0; rank < std::min(count, mostOutlierChannels); ++rank) {
        if (range.usualChannel > 0 && largestAt(rank) >= outlierChannelFactor * range.usualChannel)
            range.outliers.push_back({order[rank], largestAt(rank)});
    }
    return range;
}

struct RangeRecorder::State {
    std::int64_t tokens = 0;
    std::vector<InputRecord> records;
    std::unordered_map<std::string, std::size_t> indexOfName;

    InputRecord& recordOf(const TensorInfo& weight, std::int64_t cols)
    {
        const std::string name = weight.role.expert ? nameForExpert(weight.name, "*") : weight.name;
        const auto [entry, isNew] = indexOfName.try_emplace(name, records.size());
        if (isNew) {
            records.push_back({name, weight.role.layer, std::vector<MagnitudeBits>(cols),
                               std::vector<MagnitudeBits>(tokens, -1)});
        }
        return records[entry->second];
    }
};

RangeRecorder::RangeRecorder(std::int64_t tokens) : m_state(std::make_unique<State>())
{
    m_state->tokens = tokens;
}

RangeRecorder::~RangeRecorder() = default;

void RangeRecorder::add(const TensorInfo& weight, MatrixView input, std::span<const std::int64_t> tokenOfRow,
                        const Execution& execution)
{
    if (input.rows == 0 || input.cols == 0)
        return;
    InputRecord& record = m_state->recordOf(weight, input.cols);
    QUANTLOUPE_ASSERT(std::ssize(tokenOfRow) == input.rows && std::ssize(record.channels) == input.cols);
    QUANTLOUPE_ASSERT(std::ranges::min(tokenOfRow) >= 0 && std::ranges::max(tokenOfRow) < m_state->tokens);

    const int threads = execution.threads > 0 ? execution.threads : defaultThreads();
    std::vector<std::vector<MagnitudeBits>> channelsOfThread(threads);
    std::vector<RowMagnitudes> rows(input.rows);
    inParallel(ceilDiv(input.rows, rowsOfRangePiece), threads, [&](std::size_t piece, int thread) {
        std::vector<MagnitudeBits>& channels = channelsOfThread[thread];
        channels.resize(input.cols);
        const std::int64_t first = static_cast<std::int64_t>(piece) * rowsOfRangePiece;
        for (std::int64_t row = first; row < std::min(first + rowsOfRangePiece, input.rows); ++row)
            rows[row] = measureTokenRow(input.row(row), channels);
    });

    for (const std::vector<MagnitudeBits>& channels : channelsOfThread) {
        for (std::size_t col = 0; col < channels.size(); ++col)
            record.channels[col] = std::max(record.channels[col], channels[col]);
    }
    for (std::int64_t row = 0; row < input.rows; ++row) {
        MagnitudeBits& ofToken = record.tokens[tokenOfRow[row]];
        ofToken = std::max(ofToken, rows[row].largest);
        record.sumSquares += rows[row].sumSquares;
    }
    record.values += input.rows * input.cols;
}

std::vector<ActivationRange> RangeRecorder::takeRanges()
{
    std::vector<ActivationRange> ranges;
    ranges.reserve(m_state->records.size());
    for (const InputRecord& record : m_state->records)
        ranges.push_back(rangeOfRecord(record));
    m_state->records.clear();
    m_state->indexOfName.clear();
    return ranges;
}

} // namespace quantloupe
