#include "core/planning/knapsack.h"

#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>

namespace quantloupe::test {
namespace {

using KnapsackItems = std::vector<std::vector<Knapsack::Option>>;

/// The kinds are: unrelated losses, many ties, every gain nearly the same, and losses of any magnitude.
KnapsackItems randomItems(std::mt19937& random, std::size_t count, unsigned kind)
{
    KnapsackItems items(count);
    for (auto& options : items) {
        const double magnitude = std::pow(10.0, static_cast<double>(random() % 9));
        for (std::uint32_t id = random() % 5; id < 5; ++id) {
            const auto cost = static_cast<std::int64_t>(kind == 1 ? 6 * (random() % 4) : random() % 60);
            const double noise = std::uniform_real_distribution()(random);
            const std::array losses{noise, std::floor(4 * noise),
                                    static_cast<double>(60 - cost) + (noise / 100),
                                    magnitude * noise * std::exp2(static_cast<double>(-cost) / 4)};
            options.push_back({cost, losses.at(kind), id});
        }
    }
    return items;
}

/// For each capacity, by trying every cost: slow, and too plain to be wrong.
std::vector<double> leastLosses(const KnapsackItems& items)
{
    std::vector<double> least((60 * items.size()) + 1);
    for (const auto& options : items) {
        std::vector<double> next(least.size(), INFINITY);
        for (const Knapsack::Option& option : options) {
            for (std::size_t cost = option.cost; cost < least.size(); ++cost)
                next[cost] = std::min(next[cost], least[cost - option.cost] + option.loss);
        }
        least = std::move(next);
    }
    return least;
}

Knapsack::Option sumOfPicks(const KnapsackItems& items, const Knapsack::Picks& picks)
{
    Knapsack::Option sum;
    for (std::size_t item = 0; item < items.size(); ++item) {
        const auto option = std::ranges::find(items[item], picks.at(item), &Knapsack::Option::id);
        sum.cost += option->cost;
        sum.loss += option->loss;
    }
    return sum;
}

} // namespace

class KnapsackTest : public QObject {
    Q_OBJECT

private slots:
    void equalsExhaustiveSearchAtEveryCapacity()
    {
        for (unsigned seed = 0; seed < 400; ++seed) {
            std::mt19937 random(seed);
            const KnapsackItems items = randomItems(random, seed % 40 < 4 ? 30 : 1 + (seed % 9), seed % 4);
            const std::vector<double> least = leastLosses(items);
            const Knapsack knapsack(items);
            for (std::int64_t capacity = knapsack.cheapest().cost; capacity < std::ssize(least); ++capacity) {
                const Knapsack::Solution solution = knapsack.solve(capacity);
                const Knapsack::Option sum = sumOfPicks(items, solution.picks);
                QVERIFY2(sum.cost <= capacity && sum.loss <= least[capacity] * (1 + 1e-9) &&
                             solution.gap == 0,
                         qPrintable(QString("seed %1, capacity %2").arg(seed).arg(capacity)));
                QCOMPARE(solution.cost, sum.cost);
            }
        }
    }

    void aSearchCutShortStatesATrueGap()
    {
        int cutShort = 0;
        for (unsigned seed = 0; seed < 200; ++seed) {
            std::mt19937 random(seed);
            const KnapsackItems items = randomItems(random, 30, seed % 4);
            const Knapsack knapsack(items);
            const std::int64_t capacity = knapsack.cheapest().cost + 101;
            const Knapsack::Solution solution = knapsack.solve(capacity, seed % 20);
            const double least = leastLosses(items).at(capacity);
            QVERIFY(solution.cost <= capacity);
            QVERIFY(solution.loss - solution.gap <= least * (1 + 1e-9));
            cutShort += solution.loss > least * (1 + 1e-9) ? 1 : 0;
        }
        QVERIFY(cutShort > 10);
    }
};

QUANTLOUPE_SUITE(KnapsackTest)

} // namespace quantloupe::test

#include "knapsack_test.moc"
