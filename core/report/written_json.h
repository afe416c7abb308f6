#pragma once

#include "core/report/json_stream.h"

namespace quantloupe {

struct DequantizeRequest;
struct DequantizeResult;
struct WriteOptions;
struct WriteResult;

/// What every command that writes a checkpoint says of its files. The findings are left to the caller.
void addWrittenMembers(JsonStream& json, const WriteOptions& options, const WriteResult& written);

void writeDequantizationJson(const DequantizeRequest& request, const DequantizeResult& result,
                             const TextSink& sink);

} // namespace quantloupe
