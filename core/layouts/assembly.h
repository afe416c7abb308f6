#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"
#include "core/layouts/tensor.h"
#include "core/model/module_names.h"
#include "core/model/tensor_classifier.h"
#include "core/results/finding.h"

#include <set>
#include <unordered_map>

namespace quantloupe {

/// Finding::expected and Finding::found.
struct Discrepancy {
    std::string expected;
    std::string found;
};

/// A checkpoint's arrays on their way to being logical tensors. Each layout takes those that are its own.
class Assembly {
public:
    /// The arrays are sorted by name, and the names are distinct.
    /// The arrays, config and metadata must outlive the assembly. `prefix` starts
    /// every name, as that of a pipeline's component does.
    Assembly(std::span<const StoredTensor> stored, const Config& config, const Metadata& metadata,
             bool isLoneShard, std::string_view prefix = {});

    /// One shard of several was opened, so a weight's scale may be in another.
    bool isLoneShard() const { return m_isLoneShard; }

    const Metadata& metadata() const { return m_metadata; }
    const Config& config() const { return m_config; }
    /// The config's `quantization_config`, or null.
    const Config& quantization() const;
    /// The convention that its `quant_method` names.
    Convention declared() const { return m_declared; }
    const ModelDescription& model() const { return m_model; }
    /// Without the prefix, as the file's own metadata has it.
    std::string_view localName(std::string_view name) const { return name.substr(m_prefixLength); }

    /// The arrays that no layout has taken yet.
    std::vector<const StoredTensor*> remaining() const;
    /// Null if the array is absent or taken.
    const StoredTensor* find(std::string_view name) const;
    void take(const StoredTensor& stored);

    /// Describes an array as the plain tensor that it would be, for a layout to amend.
    TensorInfo describe(const StoredTensor& stored) const;
    /// Gives a tensor its role. Call it again after changing the name or the number of dimensions.
    void classify(TensorInfo& info) const;

    void add(std::shared_ptr<const Tensor> tensor);
    /// Lists a weight that cannot be decoded, with an error finding, or a note if another shard may hold
    /// what it lacks. `cause` ends a sentence.
    void addUnreadable(TensorInfo info, FindingCode code, std::string cause, Discrepancy sides = {});
    void addFinding(Finding finding);
    bool hasScaledWeights() const { return m_hasScaledWeights; }
    /// Whether any tensor so far is stored by that convention.
    bool uses(Convention convention) const { return m_conventions.contains(convention); }

    std::vector<std::shared_ptr<const Tensor>> takeTensors() { return std::move(m_tensors); }
    std::vector<Finding> takeFindings() { return std::move(m_findings); }

private:
    /// The index of the first array whose name is not less than `name`.
    std::size_t lowerBound(std::string_view name) const;

    std::span<const StoredTensor> m_stored;
    std::vector<bool> m_taken;
    mutable std::size_t m_lastSearched = 0;
    const Config& m_config;
    const Metadata& m_metadata;
    bool m_isLoneShard;
    std::size_t m_prefixLength;
    Convention m_declared;
    ModelDescription m_model;
    mutable TensorClassifier m_classifier{m_model};
    std::vector<std::shared_ptr<const Tensor>> m_tensors;
    std::vector<Finding> m_findings;
    std::set<Convention> m_conventions;
    bool m_hasScaledWeights = false;
};

} // namespace quantloupe
