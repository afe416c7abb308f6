#pragma once

#include "core/layouts/assembly.h"

namespace quantloupe {

/// A convention for which arrays make one weight.
struct Layout {
    std::string_view method; ///< The `quant_method` of the configs that declare it.
    std::string_view description;
    void (*assemble)(Assembly& assembly);
    /// Names what the config declares of this layout that is not read, or gives "". May be null.
    std::string (*unreadVariant)(const Assembly& assembly) = nullptr;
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
void assembleComfyUi(Assembly& assembly);
void assembleModelOpt(Assembly& assembly);
void assembleCompressedTensors(Assembly& assembly);
void assembleFbgemm(Assembly& assembly);
void assembleGptOss(Assembly& assembly);
void assembleDeepSeek(Assembly& assembly);
void assembleFp8(Assembly& assembly);

std::string unreadModelOptVariant(const Assembly& assembly);
std::string unreadCompressedVariant(const Assembly& assembly);

/// Whether loaders hold the unquantized weight with its last two axes swapped, as for gpt-oss's experts.
bool isLoadedTransposed(const TensorInfo& tensor);

} // namespace quantloupe
