#pragma once

#include "core/base/json.h"
#include "core/base/version.h"
#include "core/report/text_sink.h"
#include "core/results/finding.h"

#include <span>

namespace quantloupe {

/// Writes a document a few rows at a time, so that its size costs no memory. The text is ASCII, with no
/// control character but the ends of lines, so it is safe on a terminal. NaN and infinity become null.
class JsonStream {
public:
    JsonStream(TextSink sink, std::string_view schema, std::string_view programVersion = version());

    void member(std::string_view key, const Json& value);

    /// An array of `toJson(item)`, one to a line. `toJson` is called from several threads at once.
    template <typename Items, typename ToJson>
    void rows(std::string_view key, const Items& items, const ToJson& toJson)
    {
        writeRows(key, std::size(items),
                  [&](std::size_t row) { return toJson(*std::next(items.begin(), row)); });
    }

    void findings(std::span<const Finding> findings);
    void finish();

private:
    void writeRows(std::string_view key, std::size_t count, const std::function<Json(std::size_t)>& rowAt);
    void startMember(std::string_view key);
    void write(std::string_view before, const Json& value);

    TextSink m_sink;
};

Json numberOrNull(std::optional<double> number);
/// As a JsonStream writes a value.
std::string asciiLine(const Json& value);

} // namespace quantloupe
