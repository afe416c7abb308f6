#include "core/report/json_stream.h"

#include "core/results/finding_code.h"
#include "core/scheduling/parallel.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

Json findingJson(const Finding& finding)
{
    Json json{{"code", spellingOf(finding.code)},
              {"severity", severityName(finding.severity)},
              {"tensor", finding.tensor ? Json(*finding.tensor) : Json()},
              {"message", finding.message}};
    if (!finding.expected.empty())
        json["expected"] = finding.expected;
    if (!finding.found.empty())
        json["found"] = finding.found;
    if (const std::string_view remedy = kindOf(finding.code).remedy; !remedy.empty())
        json["remedy"] = remedy;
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

void JsonStream::writeRows(std::string_view key, std::size_t count,
                           const std::function<Json(std::size_t)>& rowAt)
{
    // A small tensor's numbers take as long to print as to measure, so threads share this too.
    constexpr std::size_t pieceRows = 32;
    std::vector<std::string> pieces(std::size_t{16} * defaultThreads());
    startMember(key);
    for (std::size_t first = 0; first < count; first += pieces.size() * pieceRows) {
        pieces.resize(std::min(pieces.size(), (count - first + pieceRows - 1) / pieceRows));
        inParallel(pieces.size(), 0, [&](std::size_t piece, int) {
            const std::size_t begin = first + (piece * pieceRows);
            std::string text;
            for (std::size_t row = begin; row < std::min(begin + pieceRows, count); ++row)
                text.append(row == 0 ? "[\n    " : ",\n    ").append(asciiLine(rowAt(row)));
            pieces[piece] = std::move(text);
        });
        for (const std::string& text : pieces)
            m_sink(text);
    }
    m_sink(count == 0 ? "[]" : "\n  ]");
}

void JsonStream::startMember(std::string_view key)
{
    write(",\n  ", key);
    m_sink(": ");
}

void JsonStream::write(std::string_view before, const Json& value)
{
    m_sink(before);
    m_sink(asciiLine(value));
}

Json numberOrNull(std::optional<double> number)
{
    return number ? Json(*number) : Json();
}

std::string asciiLine(const Json& value)
{
    return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

} // namespace quantloupe
