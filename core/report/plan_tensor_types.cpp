#include "core/report/plan_tensor_types.h"

#include "core/base/text.h"
#include "core/formats/scheme.h"
#include "core/writing/gguf_contents.h"

#include <fmt/core.h>

#include <unordered_map>

namespace quantloupe {
namespace {

/// llama-quantize ends a pattern at white space or `=`, and puts it in lower case. So all but the plainest
/// characters are matched by a dot.
std::string patternOfGgufName(std::string_view name)
{
    std::string pattern = "^";
    for (const char letter : name) {
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_')
            pattern += letter;
        else
            pattern += letter == '.' ? "\\." : ".";
    }
    return pattern + '$';
}

} // namespace

std::string tensorTypesOfPlan(const Plan& plan, const Checkpoint& checkpoint)
{
    std::unordered_map<std::string_view, std::string_view> schemeOf;
    for (const PlannedTensor& tensor : plan.tensors) {
        if (tensor.scheme != keepScheme)
            schemeOf[tensor.name] = tensor.scheme;
    }
    std::string text;
    for (const GgufEntry& entry : GgufContents::of(checkpoint).entries) {
        const StoredTensor& array = entry.array;
        if (array.shape.size() < 2)
            continue;
        const auto planned =
            entry.input != nullptr ? schemeOf.find(entry.input->info().name) : schemeOf.end();
        const std::string_view kept = array.blocks != nullptr ? array.blocks->name : dtypeName(array.dtype);
        text += fmt::format(
            "{}={}\n", patternOfGgufName(array.name),
            lowercase(planned != schemeOf.end() ? ggufTypeOf(parseScheme(planned->second)) : kept));
    }
    return text;
}

} // namespace quantloupe
