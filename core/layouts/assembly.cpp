#include "core/layouts/assembly.h"

#include "core/base/text.h"
#include "core/layouts/plain.h"
#include "core/layouts/settings.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {

Assembly::Assembly(std::span<const StoredTensor> stored, const Config& config, const Metadata& metadata,
                   bool isLoneShard, std::string_view prefix)
    : m_stored(stored), m_taken(m_stored.size()), m_config(config), m_metadata(metadata),
      m_isLoneShard(isLoneShard), m_prefixLength(prefix.size()), m_declared(declaredConvention(config)),
      m_model(ModelDescription::read(config, metadata))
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
    TensorInfo info{stored.name, stored.shape, std::string(dtypeName(stored.dtype)), {}, stored.bytes()};
    info.setEncoding({});
    classify(info);
    info.inputsFirst = stored.inputsFirst || info.role.isHeldInputsFirst;
    return info;
}

void Assembly::classify(TensorInfo& info) const
{
    info.role = m_classifier.roleOf(localName(info.name), info.shape);
}

void Assembly::add(std::shared_ptr<const Tensor> tensor)
{
    m_hasScaledWeights = m_hasScaledWeights || tensor->planes() != nullptr;
    m_conventions.insert(tensor->info().encoding.convention);
    m_tensors.push_back(std::move(tensor));
}

void Assembly::addUnreadable(TensorInfo info, FindingCode code, std::string cause, Discrepancy sides)
{
    const bool mayBeElsewhere =
        m_isLoneShard && isAnyOf(code, {FindingCode::MissingScale, FindingCode::MissingPart});
    addFinding({code, mayBeElsewhere ? Severity::Note : Severity::Error, info.name,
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

} // namespace quantloupe
