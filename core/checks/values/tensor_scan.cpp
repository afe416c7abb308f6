#include "core/checks/values/tensor_scan.h"

#include <cmath>

namespace quantloupe {

void Spots::add(const Spot& spot)
{
    ++count;
    if (first.size() < kept)
        first.push_back(spot);
    if (matrices.empty() || matrices.back() != spot.place.matrix)
        matrices.push_back(spot.place.matrix);
}

void Spots::merge(const Spots& later)
{
    count += later.count;
    for (std::size_t index = 0; index < later.first.size() && first.size() < kept; ++index)
        first.push_back(later.first[index]);
    for (const std::int64_t matrix : later.matrices) {
        if (matrices.empty() || matrices.back() != matrix)
            matrices.push_back(matrix);
    }
}

void ScaleCensus::merge(const ScaleCensus& other)
{
    tiles += other.tiles;
    absurd += other.absurd;
    least = std::min(least, other.least);
    most = std::max(most, other.most);
    powersOfTwo += other.powersOfTwo;
    atTopCode += other.atTopCode;
}

float absurdScale(float topCode)
{
    // Its reciprocal is a thousand times smaller, and the tile reaches 256: T5's embeddings, the largest
    // weights in common use, do so only in outliers.
    return std::max(32.0F, 256 / std::max(topCode, 1.0F));
}

float topCodeOf(std::span<const float> codeValues)
{
    float top = 0;
    for (const float value : codeValues)
        top = std::isfinite(value) ? std::max(top, std::abs(value)) : top;
    return top;
}

void TensorScan::merge(const TensorScan& later)
{
    if (unread && later.unread)
        unread->elements += later.unread->elements;
    else if (later.unread)
        unread = later.unread;
    nonfiniteElements.merge(later.nonfiniteElements);
    infiniteElements += later.infiniteElements;
    nonfiniteTiles.merge(later.nonfiniteTiles);
    nonfiniteScales.merge(later.nonfiniteScales);
    zeroScales.merge(later.zeroScales);
    negativeScales.merge(later.negativeScales);
    absurdRuns.merge(later.absurdRuns);
    hasBlankCodes = hasBlankCodes || later.hasBlankCodes;
    scales.merge(later.scales);
    largest = std::max(largest, later.largest);
    leavesE4m3Grid = leavesE4m3Grid || later.leavesE4m3Grid;
    hasValue = hasValue || later.hasValue;
    if (openTile && later.openTile)
        openTile->peakRank = std::max(openTile->peakRank, later.openTile->peakRank);
    else if (later.openTile)
        openTile = later.openTile;
}

void TensorScan::endMatrix(std::int64_t matrix)
{
    if (!hasValue)
        zeroMatrices.push_back(matrix);
    hasValue = false;
}

} // namespace quantloupe
