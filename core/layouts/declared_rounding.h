#pragma once

// How a config says that activations and the KV cache are rounded. Where runtimes differ, this follows vLLM.

#include "core/base/json.h"
#include "core/layouts/module_patterns.h"

#include <map>

namespace quantloupe {

struct DeclaredRounding {
    /// For parseScheme(), with a token to a row. Empty if nothing is rounded, or if no scheme says how.
    std::string scheme;
    /// The scale of the whole tensor is stored in the files. For NVFP4, that is the global scale.
    bool isStatic = false;
    /// Larger magnitudes are clipped before a dynamic scale is found.
    std::optional<float> bound;
    /// What is declared if no scheme says it, such as "LLM.int8()".
    std::string unsimulated;

    friend bool operator==(const DeclaredRounding&, const DeclaredRounding&) = default;
};

/// Like ModulePatterns, it is for use soon after it is made.
class DeclaredRoundings {
public:
    /// `config` is the model's whole config.
    explicit DeclaredRoundings(const Config& config);

    /// For a linear layer, or a stack of experts, that is quantized.
    DeclaredRounding ofInput(std::string_view weightName, const Encoding& encoding);
    const DeclaredRounding& ofCache() const { return m_cache; }
    /// What else is rounded, such as "the outputs of linear layers". Empty if nothing is.
    const std::string& others() const { return m_others; }

private:
    void readFp8(const Config& settings);
    void readCompressed(const Config& settings);
    void readModelOpt(const Config& settings);
    void readQuark(const Config& settings);
    /// Null if no target names the weight.
    const DeclaredRounding* findTarget(std::string_view weightName);

    Convention m_convention;
    DeclaredRounding m_usual; ///< For the layers that no target names.
    std::map<std::string, DeclaredRounding> m_ofTarget;
    std::optional<ModulePatterns> m_targets;
    DeclaredRounding m_cache;
    std::string m_others;
};

/// What a runtime does to the model's activations that changes its arithmetic, such as "online rotations".
/// Without that, the weights compute another function. Empty if the config declares nothing of the kind.
std::string declaredOnlineTransform(const Config& config);

} // namespace quantloupe
