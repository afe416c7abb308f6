// Taking the best upgrades until one does not fit solves the relaxed problem, in which part of an upgrade may
// be taken, and that one's gain prices a unit of cost. The optimum differs from this base in few items. So
// the search goes through the items, those nearest that price first, and keeps every change to the base that
// no other beats in both cost and loss, and that the remaining items could still make a winner.

#include "core/planning/knapsack.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <tuple>

namespace quantloupe {
namespace {

using KnapsackOption = Knapsack::Option;

constexpr double noWayDown = std::numeric_limits<double>::infinity();

double gainBetween(const KnapsackOption& a, const KnapsackOption& b)
{
    return (a.loss - b.loss) / static_cast<double>(b.cost - a.cost);
}

void dropDominated(std::vector<KnapsackOption>& options)
{
    std::ranges::sort(options, {}, [](const KnapsackOption& o) { return std::tie(o.cost, o.loss, o.id); });
    std::size_t kept = 1;
    for (const KnapsackOption& option : std::span(options).subspan(1)) {
        if (option.loss < options[kept - 1].loss)
            options[kept++] = option;
    }
    options.resize(kept);
}

/// An item that may differ from the base.
struct OpenItem {
    std::uint32_t item = 0;
    std::vector<KnapsackOption> changes; ///< Relative to the base. An id is a place among the item's options.
    double bestGain = 0;                 ///< Of its changes that cost more, for each unit.
    double leastHarm = noWayDown;        ///< Of those that cost less.
};

class KnapsackSearch {
public:
    /// `known` is the change in loss of a solution that fits the `slack` that the base leaves.
    KnapsackSearch(std::vector<OpenItem> open, std::int64_t slack, double known)
        : m_open(std::move(open)), m_slack(slack), m_bestLoss(known)
    {
        // From here on, an item's bounds are those of all the items from it to the last.
        std::int64_t unit = 0;
        m_open.emplace_back();
        for (std::size_t index = m_open.size() - 1; index-- > 0;) {
            OpenItem& item = m_open[index];
            item.bestGain = std::max(item.bestGain, m_open[index + 1].bestGain);
            item.leastHarm = std::min(item.leastHarm, m_open[index + 1].leastHarm);
            for (const KnapsackOption& change : item.changes)
                unit = std::gcd(unit, change.cost);
        }
        m_slack -= unit > 0 ? m_slack % unit : 0;
    }

    /// Returns the gap.
    double run(std::size_t effort)
    {
        std::size_t next = 0;
        for (std::size_t spent = 0; next + 1 < m_open.size() && !m_states.empty(); ++next) {
            spent += m_states.size() * (m_open[next].changes.size() + 1);
            if (spent > effort)
                break;
            extend(m_open[next], m_open[next + 1]);
        }
        double bound = m_bestLoss;
        for (const State& state : m_states)
            bound = std::min(bound, boundOf(state, m_open[next]));
        return m_bestLoss - bound;
    }

    /// Turns the base into the best solution. False if the known one is that.
    bool improve(std::vector<std::uint32_t>& places) const
    {
        for (std::uint32_t link = m_best.value_or(0); link != 0; link = m_links[link].previous)
            places[m_links[link].item] = m_links[link].place;
        return m_best.has_value();
    }

private:
    static constexpr std::uint32_t unchanged = std::numeric_limits<std::uint32_t>::max();

    struct Link {
        std::uint32_t previous = 0;
        std::uint32_t item = 0;
        std::uint32_t place = 0;
    };

    struct State {
        std::int64_t cost = 0;
        double loss = 0;
        std::uint32_t link = 0;
        std::uint32_t place = unchanged; ///< Of the item in hand, until it has a link.
    };

    /// The least loss that the items from `rest` on could lead to.
    double boundOf(const State& state, const OpenItem& rest) const
    {
        const auto room = static_cast<double>(m_slack - state.cost);
        return state.loss - (room * (room >= 0 ? rest.bestGain : rest.leastHarm));
    }

    void extend(const OpenItem& item, const OpenItem& rest)
    {
        m_grown = m_states;
        for (const KnapsackOption& change : item.changes) {
            const auto sorted = std::ssize(m_grown);
            for (const State& state : m_states) {
                const State changed{state.cost + change.cost, state.loss + change.loss, state.link,
                                    change.id};
                if (boundOf(changed, rest) < m_bestLoss)
                    m_grown.push_back(changed);
            }
            std::ranges::inplace_merge(m_grown, m_grown.begin() + sorted, {},
                                       [](const State& state) { return std::pair(state.cost, state.loss); });
        }

        m_states.clear();
        double least = std::numeric_limits<double>::infinity();
        for (State state : m_grown) {
            if (state.loss >= least || boundOf(state, rest) >= m_bestLoss)
                continue;
            least = state.loss;
            if (state.place != unchanged) {
                m_links.push_back({state.link, item.item, state.place});
                state = {state.cost, state.loss, static_cast<std::uint32_t>(m_links.size() - 1)};
            }
            if (state.cost <= m_slack && state.loss < m_bestLoss) {
                m_bestLoss = state.loss;
                m_best = state.link;
            }
            m_states.push_back(state);
        }
    }

    std::vector<OpenItem> m_open;
    std::int64_t m_slack;
    double m_bestLoss;
    std::optional<std::uint32_t> m_best;
    std::vector<State> m_states{State{}}; ///< Costs rise and losses fall.
    std::vector<State> m_grown;
    std::vector<Link> m_links{Link{}};
};

/// Leaves out each option that alone, at `price`, wastes the `margin` by which the known solution could be
/// beaten.
std::vector<OpenItem> findOpenItems(const std::vector<std::vector<KnapsackOption>>& items,
                                    const std::vector<std::uint32_t>& base, double price, double margin)
{
    std::vector<OpenItem> open;
    for (std::uint32_t index = 0; index < items.size(); ++index) {
        const KnapsackOption& held = items[index][base[index]];
        OpenItem item{index};
        for (std::uint32_t place = 0; place < items[index].size(); ++place) {
            const KnapsackOption& option = items[index][place];
            const KnapsackOption change{option.cost - held.cost, option.loss - held.loss, place};
            if (place == base[index] || change.loss + (price * static_cast<double>(change.cost)) >= margin)
                continue;
            item.changes.push_back(change);
            if (change.cost > 0)
                item.bestGain = std::max(item.bestGain, gainBetween(held, option));
            else
                item.leastHarm = std::min(item.leastHarm, gainBetween(held, option));
        }
        if (!item.changes.empty())
            open.push_back(std::move(item));
    }
    std::ranges::stable_sort(open, {}, [price](const OpenItem& item) {
        return std::min(price - item.bestGain, item.leastHarm - price);
    });
    return open;
}

} // namespace

Knapsack::Knapsack(std::vector<std::vector<Option>> items) : m_items(std::move(items))
{
    for (std::uint32_t item = 0; item < m_items.size(); ++item) {
        dropDominated(m_items[item]);
        addUpgrades(item);
    }
    std::ranges::stable_sort(m_upgrades, std::greater(), &Upgrade::gain);
}

void Knapsack::addUpgrades(std::uint32_t item)
{
    const std::vector<Option>& options = m_items[item];
    const std::size_t first = m_upgrades.size();
    for (std::uint32_t place = 1; place < options.size(); ++place) {
        double gain = gainBetween(options[place - 1], options[place]);
        while (m_upgrades.size() > first && m_upgrades.back().gain < gain) {
            m_upgrades.pop_back();
            gain =
                gainBetween(options[m_upgrades.size() > first ? m_upgrades.back().place : 0], options[place]);
        }
        m_upgrades.push_back({item, place, gain});
    }
}

Knapsack::Solution Knapsack::solutionAt(const std::vector<std::uint32_t>& places) const
{
    Solution solution;
    for (std::size_t item = 0; item < m_items.size(); ++item) {
        const Option& option = m_items[item][places[item]];
        solution.picks.push_back(option.id);
        solution.cost += option.cost;
        solution.loss += option.loss;
    }
    return solution;
}

Knapsack::Solution Knapsack::cheapest() const
{
    return solutionAt(std::vector<std::uint32_t>(m_items.size()));
}

Knapsack::Solution Knapsack::solve(std::int64_t capacity, std::size_t effort) const
{
    std::vector<std::uint32_t> greedy(m_items.size());
    std::int64_t room = capacity - cheapest().cost;
    double lossChange = 0;
    const auto take = [&](const Upgrade& upgrade) {
        const Option& held = m_items[upgrade.item][greedy[upgrade.item]];
        const Option& option = optionOf(upgrade);
        if (option.cost - held.cost > room)
            return false;
        room -= option.cost - held.cost;
        lossChange += option.loss - held.loss;
        greedy[upgrade.item] = upgrade.place;
        return true;
    };

    auto upgrade = m_upgrades.begin();
    while (upgrade != m_upgrades.end() && take(*upgrade))
        ++upgrade;
    if (upgrade == m_upgrades.end())
        return solutionAt(greedy);

    std::vector<std::uint32_t> base = greedy;
    const std::int64_t slack = room;
    const double price = upgrade->gain;
    lossChange = 0;
    std::for_each(upgrade, m_upgrades.end(), take);

    const double margin = lossChange + (price * static_cast<double>(slack));
    KnapsackSearch search(findOpenItems(m_items, base, price, margin), slack, lossChange);
    const double gap = search.run(effort);
    Solution solution = solutionAt(search.improve(base) ? base : greedy);
    solution.gap = gap;
    return solution;
}

} // namespace quantloupe
