#pragma once

#include "core/importance/importance.h"

namespace quantloupe {

/// A base for the importance of tensors that are made of a checkpoint's own. The original must outlive it.
class AdaptedImportance : public Importance {
public:
    explicit AdaptedImportance(const Importance& original) : m_original(original) {}

    bool covers(const TensorInfo& tensor) const override { return m_original.covers(tensor); }
    bool weighsOutputs(const TensorInfo& tensor) const override { return m_original.weighsOutputs(tensor); }
    const fs::path& path() const override { return m_original.path(); }
    const ByteSource& file() const override { return m_original.file(); }
    const std::string& sha256() const override { return m_original.sha256(); }
    std::vector<Finding> findingsFor(const TensorFilter& filter) const override
    {
        return m_original.findingsFor(filter);
    }

protected:
    const Importance& original() const { return m_original; }

private:
    const Importance& m_original;
};

} // namespace quantloupe
