#pragma once

#include "core/layouts/assembly.h"

namespace quantloupe {

/// Lets each layout take its arrays; the rest are plain. Throws Error, with `source` in its message, for
/// quantized storage that no layout knows, whose codes must never pass for values.
void assembleTensors(Assembly& assembly, const std::string& source);

// The rows of the table in layout.cpp. Each is defined in the file of its layout.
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

/// The empty array by which an older ComfyUI file declares its FP8 weights.
bool isOldComfyUiMarker(const StoredTensor& array);

std::string unreadModelOptVariant(const Assembly& assembly);
std::string unreadCompressedVariant(const Assembly& assembly);

} // namespace quantloupe
