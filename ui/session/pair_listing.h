#pragma once

#include "core/compare/pairing.h"
#include "core/results/verdict.h"

#include <unordered_map>

namespace quantloupe {

/// One matrix of one pair.
struct PairedMatrix {
    std::size_t pair = 0; ///< An index into Pairing::pairs.
    std::int64_t matrix = 0;
};

/// How the open checkpoint lines up with its original. Its tensors are known by their index in
/// Checkpoint::tensors: one that fuses several of the original's has several pairs, and the parts of one
/// that the original fuses share a pair.
class PairListing {
public:
    PairListing(std::shared_ptr<const Checkpoint> original, std::shared_ptr<const Checkpoint> copy);

    const Checkpoint& original() const { return *m_original; }
    const Pairing& pairing() const { return m_pairing; }
    const std::vector<std::size_t>& pairsOf(std::size_t tensor) const { return m_pairsOf[tensor]; }
    const std::vector<std::size_t>& tensorsOf(std::size_t pair) const { return m_tensorsOf[pair]; }
    /// By the original's name.
    std::optional<std::size_t> pairNamed(const std::string& name) const;

    /// The matrices of all of a tensor's pairs count as its parts, in order.
    std::int64_t partCount(std::size_t tensor) const;
    std::optional<PairedMatrix> part(std::size_t tensor, std::int64_t number) const;
    std::int64_t numberOf(std::size_t tensor, PairedMatrix part) const;

private:
    std::int64_t matricesOf(std::size_t pair) const;

    std::shared_ptr<const Checkpoint> m_original;
    std::shared_ptr<const Checkpoint> m_copy;
    Pairing m_pairing;
    std::vector<std::vector<std::size_t>> m_pairsOf;
    std::vector<std::vector<std::size_t>> m_tensorsOf;
    std::unordered_map<std::string_view, std::size_t> m_pairNamed;
};

/// Whether neither rounding nor a deliberate change explains a compared tensor's error.
bool hasFault(const TensorAnalysis& compared);
/// The tensors with a fault stand out.
SchemeVerdict judgeComparison(const Analysis& comparison);
/// Faults first, and then the lower SQNR.
bool losesMore(const TensorAnalysis& compared, const TensorAnalysis& other);

} // namespace quantloupe
