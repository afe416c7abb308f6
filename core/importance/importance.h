#pragma once

#include "core/base/byte_source.h"
#include "core/opening/checkpoint.h"

namespace quantloupe {

/// How much an error in each element of a matrix matters: outputs[row] * inputs[col], outputs being rows.
/// All are finite and not negative.
struct MatrixImportance {
    std::vector<float> inputs;
    std::vector<float> outputs;  ///< Empty for ones.
    std::vector<float> feedback; ///< The values of a FeedbackTable, or empty.
};

/// An importance file, matched with the tensors of one checkpoint. Safe to read from many threads.
class Importance {
public:
    /// Reads a llama.cpp imatrix, or safetensors with NAME.in_sq and NAME.out_sq. Throws Error.
    static std::shared_ptr<const Importance> open(const fs::path& path, const Checkpoint& checkpoint);
    /// The same, for bytes that have no path. Messages use the source's name.
    static std::shared_ptr<const Importance> open(std::shared_ptr<const ByteSource> file,
                                                  const Checkpoint& checkpoint);

    virtual ~Importance() = default;

    virtual bool covers(const TensorInfo& tensor) const = 0;
    /// Null for a tensor that it does not cover. Read on demand, as a large model's file is gigabytes.
    virtual std::shared_ptr<const MatrixImportance> of(const TensorInfo& tensor,
                                                       std::int64_t matrix) const = 0;
    /// Whether it has `outputs` for the tensor. Only then do the weighted errors of two layers compare.
    virtual bool weighsOutputs(const TensorInfo& tensor) const = 0;
    /// Empty for the result of a calibration that was not saved.
    virtual const fs::path& path() const = 0;
    virtual const ByteSource& file() const = 0;
    /// Of the file. The first call reads all of it.
    virtual const std::string& sha256() const = 0;
    /// What matching it showed about the accepted tensors.
    virtual std::vector<Finding> findingsFor(const TensorFilter& filter) const = 0;
};

} // namespace quantloupe
