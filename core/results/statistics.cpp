#include "core/results/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace quantloupe {

void ValueStats::add(float value)
{
    if (!isFinite(value)) {
        ++nonfinite;
        return;
    }
    // Adding 0 turns -0 into 0, which keeps the extremes free of the order of the values.
    merge({1, 0, value + 0.0F, value + 0.0F, static_cast<double>(value) * value});
}

void ValueStats::merge(const ValueStats& other)
{
    finite += other.finite;
    nonfinite += other.nonfinite;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    sumSquares += other.sumSquares;
}

std::optional<double> ValueStats::rms() const
{
    if (finite == 0)
        return std::nullopt;
    return std::sqrt(sumSquares / static_cast<double>(finite));
}

std::optional<double> ValueStats::peakRatio() const
{
    const double typical = rms().value_or(0);
    return typical > 0 ? std::optional(range().amax() / typical) : std::nullopt;
}

void OctaveCounts::add(int exponent, std::uint64_t count)
{
    if (count == 0)
        return;
    if (exponent > top) {
        const int rise = std::min(exponent - top, octaves);
        std::shift_right(counts.begin(), counts.end(), rise);
        std::fill_n(counts.begin(), rise, 0);
        top = exponent;
    }
    if (top - exponent < octaves)
        counts[top - exponent] += count;
}

void OctaveCounts::merge(const OctaveCounts& other)
{
    // Only the first octave that holds anything can move the window.
    int below = 0;
    for (; below < octaves && other.top - below > top; ++below)
        add(other.top - below, other.counts[below]);
    for (const int drop = top - other.top; below < std::min(octaves, octaves - drop); ++below)
        counts[below + drop] += other.counts[below];
}

void ErrorStats::add(float original, float decoded)
{
    if (!isFinite(original))
        return;
    if (!isFinite(decoded)) {
        ++nonfiniteDecoded;
        return;
    }
    const double x = original;
    const double y = decoded;
    const double error = std::abs(y - x);
    ++count;
    flushed += x != 0 && y == 0 ? 1 : 0;
    signal += x * x;
    noise += error * error;
    product += x * y;
    decodedEnergy += y * y;
    maxAbsError = std::max(maxAbsError, error);
    if (error != 0)
        octaves.add(std::ilogb(error), 1);
}

void ErrorStats::merge(const ErrorStats& other)
{
    count += other.count;
    flushed += other.flushed;
    nonfiniteDecoded += other.nonfiniteDecoded;
    signal += other.signal;
    noise += other.noise;
    product += other.product;
    decodedEnergy += other.decodedEnergy;
    maxAbsError = std::max(maxAbsError, other.maxAbsError);
    octaves.merge(other.octaves);
    if (other.weightedNoise)
        weightedNoise = weightedNoise.value_or(0) + *other.weightedNoise;
}

std::optional<double> ErrorStats::mse() const
{
    if (count == 0)
        return std::nullopt;
    return noise / static_cast<double>(count);
}

std::optional<double> ErrorStats::sqnrDb() const
{
    return decibels(signal, noise);
}

std::optional<double> ErrorStats::cosine() const
{
    if (signal == 0 || decodedEnergy == 0)
        return std::nullopt;
    return std::clamp(product / std::sqrt(signal * decodedEnergy), -1.0, 1.0);
}

Histogram ErrorStats::histogram() const
{
    if (octaves.top == OctaveCounts::empty)
        return {{0, std::numeric_limits<float>::denorm_min()}, {count}};

    const std::uint64_t binned = std::reduce(octaves.counts.begin(), octaves.counts.end());
    Histogram histogram{{0}, {count - binned}};
    histogram.counts.insert(histogram.counts.end(), octaves.counts.rbegin(), octaves.counts.rend());
    for (int below = OctaveCounts::octaves - 1; below >= -1; --below)
        histogram.edges.push_back(std::ldexp(1.0, octaves.top - below));
    return histogram;
}

std::optional<double> decibels(double signal, double noise)
{
    if (signal == 0 || noise == 0)
        return std::nullopt;
    return 10 * std::log10(signal / noise);
}

} // namespace quantloupe
