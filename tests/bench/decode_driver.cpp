// decode_driver CKPT: decodes every tensor to BF16 on the CPU as `dequantize` does, but writes nothing.

#include "core/compute/backends.h"
#include "core/opening/checkpoint.h"
#include "core/scheduling/conversion.h"

#include <fmt/core.h>

using namespace quantloupe;

int main(int argc, char** argv)
{
    if (argc != 2)
        return 2;
    const auto checkpoint = Checkpoint::open(argv[1]);
    std::vector<Conversion> conversions;
    for (const auto& tensor : checkpoint->tensors)
        conversions.push_back({tensor.get(), DType::BF16});

    const Execution execution{.backend = openBackend({.device = "cpu"})};
    Scheduler scheduler(execution, conversionCost(conversions));
    std::atomic<std::uint64_t> total = 0;
    convertTensors(conversions, scheduler, [&](std::size_t, std::uint64_t, std::span<const std::byte> bytes) {
        total += bytes.size();
    });
    fmt::print("{{\"bytes\": {}}}\n", total.load());
}
