#pragma once

#include "core/base/json.h"
#include "core/containers/container.h"
#include "core/layouts/tensor.h"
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
    /// The arrays, config and metadata must outlive the assembly.
    Assembly(std::span<const StoredTensor> stored, const Config& config, const Metadata& metadata,
             bool isLoneShard);

    /// One shard of several was opened, so a weight's scale may be in another.
    bool isLoneShard() const { return m_isLoneShard; }

    const Metadata& metadata() const { return m_metadata; }
    const Config& config() const { return m_config; }
    /// The config's `quantization_config`, or null.
    const Config& quantization() const;
    /// Its `quant_method` in lower case, or "".
    std::string method() const;

    /// The arrays that no layout has taken yet.
    std::vector<const StoredTensor*> remaining() const;
    /// Null if the array is absent or taken.
    const StoredTensor* find(std::string_view name) const;
    void take(const StoredTensor& stored);

    /// Describes an array as the plain tensor that it would be, for a layout to amend.
    TensorInfo describe(const StoredTensor& stored) const;

    void add(std::shared_ptr<const Tensor> tensor);
    /// Lists a weight that cannot be decoded, with an error finding, or a note if another shard may hold
    /// what it lacks. `cause` ends a sentence.
    void addUnreadable(TensorInfo info, std::string code, std::string cause, Discrepancy sides = {});
    void addFinding(Finding finding);
    bool hasScaledWeights() const { return m_hasScaledWeights; }
    /// Whether a tensor so far has a layout whose name starts so.
    bool hasLayout(std::string_view start) const;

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
    std::string m_modelType;
    std::vector<std::shared_ptr<const Tensor>> m_tensors;
    std::vector<Finding> m_findings;
    std::set<std::string> m_layouts;
    bool m_hasScaledWeights = false;
};

/// Whether transformers keeps this weight of this type of model with inputs as rows.
bool holdsInputsFirst(std::string_view modelType, const TensorInfo& tensor);

/// "model.up_proj." of "model.up_proj.weight", with the dot; "" of a name that has none.
std::string modulePrefix(std::string_view name);
/// The rest of the name.
std::string_view leafName(std::string_view name);

} // namespace quantloupe
