#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/layouts/assembly.h"
#include "core/layouts/auto_round.h"
#include "core/layouts/readers.h"
#include "core/layouts/settings.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// The value that the first zero points share. Those of a symmetric weight are all alike, so a few tell.
std::optional<int> commonZeroPoint(const StoredTensor& zeros, int bits, std::int64_t outputs)
{
    const std::int64_t count = std::min<std::int64_t>(outputs, 256);
    std::vector<std::uint8_t> fields(count);
    bitRows(zeros, zeros.shape[0], zeros.shape[1] * 4, bits)({0, 0, 0, 1, count}, fields.data());
    return std::ranges::count(fields, fields.front()) == count ? std::optional<int>(fields.front())
                                                               : std::nullopt;
}

} // namespace

void checkGptqVersion(const ComponentView& view, std::vector<Finding>& findings)
{
    if (declaredPacking(view.config) != Convention::Gptq || configMember(view.settings, "sym") == false)
        return;
    const int version = declaredGptqVersion(view.settings);
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        if (info.encoding.convention != Convention::Gptq || tensor->planes() == nullptr)
            continue;
        const StoredTensor* zeros = view.component.find(modulePrefix(info.name) + "qzeros");
        const int bits = tensor->planes()->codeBits();
        const int middle = 1 << (bits - 1);
        const int expected = version == 1 ? middle - 1 : middle;
        const int ofOtherVersion = version == 1 ? middle : middle - 1;
        if (zeros == nullptr || commonZeroPoint(*zeros, bits, info.shape[0]) != ofOtherVersion)
            continue;
        findings.push_back(
            {FindingCode::GptqWrongVersion, Severity::Error, info.name,
             fmt::format("{} holds {}, as symmetric GPTQ v{} does, but the config declares v{}, which "
                         "stores {}; every weight will be read one step too {}.",
                         zeros->name, ofOtherVersion, 3 - version, version, expected,
                         version == 1 ? "low" : "high"),
             std::to_string(expected), std::to_string(ofOtherVersion)});
    }
}

} // namespace quantloupe
