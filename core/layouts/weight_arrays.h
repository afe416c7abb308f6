#pragma once

#include "core/layouts/assembly.h"
#include "core/layouts/packed.h"

#include <stdexcept>

namespace quantloupe {

/// Why one weight cannot be decoded, as the end of a sentence. The rest of its checkpoint still opens.
struct Misfit : std::runtime_error {
    Misfit(FindingCode findingCode, const std::string& cause, Discrepancy discrepancy = {})
        : runtime_error(cause), code(findingCode), sides(std::move(discrepancy))
    {
    }

    FindingCode code;
    Discrepancy sides;
};

/// The arrays of one packed weight, whose matrices have outputs as rows.
class WeightArrays {
public:
    /// The arrays' names start with `prefix`.
    WeightArrays(Assembly& assembly, std::string name, std::string prefix, Encoding encoding);

    /// Takes those that are there, and counts their bytes. The first is the codes.
    void take(std::initializer_list<std::string_view> arrays);

    /// Null unless it was taken.
    const StoredTensor* find(std::string_view array) const;
    /// These throw Misfit for an array that is absent, empty or of another type.
    const StoredTensor& require(std::string_view array) const;
    const StoredTensor& require(std::string_view array, DType dtype) const;
    const StoredTensor& requireFloats(std::string_view array) const;

    /// Adds the weight as `describe` says, once it has amended the info; as unreadable if it throws Misfit.
    void add(const std::function<Packing(TensorInfo& info)>& describe);

private:
    Assembly& m_assembly;
    std::string m_prefix;
    TensorInfo m_info;
    std::vector<const StoredTensor*> m_taken;
    std::string m_codesName;
};

/// The prefixes, with their dots, of the remaining arrays that have one of these leaf names.
std::vector<std::string> modulesWith(const Assembly& assembly,
                                     std::initializer_list<std::string_view> leaves);

/// These throw Misfit. `reason` follows "but": "a weight of [4, 64] in groups of 32".
void requireShape(const StoredTensor& array, const Shape& shape, std::string_view reason);
Extent requireMatrix(const StoredTensor& array);

} // namespace quantloupe
