#pragma once

// Tensors that `quantize` would keep as they are, such as embeddings. The window measures them like the rest,
// so it must say that their loss would not occur.

#include <QString>

namespace quantloupe {

class Session;

/// Stands beside such a tensor's name in the tree.
inline constexpr const char* keptMark = "kept";

/// Why the current scheme would keep the tensor: "an embedding". Empty if it would not, or if the tensor has
/// not been measured.
QString keptReason(const Session& session, std::size_t tensor);
/// The same in two lines, for a tooltip.
QString keptText(const Session& session, std::size_t tensor);

} // namespace quantloupe
