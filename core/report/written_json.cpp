#include "core/report/written_json.h"

#include "core/writing/dequantize.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

void addWrittenMembers(JsonStream& json, const WriteOptions& options, const WriteResult& written)
{
    json.member("output", options.output.string());
    json.member("dry_run", options.dryRun);
    if (!options.part.isWhole()) {
        json.member("part", Json{{"index", options.part.index}, {"count", options.part.count}});
        json.member("complete", written.isComplete);
    }
    json.member("bytes", written.bytes);
    json.member("free_bytes", written.freeBytes);
    json.member("resumed_shards", written.resumedShards);
    if (written.resumedTensors > 0)
        json.member("resumed_tensors", written.resumedTensors);
    json.member("resumed_bytes", written.resumedBytes);
    json.rows("files", written.files,
              [](const WrittenFile& file) { return Json{{"name", file.name}, {"bytes", file.bytes}}; });
    json.rows("left_out", written.leftOut, [](const LeftOutFile& file) {
        return Json{{"name", file.name}, {"reason", leftOutReasonName(file.reason)}};
    });
    json.rows("set_aside", written.setAside, [](const fs::path& file) { return Json(file.string()); });
}

void writeDequantizationJson(const DequantizeRequest& request, const DequantizeResult& result,
                             const TextSink& sink)
{
    JsonStream json(sink, "quantloupe.dequantization/1");
    json.member("tensor_count", result.tensors);
    json.member("dequantized_count", result.dequantized);
    addWrittenMembers(json, request.writing, result.written);
    json.findings(result.written.findings);
    json.finish();
}

} // namespace quantloupe
