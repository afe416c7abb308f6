#pragma once

// Copies the engine's results into the structs of the installed headers, so that the engine's own types are
// free to change. `gates` decides each result's `passed`.

#include "core/jobs/gate_options.h"
#include "core/report/report.h"
#include "core/results/evaluation.h"
#include "core/writing/dequantize.h"

#include <quantloupe/model.h>

namespace quantloupe {

ModelAnalysis publicAnalysis(const Analysis& analysis, const GateOptions& gates);
ModelComparison publicComparison(const Analysis& comparison, const GateOptions& gates);
ModelEvaluation publicEvaluation(const Evaluation& evaluation, const GateOptions& gates);
ModelCheck publicCheck(const CheckResult& result, const GateOptions& gates);
ModelPlan publicPlan(const Plan& plan, const GateOptions& gates);
WrittenModel publicWritten(const WriteResult& written);
ModelDequantization publicDequantization(const DequantizeResult& result, const GateOptions& gates);
ModelReport publicReport(const Report& report, const GateOptions& gates);

/// The way back, for quantizing by a plan.
Plan enginePlan(const ModelPlan& plan);

} // namespace quantloupe
