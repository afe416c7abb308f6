#include "core/report/saved_columns.h"

#include "core/base/utf8.h"
#include "core/containers/hdf5_chunks.h"
#include "core/containers/hdf5_file.h"

namespace quantloupe {
namespace {

constexpr std::int64_t maxSavedRows = 1 << 24;

/// HDF5's texts of any length have neither compression nor checksums, so a column has one width. What is too
/// long for it, or holds a NUL, is also kept whole under this path.
std::string exactPath(std::string path, std::string_view part)
{
    std::ranges::replace(path, '/', '.');
    return fmt::format("exact_text/{}.{}", path, part);
}

/// What fits in `width` bytes, without splitting a character.
std::string_view fittingStart(std::string_view text, std::size_t width)
{
    return startWithinBytes(text.substr(0, text.find('\0')), width);
}

} // namespace

ColumnWriter::ColumnWriter(int formatVersion)
{
    m_file.setAttribute("format", savedReportMark);
    m_file.setAttribute("format_version", formatVersion);
}

void ColumnWriter::write(const std::string& path, const Shape& shape, const std::vector<std::string>& texts)
{
    const std::size_t widest = std::max<std::size_t>(256, (std::size_t{64} << 20) / (texts.size() + 1));
    std::size_t width = 1;
    for (const std::string& text : texts)
        width = std::max(width, fittingStart(text, widest).size());

    std::string padded(texts.size() * width, '\0');
    std::vector<std::uint64_t> rows;
    std::vector<std::uint64_t> ends;
    std::vector<std::uint8_t> bytes;
    for (std::size_t row = 0; row < texts.size(); ++row) {
        const std::string_view start = fittingStart(texts[row], widest);
        std::ranges::copy(start, &padded[row * width]);
        if (start.size() < texts[row].size()) {
            bytes.insert(bytes.end(), texts[row].begin(), texts[row].end());
            rows.push_back(row);
            ends.push_back(bytes.size());
        }
    }
    m_file.addTexts(path, shape, width, padded.data());
    if (!rows.empty()) {
        write(exactPath(path, "row"), {std::ssize(rows)}, rows);
        write(exactPath(path, "end"), {std::ssize(ends)}, ends);
        write(exactPath(path, "bytes"), {std::ssize(bytes)}, bytes);
    }
}

ColumnReader::ColumnReader(const fs::path& path, int newestFormat) : m_file(openFile(path))
{
    if (!looksLikeHdf5({}, m_file))
        throw inputError("{} is not a saved analysis, which `--report FILE.h5` makes.", m_file->name());
    requireWholeHdf5(*m_file);
    Hdf5Listing listing = listHdf5(*m_file);
    if (!listing.savedFormat && !looksLikeSavedReport(*m_file)) {
        throw inputError("{} is an HDF5 file, but not a saved analysis; if it holds weights, "
                         "`quantloupe analyze` reads it.",
                         m_file->name());
    }
    require(listing.savedFormat >= 1, "format_version");
    if (listing.savedFormat > newestFormat) {
        throw inputError("{} was saved by a newer quantloupe, in format {}; this one reads up to format {}.",
                         m_file->name(), listing.savedFormat.value_or(0), newestFormat);
    }
    for (Hdf5Array& array : listing.arrays)
        std::swap(m_arrays[array.name], array);
}

void ColumnReader::require(bool isSound, std::string_view path, std::string_view fault) const
{
    if (!isSound)
        throw inputError("{} is damaged: \"{}\" {}.", m_file->name(), path, fault);
}

const Hdf5Array& ColumnReader::arrayAt(const std::string& path) const
{
    if (!has(path))
        throw inputError("{} is damaged: it lacks \"{}\".", m_file->name(), path);
    const Hdf5Array& array = m_arrays.at(path);
    const bool isStored = array.storage == Hdf5Array::Storage::Chunked &&
                          std::ranges::count(array.chunks, 0U, &Hdf5Chunk::bytes) == 0;
    require(!array.shape.empty() && !array.isBigEndian && (isStored || elementCount(array.shape) == 0), path);
    return array;
}

std::size_t ColumnReader::rowsOf(const std::string& path) const
{
    const std::int64_t rows = arrayAt(path).shape.front();
    if (rows > maxSavedRows)
        throw inputError("\"{}\" in {} is past the limit of {} rows.", path, m_file->name(), maxSavedRows);
    return rows;
}

void ColumnReader::requireElements(const std::string& path, std::uint64_t elements) const
{
    require(static_cast<std::uint64_t>(elementCount(arrayAt(path).shape)) == elements, path);
}

std::shared_ptr<const ByteSource> ColumnReader::open(const std::string& path, DType dtype,
                                                     const Shape& shape) const
{
    const Hdf5Array& array = arrayAt(path);
    require(array.dtype == dtype && array.shape == shape, path);
    return elementCount(shape) == 0 ? memorySource(path, {}) : chunkedSource(m_file, array);
}

void ColumnReader::read(const std::string& path, const Shape& shape, std::vector<std::string>& texts) const
{
    texts.clear();
    if (elementCount(shape) == 0)
        return;
    Shape inBytes = shape;
    inBytes.push_back(arrayAt(path).shape.back());
    const auto width = static_cast<std::size_t>(inBytes.back());
    require(width > 0, path);
    const auto source = open(path, DType::U8, inBytes);
    const std::string padded = source->readText(0, source->size());
    for (std::size_t at = 0; at < padded.size(); at += width)
        texts.emplace_back(fittingStart(std::string_view(padded).substr(at, width), width));
    if (has(exactPath(path, "row")))
        restoreExactTexts(path, texts);
}

void ColumnReader::restoreExactTexts(const std::string& path, std::vector<std::string>& texts) const
{
    const Shape shape{static_cast<std::int64_t>(rowsOf(exactPath(path, "row")))};
    std::vector<std::uint64_t> rows;
    std::vector<std::uint64_t> ends;
    std::vector<std::uint8_t> bytes;
    read(exactPath(path, "row"), shape, rows);
    read(exactPath(path, "end"), shape, ends);
    read(exactPath(path, "bytes"), arrayAt(exactPath(path, "bytes")).shape, bytes);
    for (std::size_t at = 0; at < rows.size(); ++at) {
        const std::uint64_t start = at == 0 ? 0 : ends[at - 1];
        require(rows[at] < texts.size() && start <= ends[at] && ends[at] <= bytes.size(), path);
        texts[rows[at]].assign(bytes.data() + start, bytes.data() + ends[at]);
    }
}

} // namespace quantloupe
