// libFuzzer's entry points. `--target=NAME` picks a container by its name, or one of `otherTargets`.

#include "core/base/text.h"
#include "core/containers/shard_index.h"
#include "core/formats/scheme.h"
#include "core/layouts/layout.h"
#include "core/tokens/json_tokenizer.h"
#include "tests/support/exercise.h"

#include <quantloupe/error.h>

#include <nlohmann/json.hpp>

#include <set>
#include <sstream>

using namespace quantloupe;

namespace {

std::function<void(std::string_view)> chosenTarget;

std::shared_ptr<const ByteSource> sourceOf(std::string_view input)
{
    return memoryView("input", std::as_bytes(std::span(input)));
}

void assembleAndDecode(ContainerContents contents, const Config& config)
{
    std::set<std::string> names;
    std::erase_if(contents.tensors,
                  [&](const StoredTensor& stored) { return !names.insert(stored.name).second; });
    std::ranges::sort(contents.tensors, {}, &StoredTensor::name);
    Assembly assembly(contents.tensors, config, contents.metadata, false);
    assembleTensors(assembly, "input");
    for (const auto& tensor : assembly.takeTensors())
        test::exerciseTensor(*tensor);
}

void fuzzContainer(const ContainerFormat& format, std::string_view input)
{
    const auto source = sourceOf(input);
    if (format.recognizes(input.substr(0, 1024), source))
        assembleAndDecode(format.read(source), Config::object());
}

/// Of any size, at no cost.
class RepeatingSource final : public ByteSource {
public:
    RepeatingSource(std::uint64_t size, std::string pattern)
        : ByteSource("input", size), m_pattern(std::move(pattern))
    {
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        for (std::byte& byte : out)
            byte = static_cast<std::byte>(m_pattern[offset++ % m_pattern.size()]);
    }

    std::string m_pattern;
};

/// Few changes to a real file survive its container's checks, so layouts get their arrays as text: a config,
/// then records of "name dtype size...|bytes to repeat", each ended by the byte 0x1E.
void fuzzLayouts(std::string_view input)
{
    const std::vector<std::string_view> records = split(input, '\x1E');
    const Config config = parseConfig(records[0], "config.json");
    ContainerContents contents;
    for (const std::string_view record : std::span(records).subspan(1)) {
        const std::size_t bar = record.find('|');
        std::istringstream words{std::string(record.substr(0, bar))};
        StoredTensor stored;
        std::string dtype;
        words >> stored.name >> dtype;
        for (std::int64_t size = 0; stored.shape.size() < maxRank && words >> size;)
            stored.shape.push_back(size);
        if (bar >= record.size() - 1 || !dtypeFromName(dtype) || !checkedElementCount(stored.shape))
            continue;
        stored.dtype = dtypeFromName(dtype).value();
        stored.source =
            std::make_shared<RepeatingSource>(stored.bytes(), std::string(record.substr(bar + 1)));
        // A real file has to hold the bytes, so its sizes have a bound that these would not.
        if (stored.bytes() <= std::uint64_t{1} << 24)
            contents.tensors.push_back(std::move(stored));
    }
    if (config.is_object())
        assembleAndDecode(std::move(contents), config);
}

/// The first byte picks the parser.
void fuzzText(std::string_view input)
{
    if (input.starts_with('c'))
        configText(parseConfig(input.substr(1), "config.json"));
    else if (input.starts_with('i'))
        readShardIndex(*sourceOf(input.substr(1)));
    else if (input.starts_with('s'))
        parseSchemes(input.substr(1));
}

/// A tokenizer.json, which then reads its own text.
void fuzzTokenizer(std::string_view input)
{
    const auto tokenizer = openJsonTokenizer(input, "tokenizer.json");
    tokenizer->decode(tokenizer->encode(input));
}

constexpr std::array otherTargets{std::pair{"layouts", &fuzzLayouts}, std::pair{"text", &fuzzText},
                                  std::pair{"tokenizer", &fuzzTokenizer}};

} // namespace

/// The vector kernels parse nothing, and take minutes to compile with sanitizers.
const HostCodec& quantloupe::fastestCodec()
{
    return scalarCodec();
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments)
{
    for (const std::string argument : std::span(*arguments, *count)) {
        for (const ContainerFormat& format : containerFormats()) {
            if (argument == "--target=" + lowercase(format.name))
                chosenTarget = [&format](std::string_view input) { fuzzContainer(format, input); };
        }
        for (const auto& [name, target] : otherTargets) {
            if (argument == std::string("--target=") + name)
                chosenTarget = target;
        }
    }
    if (!chosenTarget)
        throw std::invalid_argument("Give --target=NAME: a container, layouts, text or tokenizer.");
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size)
{
    try {
        chosenTarget({data, size});
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): a refusal is a right answer.
    }
    return 0;
}
// NOLINTEND(readability-identifier-naming)
