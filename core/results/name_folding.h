#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quantloupe {

struct NameToFold {
    std::string_view name;
    std::string kind; ///< Only names of the same kind are folded together.
};

struct FoldedName {
    std::string text;      ///< "layers.{3..60}.experts.{0..255}.weight"
    std::size_t first = 0; ///< The index of the first name that it stands for.
    std::size_t count = 0;
};

/// Folds names that differ only in numbers such as those of layers and experts. Each result stands for
/// exactly the combinations that it spells, so a missing expert shows. They come in the order of `first`.
std::vector<FoldedName> foldNames(std::span<const NameToFold> names);

} // namespace quantloupe
