#include "core/tokens/token_files.h"

#include "core/base/assertion.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/containers/numpy.h"
#include "core/tokens/characters.h"

#include <utility>

namespace quantloupe {
namespace {

void requireUtf8Text(std::string_view text, const std::string& name)
{
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
        throw inputError("{} is in UTF-16. Save it as UTF-8.", name);
    if (text.find('\0') != std::string_view::npos)
        throw inputError("{} holds a NUL byte, so it is in UTF-16 or is not text. Give text in UTF-8.", name);
    for (std::uint64_t line = 1; !text.empty();) {
        const Utf8Character character = firstCharacter(text);
        if (!character.isValid()) {
            throw inputError("{} is not UTF-8: line {} has the byte {}. Save it as UTF-8.", name,
                             countText(line), hexEscapes(character.bytes));
        }
        line += character.codePoint == '\n' ? 1 : 0;
        text.remove_prefix(character.bytes.size());
    }
}

template <typename Integer>
std::vector<TokenId> idsStoredAs(const StoredTensor& array, const std::string& name, std::int64_t vocabulary)
{
    std::vector<Integer> stored(array.bytes() / sizeof(Integer));
    array.read(0, std::as_writable_bytes(std::span(stored)));
    for (const Integer id : stored) {
        if (std::cmp_less(id, 0) || std::cmp_greater_equal(id, vocabulary))
            throw inputError("{} has the id {}, but the model's ids are 0 to {}.", name, +id, vocabulary - 1);
    }
    return {stored.begin(), stored.end()};
}

std::vector<TokenId> idsOfArray(const StoredTensor& array, const std::string& name, std::int64_t vocabulary)
{
    static const std::map<DType, decltype(&idsStoredAs<TokenId>)> readers{
        {DType::I8, &idsStoredAs<std::int8_t>},   {DType::U8, &idsStoredAs<std::uint8_t>},
        {DType::I16, &idsStoredAs<std::int16_t>}, {DType::U16, &idsStoredAs<std::uint16_t>},
        {DType::I32, &idsStoredAs<std::int32_t>}, {DType::U32, &idsStoredAs<std::uint32_t>},
        {DType::I64, &idsStoredAs<std::int64_t>}, {DType::U64, &idsStoredAs<std::uint64_t>}};
    const auto reader = readers.find(array.dtype);
    if (reader == readers.end())
        throw inputError("{} holds {} values, but token ids are integers.", name, dtypeName(array.dtype));
    return reader->second(array, name, vocabulary);
}

} // namespace

std::vector<std::string> readTextFiles(std::span<const fs::path> paths)
{
    std::vector<std::string> texts;
    std::uint64_t bytes = 0;
    for (const fs::path& path : paths) {
        const auto file = openFile(path);
        bytes += file->size();
        if (bytes > maxTextBytes) {
            throw inputError("{} takes the text past the limit of {}. Give a part of it.", file->name(),
                             bytesText(maxTextBytes));
        }
        const std::string text = file->readText(0, file->size());
        requireUtf8Text(text, file->name());
        texts.push_back(
            withAllReplaced(withAllReplaced(withoutByteOrderMark(text), "\r\n", "\n"), "\r", "\n"));
    }
    return texts;
}

TokenWindows readTokenIds(const fs::path& path, TokenLimits limits)
{
    const auto file = openFile(path);
    const std::string& name = file->name();
    if (!looksLikeNpy(file->readStart(16), file))
        throw inputError("{} is not a .npy file. Save the token ids with numpy.save().", name);
    const StoredTensor array = readNpy(file).tensors.front();
    const Shape& shape = array.shape;
    if (shape.empty() || shape.size() > 2 || shape.front() == 0 || shape.back() < 2) {
        throw inputError(
            "{} has the shape {}, but token ids are [sequences, context], with a context of at least 2.",
            name, shapeText(shape));
    }
    TokenWindows windows;
    windows.count = shape.size() == 2 ? shape.front() : 1;
    windows.context = shape.back();
    windows.source = path.filename().string();
    if (windows.count * windows.context > maxTokenIds)
        throw inputError("{} is past the limit of {}.", name, countText(maxTokenIds, "token id"));
    if (limits.context > 0 && windows.context > limits.context) {
        throw inputError("{} has sequences of {}, but the model reads at most {}. Save them as shorter rows.",
                         name, countText(windows.context, "token"), countText(limits.context));
    }
    windows.ids = idsOfArray(array, name, limits.vocabulary);
    return windows;
}

bool isTokenIdsFile(const fs::path& path)
{
    try {
        const auto file = openFile(path);
        return looksLikeNpy(file->readStart(16), file) && readNpy(file).tensors.front().dtype == DType::I64;
    } catch (const Error&) {
        return false;
    }
}

std::string tokenIdsAsNpy(std::span<const TokenId> ids, std::int64_t context)
{
    QUANTLOUPE_ASSERT(context > 0 && std::ssize(ids) % context == 0);
    // Version 1.0, and a header of 118 bytes, so that the values start at byte 128.
    std::string bytes("\x93NUMPY\x01\x00\x76\x00", 10);
    bytes +=
        fmt::format("{:117}\n", fmt::format("{{'descr': '<i8', 'fortran_order': False, 'shape': ({}, {}), }}",
                                            std::ssize(ids) / context, context));
    for (const std::int64_t id : ids)
        bytes.append(reinterpret_cast<const char*>(&id), sizeof id);
    return bytes;
}

} // namespace quantloupe
