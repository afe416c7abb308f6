#include "core/report/report_json.h"

#include "core/report/check_json.h"
#include "core/report/evaluation_json.h"
#include "core/report/json_reports.h"
#include "core/report/json_stream.h"
#include "core/report/make_report.h"
#include "core/report/plan_json.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

void writeReportJson(const Report& report, const TextSink& sink)
{
    const auto write = [&](std::string_view schema, const auto& addMembers, const auto& result) {
        JsonStream json(sink, schema, report.version);
        json.member("command", report.command);
        json.member("device", report.device);
        json.member("caveat", reportCaveat(report));
        if (!report.remark.empty())
            json.member("remark", report.remark);
        if (!report.part.isWhole())
            json.member("part", {{"index", report.part.index}, {"count", report.part.count}});
        addMembers(json, result);
        json.finish();
    };
    if (const auto* analysis = std::get_if<Analysis>(&report.result))
        write(analysisSchema, addAnalysisMembers, *analysis);
    else if (const auto* check = std::get_if<CheckResult>(&report.result))
        write(checkSchema, addCheckMembers, *check);
    else if (const auto* evaluation = std::get_if<Evaluation>(&report.result))
        write(evaluationSchema, addEvaluationMembers, *evaluation);
    else
        write(planSchema, addPlanMembers, std::get<Plan>(report.result));
}

} // namespace quantloupe
