// GPTQ's list of the modules that are quantized, against what the files hold.

#include "core/checks/rules.h"
#include "core/checks/structure/component_view.h"
#include "core/layouts/module_patterns.h"
#include "core/model/module_names.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {

void checkQuantizedList(const ComponentView& view, std::vector<Finding>& findings)
{
    constexpr std::string_view key = "modules_in_block_to_quantize";
    std::vector<std::string> entries;
    // The list may be flat, or hold a list for each step. Iterating over a string gives that string.
    for (const Config& step : configMember(view.settings, key)) {
        for (const Config& entry : step) {
            if (entry.is_string())
                entries.push_back(entry);
        }
    }
    if (entries.empty())
        return;
    ModulePatterns listed(view.declared, std::move(entries));
    for (const Tensor* tensor : view.tensors) {
        const TensorInfo& info = tensor->info();
        // vLLM builds all experts of a layer alike, so a list may name only the first.
        if (!info.quantized || !info.role.layer || info.role.expert > 0U ||
            listed.match(moduleOfWeight(view.localName(*tensor))).match != ModulePatterns::Match::None ||
            !listed.isUnderstood())
            continue;
        findings.push_back({FindingCode::UnlistedModule, Severity::Warning, info.name,
                            fmt::format("{} is quantized ({}), but the config's {} omits it, so loaders will "
                                        "look for an unquantized weight.",
                                        info.name, info.layout, key),
                            "unquantized or listed", info.layout});
    }
}

} // namespace quantloupe
