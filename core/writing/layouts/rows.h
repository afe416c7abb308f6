#pragma once

// The rows of outputLayouts(), and what they share.

#include "core/writing/output_layout.h"

namespace quantloupe {

OutputLayout fp8OutputLayout();
OutputLayout compressedTensorsOutputLayout();
OutputLayout comfyUiOutputLayout();
OutputLayout ggufOutputLayout();

/// A compressed-tensors config group, without targets. How scales are chosen does not show in it.
Config describeConfigGroup(const Scheme& scheme);

/// The type of the codes, if they are FP8 with ordinary scales.
std::optional<DType> scaledFp8TypeOf(const Scheme& scheme);
DType scaleTypeOf(const Scheme& scheme);
bool isByTensor(const Scheme& scheme);
bool isByChannel(const Scheme& scheme);
bool isByGroup(const Scheme& scheme);
bool isByBlock(const Scheme& scheme);

/// Its name is the weight's with `suffix`.
OutputArray arrayBeside(const TensorInfo& weight, std::string_view suffix, DType dtype, Shape shape,
                        OutputArray::Content content);
Shape scaleGridOf(const TensorInfo& weight, const Scheme& scheme);

} // namespace quantloupe
