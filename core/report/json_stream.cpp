#include "core/report/json_stream.h"

#include "core/checks/rule.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

Json findingJson(const Finding& finding)
{
    Json json{{"code", finding.code},
              {"severity", severityName(finding.severity)},
              {"tensor", finding.tensor ? Json(*finding.tensor) : Json()},
              {"message", finding.message}};
    if (!finding.expected.empty())
        json["expected"] = finding.expected;
    if (!finding.found.empty())
        json["found"] = finding.found;
    if (const Rule* rule = findRule(finding.code))
        json["remedy"] = rule->remedy;
    if (const std::optional<Rect>& place = finding.place) {
        json["place"] = {{"matrix", place->matrix},
                         {"row", place->row},
                         {"column", place->col},
                         {"rows", place->rows},
                         {"columns", place->cols}};
    }
    return json;
}

} // namespace

JsonStream::JsonStream(TextSink sink, std::string_view schema, std::string_view programVersion)
    : m_sink(std::move(sink))
{
    write("{\n  \"schema\": ", schema);
    member("version", programVersion);
}

void JsonStream::member(std::string_view key, const Json& value)
{
    startMember(key);
    write("", value);
}

void JsonStream::findings(std::span<const Finding> findings)
{
    rows("findings", findings, findingJson);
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
