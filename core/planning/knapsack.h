#pragma once

// The multiple-choice knapsack: one option for each item, with the least loss whose cost fits.

#include <cstdint>
#include <span>
#include <vector>

namespace quantloupe {

class Knapsack {
public:
    struct Option {
        std::int64_t cost = 0;
        double loss = 0;      ///< Finite.
        std::uint32_t id = 0; ///< The caller's name for it.
    };

    /// Each item's option, by id.
    using Picks = std::vector<std::uint32_t>;

    struct Solution {
        Picks picks;
        std::int64_t cost = 0;
        double loss = 0;
        /// No solution is better by more than this. 0 unless the search ran out of effort.
        double gap = 0;
    };

    /// From one corner of an item's convex hull to the next.
    struct Upgrade {
        std::uint32_t item = 0;
        std::uint32_t place = 0; ///< Of the dearer option, among the item's.
        double gain = 0;         ///< The loss that it saves for each unit of cost.
    };

    /// Every item has an option.
    explicit Knapsack(std::vector<std::vector<Option>> items);

    Solution cheapest() const;
    /// `capacity` is at least the cost of cheapest(). `effort` limits the partial solutions that are tried.
    Solution solve(std::int64_t capacity, std::size_t effort = 2'000'000) const;

    /// The best first. From cheapest(), each leads to the best solution of its cost.
    std::span<const Upgrade> upgrades() const { return m_upgrades; }
    const Option& optionOf(const Upgrade& upgrade) const { return m_items[upgrade.item][upgrade.place]; }

private:
    void addUpgrades(std::uint32_t item);
    Solution solutionAt(const std::vector<std::uint32_t>& places) const;

    std::vector<std::vector<Option>> m_items; ///< Costs rise and losses fall.
    std::vector<Upgrade> m_upgrades;
};

} // namespace quantloupe
