#include "core/report/batch_json.h"

#include "core/base/text.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace quantloupe {

BatchJson::BatchJson(TextSink sink, std::string_view command)
    : m_sink(std::move(sink)), m_stream(m_sink, "quantloupe.batch/1")
{
    m_stream.member("command", command);
    m_sink(",\n  \"checkpoints\": [");
}

void BatchJson::add(std::string_view name, int status, std::string_view error, std::string_view document)
{
    m_sink(std::exchange(m_isFirst, false) ? "\n" : ",\n");
    m_sink(fmt::format(R"(    {{"name":{},"status":{},"error":{},"document":)", asciiLine(name), status,
                       asciiLine(error.empty() ? Json() : Json(error))));
    m_sink(document.empty() ? "null" : trimmed(document));
    m_sink("}");
}

void BatchJson::finish()
{
    m_sink("\n  ]");
    m_stream.finish();
}

} // namespace quantloupe
