#include "core/report/json_stream.h"

#include "core/base/version.h"

#include <nlohmann/json.hpp>

namespace quantloupe {

JsonStream::JsonStream(TextSink sink, std::string_view schema) : m_sink(std::move(sink))
{
    write("{\n  \"schema\": ", schema);
    member("version", version());
}

void JsonStream::member(std::string_view key, const Json& value)
{
    startMember(key);
    write("", value);
}

void JsonStream::findings(std::span<const Finding> findings)
{
    rows("findings", findings, [](const Finding& finding) {
        return Json{{"code", finding.code},
                    {"severity", severityName(finding.severity)},
                    {"tensor", finding.tensor ? Json(*finding.tensor) : Json()},
                    {"message", finding.message}};
    });
}

void JsonStream::finish()
{
    m_sink("\n}\n");
}

void JsonStream::startMember(std::string_view key)
{
    write(",\n  ", key);
    m_sink(": ");
}

void JsonStream::write(std::string_view before, const Json& value)
{
    m_sink(before);
    m_sink(value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

Json numberOrNull(std::optional<double> number)
{
    return number ? Json(*number) : Json();
}

} // namespace quantloupe
