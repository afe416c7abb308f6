#pragma once

#include "core/report/json_stream.h"

namespace quantloupe {

/// `quantloupe.batch/1` of docs/commands.md, written as each checkpoint ends.
class BatchJson {
public:
    BatchJson(TextSink sink, std::string_view command);

    /// Either `error` or `document`, which is JSON text, is empty.
    void add(std::string_view name, int status, std::string_view error, std::string_view document);
    void finish();

private:
    TextSink m_sink;
    JsonStream m_stream;
    bool m_isFirst = true;
};

} // namespace quantloupe
