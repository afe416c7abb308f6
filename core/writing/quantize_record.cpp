#include "core/writing/quantize_record.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <charconv>

namespace quantloupe {
namespace {

/// Calls visit(number) in the order of the record. A negative `weightedNoise` stands for none.
template <typename Visit>
void visitLossNumbers(WeightLoss& loss, const Visit& visit)
{
    auto& [finite, nonfinite, min, max, sumSquares] = loss.values;
    auto& [count, flushed, nonfiniteDecoded, signal, noise, product, decodedEnergy, maxAbsError, octaves,
           weightedNoise] = loss.errors;
    double weighted = weightedNoise.value_or(-1);
    const auto visitEach = [&](auto&... numbers) { (visit(numbers), ...); };
    visitEach(finite, nonfinite, min, max, sumSquares, count, flushed, nonfiniteDecoded, signal, noise,
              product, decodedEnergy, maxAbsError, weighted, octaves.top);
    std::ranges::for_each(octaves.counts, visit);
    weightedNoise = weighted < 0 ? std::nullopt : std::optional(weighted);
}

} // namespace

std::string lossRecord(std::span<const WeightLoss> losses)
{
    std::string record;
    for (WeightLoss loss : losses)
        visitLossNumbers(loss, [&](auto number) { record += fmt::format("{} ", number); });
    return record;
}

std::vector<WeightLoss> parseLossRecord(std::string_view record)
{
    std::vector<WeightLoss> losses;
    while (!record.empty()) {
        visitLossNumbers(losses.emplace_back(), [&](auto& number) {
            const std::size_t length = record.find(' ');
            if (length == std::string_view::npos ||
                std::from_chars(&record.front(), &record[length], number).ec != std::errc())
                throw inputError("The record of a finished shard is damaged at \"{}\".", excerpt(record));
            record.remove_prefix(length + 1);
        });
    }
    return losses;
}

} // namespace quantloupe
