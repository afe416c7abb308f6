#include "app/cli/written_summary.h"

#include "app/cli/part_option.h"
#include "app/cli/table.h"
#include "app/cli/wording.h"
#include "core/base/text.h"

#include <fmt/core.h>

namespace quantloupe::cli {

void printWrittenHeadline(Console& out, const WriteOptions& options, const WriteResult& written,
                          double seconds)
{
    const std::string aside = options.dryRun ? bytesText(written.freeBytes) + " free" : durationText(seconds);
    const std::string part = options.part.isWhole() ? "" : " · " + partLabel(options.part);
    out.line({fmt::format("{} {} {} ", options.dryRun ? "Would write" : "Wrote", bytesText(written.bytes),
                          written.isComplete ? "to" : "of"),
              {options.output.string(), Style::Bold},
              {part + " · " + aside, Style::Dim}});
    if (written.files.empty())
        out.line({"There are more parts than shards; a smaller --shard-size gives each part work."});
    else if (!written.isComplete)
        out.line({"The output appears when the last part ends."});
    else if (!options.part.isWhole())
        out.line({"This part ended last and completed the output; the figures are of all parts."});
    if (written.resumedShards > 0) {
        out.line({fmt::format("{} after {} ({}) that an earlier run had finished.",
                              options.dryRun ? "Would resume" : "Resumed", written.resumedText(),
                              bytesText(written.resumedBytes))});
    }
}

void printWrittenFiles(Console& out, const WriteResult& written)
{
    constexpr std::size_t mostShown = 12;
    const std::size_t shown = std::min(written.files.size(), mostShown);
    std::vector<Line> rows;
    for (const WrittenFile& file : std::span(written.files).first(shown))
        rows.push_back({"  " + file.name, bytesText(file.bytes)});
    printTable(out, {{}, {"", Align::Right}}, rows);
    if (shown < written.files.size())
        out.line({{"  and " + countText(written.files.size() - shown, "more file"), Style::Dim}});
}

} // namespace quantloupe::cli
