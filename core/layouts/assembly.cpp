#include "core/layouts/assembly.h"

#include "core/base/text.h"
#include "core/layouts/plain.h"
#include "core/layouts/settings.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {

Assembly::Assembly(std::span<const StoredTensor> stored, const Config& config, const Metadata& metadata,
                   bool isLoneShard)
    : m_stored(stored), m_taken(m_stored.size()), m_config(config), m_metadata(metadata),
      m_isLoneShard(isLoneShard), m_modelType(lowercase(configString(config, "model_type")))
{
}

std::size_t Assembly::lowerBound(std::string_view name) const
{
    // Layouts ask for the parts of one weight after another, so the answer is nearly always close to the
    // last.
    constexpr std::size_t nearby = 8;
    std::size_t begin = m_lastSearched - std::min(m_lastSearched, nearby);
    std::size_t end = std::min(m_lastSearched + nearby, m_stored.size());
    if (begin > 0 && name <= m_stored[begin - 1].name)
        begin = 0;
    else if (end < m_stored.size() && name > m_stored[end].name)
        end = m_stored.size();
    const std::span<const StoredTensor> range = m_stored.subspan(begin, end - begin);
    m_lastSearched = begin + (std::ranges::lower_bound(range, name, {}, &StoredTensor::name) - range.begin());
    return m_lastSearched;
}

const Config& Assembly::quantization() const
{
    return quantizationSettings(m_config);
}

std::string Assembly::method() const
{
    return quantizationMethod(m_config);
}

std::vector<const StoredTensor*> Assembly::remaining() const
{
    std::vector<const StoredTensor*> left;
    for (std::size_t index = 0; index < m_stored.size(); ++index) {
        if (!m_taken[index])
            left.push_back(&m_stored[index]);
    }
    return left;
}

const StoredTensor* Assembly::find(std::string_view name) const
{
    const std::size_t index = lowerBound(name);
    return index == m_stored.size() || m_taken[index] || m_stored[index].name != name ? nullptr
                                                                                      : &m_stored[index];
}

void Assembly::take(const StoredTensor& stored)
{
    m_taken.at(lowerBound(stored.name)) = true;
}

TensorInfo Assembly::describe(const StoredTensor& stored) const
{
    TensorInfo info{stored.name, stored.shape, std::string(dtypeName(stored.dtype)), "plain", stored.bytes()};
    info.inputsFirst = stored.inputsFirst || holdsInputsFirst(m_modelType, info);
    return info;
}

bool holdsInputsFirst(std::string_view modelType, const TensorInfo& tensor)
{
    const auto endsName = [&](std::string_view end) { return tensor.name.ends_with(end); };
    if (modelType == "gpt2") {
        constexpr std::array conv1d{"c_attn.weight", "q_attn.weight", "c_fc.weight", "c_proj.weight"};
        return tensor.shape.size() == 2 && std::ranges::any_of(conv1d, endsName);
    }
    const bool transposesExperts =
        modelType.starts_with("llama4") || modelType.starts_with("qwen3_vl_moe") || modelType == "gpt_oss";
    return transposesExperts && tensor.shape.size() == 3 &&
           (endsName("experts.gate_up_proj") || endsName("experts.down_proj"));
}

void Assembly::add(std::shared_ptr<const Tensor> tensor)
{
    m_hasScaledWeights = m_hasScaledWeights || tensor->planes() != nullptr;
    m_layouts.insert(tensor->info().layout);
    m_tensors.push_back(std::move(tensor));
}

bool Assembly::hasLayout(std::string_view start) const
{
    return std::ranges::any_of(m_layouts, [&](const std::string& name) { return name.starts_with(start); });
}

void Assembly::addUnreadable(TensorInfo info, std::string code, std::string cause, Discrepancy sides)
{
    const bool mayBeElsewhere = m_isLoneShard && isAmong(code, {"missing-scale", "missing-part"});
    addFinding({std::move(code), mayBeElsewhere ? Severity::Note : Severity::Error, info.name,
                fmt::format("{} cannot be decoded: {}.{}", info.name, cause,
                            mayBeElsewhere ? " Another shard may hold it." : ""),
                std::move(sides.expected), std::move(sides.found)});
    info.quantized = true;
    info.unreadable = std::move(cause);
    add(std::make_shared<UnreadableTensor>(std::move(info)));
}

void Assembly::addFinding(Finding finding)
{
    m_findings.push_back(std::move(finding));
}

std::string modulePrefix(std::string_view name)
{
    return std::string(name.substr(0, name.rfind('.') + 1));
}

std::string_view leafName(std::string_view name)
{
    return name.substr(name.rfind('.') + 1);
}

} // namespace quantloupe
