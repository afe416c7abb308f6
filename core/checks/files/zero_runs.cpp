// Sound zeros follow the structure of an array: whole rows, or columns, tiles and masks, which show in the
// neighbouring rows too. A hole knows nothing of rows. So a run of zeros is judged by its two edges.

#include "core/checks/files/zero_runs.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/layouts/assembly.h"

#include <array>
#include <cstring>
#include <set>

namespace quantloupe {
namespace {

constexpr std::uint64_t filePageBytes = 4096;
/// The data beside a hole may end or start with this many zero bytes of its own.
constexpr std::uint64_t pageSlackBytes = 8;
/// A run must be this long to count without both of its edges on pages.
constexpr std::uint64_t longZeroRunBytes = std::uint64_t{32} << 10;
/// How much data beside an edge shows what zeros are usual there: two rows, within these bounds.
constexpr std::uint64_t leastContextBytes = std::uint64_t{4} << 10;
constexpr std::uint64_t mostContextBytes = std::uint64_t{8} << 20;
/// Shorter last dimensions, such as those of a convolution's kernel, are joined into one row.
constexpr std::uint64_t shortestRowBytes = 256;

/// At most a page.
bool holdsOnlyZeros(std::span<const std::byte> bytes)
{
    static constexpr std::array<std::byte, filePageBytes> zeros{};
    return std::memcmp(bytes.data(), zeros.data(), bytes.size()) == 0;
}

/// Widens a range of zeros to the whole run, but not past `limit`.
ByteRange widenedZeroRun(const ByteSource& file, ByteRange run, std::uint64_t limit)
{
    while (run.begin > 0) {
        const std::uint64_t length = std::min(filePageBytes, run.begin);
        const std::size_t last = file.readText(run.begin - length, length).find_last_not_of('\0');
        run.begin -= last == std::string::npos ? length : length - last - 1;
        if (last != std::string::npos)
            break;
    }
    while (run.end < limit) {
        const std::uint64_t length = std::min(filePageBytes, limit - run.end);
        const std::size_t first = file.readText(run.end, length).find_first_not_of('\0');
        run.end += std::min<std::uint64_t>(first, length);
        if (first != std::string::npos)
            break;
    }
    return run;
}

/// The whole runs, of a page or more, that the noted ranges are parts of.
std::vector<ByteRange> wholeZeroRuns(const ByteSource& file, std::vector<ByteRange> noted,
                                     const std::stop_token& stop)
{
    std::ranges::sort(noted, {}, &ByteRange::begin);
    std::vector<ByteRange> runs;
    for (std::size_t next = 0; next < noted.size();) {
        ByteRange run = noted[next++];
        for (;; run.end = std::max(run.end, noted[next++].end)) {
            if (stop.stop_requested())
                throw Cancelled();
            if (next < noted.size() && noted[next].begin <= run.end)
                continue;
            run = widenedZeroRun(file, run, next < noted.size() ? noted[next].begin : file.size());
            if (next == noted.size() || run.end < noted[next].begin)
                break;
        }
        if (run.size() >= filePageBytes)
            runs.push_back(run);
    }
    return runs;
}

std::uint64_t longestZeroRunIn(std::string_view bytes)
{
    std::uint64_t longest = 0;
    std::uint64_t current = 0;
    for (const char byte : bytes) {
        current = byte == '\0' ? current + 1 : 0;
        longest = std::max(longest, current);
    }
    return longest;
}

/// All of the array, if it is a vector.
std::uint64_t bytesInRowOf(const Checkpoint& checkpoint, const StoredTensor& array)
{
    if (array.shape.size() < 2)
        return array.bytes();
    if (array.shape.size() == 2 && array.shape.back() == 1) {
        // bitsandbytes stores a matrix as one column.
        const Tensor* tensor = checkpoint.find(array.name);
        const std::int64_t rows = tensor != nullptr ? tensor->info().storedExtent().rows : 1;
        return array.bytes() / std::max<std::int64_t>(rows, 1);
    }
    std::uint64_t row = array.bytes() / array.shape.front();
    for (std::size_t axis = 1; axis + 1 < array.shape.size() && row / array.shape[axis] >= shortestRowBytes;)
        row /= array.shape[axis++];
    return row;
}

/// An array, or a chunk of one, where it lies in its file.
struct PlacedArray {
    const StoredTensor* array;
    ByteRange range;
    std::uint64_t rowBytes;
};

/// How surely an end of a run cuts through a row, given the zeros that the data beside it has of its own.
enum class RowCut : std::uint8_t {
    None,
    Slight,  ///< It leaves more zeros in the row than are usual there.
    Plain,   ///< It leaves more than one stray element of zero would.
    Certain, ///< The zeros are many, and so are the bytes that the row keeps.
};

class ZeroRunJudge {
public:
    /// The arrays are sorted by their first bytes.
    ZeroRunJudge(const ByteSource& file, std::span<const PlacedArray> arrays) : m_file(file), m_arrays(arrays)
    {
    }

    std::span<const PlacedArray> arraysIn(ByteRange run) const
    {
        const auto start = [](const PlacedArray& array) { return array.range.begin; };
        auto first = std::ranges::upper_bound(m_arrays, run.begin, {}, start);
        if (first != m_arrays.begin() && std::prev(first)->range.end > run.begin)
            --first;
        return {first, std::ranges::lower_bound(first, m_arrays.end(), run.end, {}, start)};
    }

    /// `erasesWeights` says that the run holds several whole weights of kinds that training does not leave at
    /// zero.
    bool isHole(ByteRange run, bool erasesWeights) const
    {
        const std::span<const PlacedArray> arrays = arraysIn(run);
        const bool startsOnPage = (run.begin + pageSlackBytes) % filePageBytes <= pageSlackBytes;
        const bool endsOnPage = run.end % filePageBytes <= pageSlackBytes || run.end == m_file.size();
        const bool isLong = run.size() >= longZeroRunBytes;
        if (arrays.empty() || !((startsOnPage && endsOnPage) || isLong))
            return false;
        const RowCut start = cutAt(arrays.front(), run, /*isStart=*/true);
        const RowCut end = cutAt(arrays.back(), run, /*isStart=*/false);
        const RowCut surest = std::max(start, end);
        if (startsOnPage && endsOnPage)
            return surest >= (erasesWeights ? RowCut::Slight : RowCut::Plain);

        // A connection may also break off at any byte.
        const bool bothEndsFit =
            (startsOnPage || start != RowCut::None) && (endsOnPage || end != RowCut::None);
        return erasesWeights ? bothEndsFit || surest == RowCut::Certain
                             : bothEndsFit && surest == RowCut::Certain;
    }

private:
    RowCut cutAt(const PlacedArray& array, ByteRange run, bool isStart) const
    {
        const std::uint64_t at = isStart ? run.begin : run.end;
        if (at <= array.range.begin || at >= array.range.end)
            return RowCut::None;

        // A vector has no rows, but its sound zeros, such as the K of a fused bias, start at round places.
        const bool isVector = array.rowBytes >= array.range.size();
        const std::uint64_t row = isVector ? shortestRowBytes : std::max<std::uint64_t>(array.rowBytes, 1);
        const std::uint64_t column = (at - array.range.begin) % row;
        const std::uint64_t zeros = isStart ? row - column : column;
        const std::uint64_t kept = row - zeros;
        const std::uint64_t beside = isStart ? at - array.range.begin : array.range.end - at;
        const std::uint64_t context = std::min(std::max(2 * row, leastContextBytes), beside);
        // Only a whole neighbouring row shows whether the same columns are zero there.
        if (zeros == 0 || kept == 0 || context < kept + row || context > mostContextBytes)
            return RowCut::None;

        // A table of sines starts with part of a row of zeros.
        if (!isStart && at - array.range.begin < row)
            return RowCut::None;

        const std::uint64_t usual = longestZeroRunIn(m_file.readText(isStart ? at - context : at, context));
        const std::uint64_t added = std::min(zeros, run.size());
        const std::uint64_t margin = (2 * usual) + pageSlackBytes;
        // A nearly dead row keeps an outlier or two, so what is kept counts as well.
        if (!isVector && added > 2 * margin && kept > margin)
            return RowCut::Certain;
        if (added > margin)
            return RowCut::Plain;
        return added > 2 * usual ? RowCut::Slight : RowCut::None;
    }

    const ByteSource& m_file;
    std::span<const PlacedArray> m_arrays;
};

/// The tensor that an array is, or is the codes or scales of. Null if there is none.
const Tensor* tensorHolding(const Checkpoint& checkpoint, const StoredTensor& array)
{
    const std::string& name = array.name;
    for (const std::string& candidate :
         {name, modulePrefix(name) + "weight", name.substr(0, name.find_last_of("._"))}) {
        if (const Tensor* tensor = checkpoint.find(candidate))
            return tensor;
    }
    return nullptr;
}

/// The holes of one file.
struct FileHoles {
    std::vector<ByteRange> runs;
    std::vector<const Tensor*> tensors; ///< Those that they touch, each once, in the file's order.
};

FileHoles findFileHoles(const Checkpoint& checkpoint, const ZeroRunJudge& judge,
                        std::span<const ByteRange> runs, const std::set<std::string>& zeroWeights,
                        const std::stop_token& stop)
{
    FileHoles holes;
    std::set<const Tensor*> seen{nullptr};
    for (const ByteRange run : runs) {
        if (stop.stop_requested())
            throw Cancelled();
        std::vector<const Tensor*> touched;
        std::set<const Tensor*> erased;
        for (const PlacedArray& placed : judge.arraysIn(run)) {
            const Tensor* tensor = touched.emplace_back(tensorHolding(checkpoint, *placed.array));
            if (tensor != nullptr && zeroWeights.contains(tensor->info().name) &&
                placed.range.size() == placed.array->bytes() && placed.range.begin >= run.begin &&
                placed.range.end <= run.end)
                erased.insert(tensor);
        }
        if (!judge.isHole(run, erased.size() > 1))
            continue;
        holes.runs.push_back(run);
        std::ranges::copy_if(touched, std::back_inserter(holes.tensors),
                             [&](const Tensor* tensor) { return seen.insert(tensor).second; });
    }
    return holes;
}

Finding holesFinding(const ByteSource& file, const FileHoles& holes, const std::string& tensor)
{
    const ByteRange first = holes.runs.front();
    std::uint64_t total = 0;
    for (const ByteRange run : holes.runs)
        total += run.size();
    std::string where = first.end == file.size() ? "at its end" : "from byte " + countText(first.begin);
    if (holes.runs.size() > 1)
        where = fmt::format("in {}, the first {}", countText(holes.runs.size(), "run"), where);
    const std::size_t others = holes.tensors.size() - 1;
    return {
        FindingCode::UnfinishedDownload,
        Severity::Error,
        tensor,
        fmt::format("{} has {} of zeros {}, as an unfinished download does. The zeros overwrite {}{}.",
                    fs::path(file.name()).filename().string(), bytesText(total), where,
                    others == 0 ? "part of " + tensor : tensor,
                    others == 0 ? "" : " and " + countText(others, "other tensor") + ", wholly or in part"),
        "data",
        countText(total, "zero byte")};
}

} // namespace

void ZeroRunSearch::observe(const ByteSource& file, std::uint64_t offset, std::span<const std::byte> bytes)
{
    for (std::uint64_t at = (filePageBytes - (offset % filePageBytes)) % filePageBytes; at < bytes.size();
         at += filePageBytes) {
        const std::uint64_t begin = at;
        std::uint64_t end = at;
        for (; at < bytes.size(); at += filePageBytes) {
            const auto page = bytes.subspan(at, std::min(filePageBytes, bytes.size() - at));
            if (!holdsOnlyZeros(page))
                break;
            end += page.size();
        }
        if (end > begin) {
            const std::scoped_lock lock(m_mutex);
            m_zeros[&file].push_back({offset + begin, offset + end});
        }
    }
}

void ZeroRunSearch::report(const Checkpoint& checkpoint, std::span<const Tensor* const> tensors,
                           const std::stop_token& stop, std::vector<Finding>& findings)
{
    if (m_zeros.empty())
        return;
    std::map<const ByteSource*, std::vector<PlacedArray>> placed;
    for (const Component& component : checkpoint.components) {
        for (const StoredTensor& array : component.arrays) {
            if (array.bytes() == 0)
                continue;
            for (const StoredRows& rows :
                 array.source->locate(array.offset, array.bytes(), bytesInRowOf(checkpoint, array))) {
                if (m_zeros.contains(rows.file))
                    placed[rows.file].push_back(
                        {&array, {rows.offset, rows.offset + rows.bytes}, rows.rowBytes});
            }
        }
    }
    const auto isZeroWeight = [](const Finding& finding) { return finding.code == FindingCode::ZeroWeight; };
    std::set<std::string> zeroWeights;
    for (const Finding& finding : findings) {
        if (isZeroWeight(finding))
            zeroWeights.insert(finding.tensor.value_or(""));
    }

    std::map<std::string, Finding> byFile;
    std::set<std::optional<std::string>> overwritten;
    for (auto& [file, arrays] : placed) {
        std::ranges::stable_sort(arrays, {}, [](const PlacedArray& array) { return array.range.begin; });
        const FileHoles holes =
            findFileHoles(checkpoint, {*file, arrays}, wholeZeroRuns(*file, std::move(m_zeros[file]), stop),
                          zeroWeights, stop);
        // The finding goes under a tensor that --include and --exclude let through.
        const auto named = std::ranges::find_first_of(holes.tensors, tensors);
        if (named == holes.tensors.end())
            continue;
        byFile.emplace(file->name(), holesFinding(*file, holes, (*named)->info().name));
        for (const Tensor* tensor : holes.tensors)
            overwritten.insert(tensor->info().name);
    }
    std::erase_if(findings, [&](const Finding& finding) {
        return isZeroWeight(finding) && overwritten.contains(finding.tensor);
    });
    for (auto& [name, finding] : byFile)
        findings.push_back(std::move(finding));
}

} // namespace quantloupe
