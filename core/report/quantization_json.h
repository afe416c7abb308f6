#pragma once

#include "core/report/text_sink.h"

namespace quantloupe {

struct QuantizeResult;
struct WriteOptions;

/// The document `quantloupe.quantization/1`.
void writeQuantizationJson(std::string_view layout, const WriteOptions& options, const QuantizeResult& result,
                           const TextSink& sink);

} // namespace quantloupe
