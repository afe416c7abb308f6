#pragma once

#include "core/analysis/plan.h"
#include "core/report/text_sink.h"

#include <filesystem>

namespace quantloupe {

class JsonStream;

inline constexpr std::string_view planSchema = "quantloupe.plan/1";
void addPlanMembers(JsonStream& json, const Plan& plan);
void writePlanJson(const Plan& plan, const TextSink& sink);
/// People edit plans, so only `tensors`, with `name` and `scheme`, is required. Throws Error.
Plan readPlan(const std::filesystem::path& path);

/// The same choices as a recipe for llm-compressor's GPTQ. Throws a usage Error for what that cannot say.
void writeLlmCompressorRecipe(const Plan& plan, const TextSink& sink);

} // namespace quantloupe
