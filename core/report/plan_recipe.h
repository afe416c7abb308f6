#pragma once

#include "core/report/text_sink.h"
#include "core/results/plan.h"

namespace quantloupe {

/// A plan's choices as a recipe for llm-compressor's GPTQ. Throws a usage Error for what that cannot say.
void writeLlmCompressorRecipe(const Plan& plan, const TextSink& sink);

} // namespace quantloupe
