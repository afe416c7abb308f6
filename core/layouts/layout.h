#pragma once

#include "core/layouts/assembly.h"

namespace quantloupe {

/// A convention for which arrays make one weight.
struct Layout {
    std::string_view method; ///< The `quant_method` of the configs that declare it.
    std::string_view description;
    void (*assemble)(Assembly& assembly);
};

std::span<const Layout> layouts();

/// Lets each layout take its arrays; the rest are plain. Throws Error, with `source` in its message, for
/// quantized storage that no layout knows, whose codes must never pass for values.
void assembleTensors(Assembly& assembly, const std::string& source);

void assemblePytorchUnread(Assembly& assembly);
void assembleGguf(Assembly& assembly);
void assembleGptq(Assembly& assembly);
void assembleAwq(Assembly& assembly);
void assembleBitsandbytes(Assembly& assembly);
void assembleMlx(Assembly& assembly);
void assembleFp8(Assembly& assembly);

} // namespace quantloupe
