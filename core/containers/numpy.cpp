#include "core/containers/numpy.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/strided_source.h"
#include "core/containers/zip_archive.h"
#include "core/formats/dtype_traits.h"

#include <charconv>
#include <utility>

namespace quantloupe {
namespace {

constexpr std::string_view npyMagic = "\x93NUMPY";

struct NpyHeader {
    std::string descr; ///< "<f4", or "" for a structured type.
    bool isFortran = false;
    Shape shape;
    std::uint64_t end = 0;
};

/// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
class NpyHeaderParser {
public:
    explicit NpyHeaderParser(std::string_view text) : m_rest(text) {}

    bool parse(NpyHeader& header)
    {
        unsigned seen = 0;
        for (expect("{"); m_isSound && !accept("}"); separate('}')) {
            const std::string_view key = quoted();
            expect(":");
            if (key == "descr") {
                if (accept("["))
                    return true; // Nothing more is needed of a structured array.
                header.descr = quoted();
                seen |= 1;
            } else if (key == "fortran_order") {
                header.isFortran = accept("True");
                m_isSound = m_isSound && (header.isFortran || accept("False"));
                seen |= 2;
            } else if (key == "shape") {
                header.shape = tuple();
                seen |= 4;
            } else {
                return false;
            }
        }
        return m_isSound && seen == 7 && !header.descr.empty() && trimmed(m_rest).empty();
    }

private:
    bool accept(std::string_view token)
    {
        m_rest = trimmed(m_rest);
        const bool isNext = m_rest.starts_with(token);
        m_rest.remove_prefix(isNext ? token.size() : 0);
        return isNext;
    }

    void expect(std::string_view token) { m_isSound = m_isSound && accept(token); }
    void separate(char closer) { m_isSound = m_isSound && (accept(",") || m_rest.starts_with(closer)); }

    std::string_view quoted()
    {
        const std::size_t end = accept("'")    ? m_rest.find('\'')
                                : accept("\"") ? m_rest.find('"')
                                               : m_rest.npos;
        m_isSound = m_isSound && end != m_rest.npos;
        return m_isSound ? std::exchange(m_rest, m_rest.substr(end + 1)).substr(0, end) : "";
    }

    Shape tuple()
    {
        Shape shape;
        for (expect("("); m_isSound && !accept(")"); separate(')')) {
            const auto [end, error] =
                std::from_chars(m_rest.data(), m_rest.data() + m_rest.size(), shape.emplace_back());
            m_isSound = error == std::errc() && shape.size() <= maxRank;
            m_rest.remove_prefix(end - m_rest.data());
            accept("L"); // Python 2 wrote this after a long integer.
        }
        return shape;
    }

    std::string_view m_rest;
    bool m_isSound = true;
};

/// `what` names the array in messages.
NpyHeader readNpyHeader(const ByteSource& file, const std::string& what)
{
    constexpr std::size_t lengthAt = 8;
    const std::string start = file.readStart(12);
    if (!start.starts_with(npyMagic))
        throw inputError("{} is damaged: it does not start as a .npy file does.", what);
    if (start.size() < 12)
        throw inputError("{} is cut short: it ends inside its header.", what);
    const int version = static_cast<unsigned char>(start[6]);
    if (version < 1 || version > 3)
        throw inputError("{} has version {} of the .npy format, and only 1 to 3 are read.", what, version);

    const std::size_t lengthBytes = version == 1 ? 2 : 4;
    std::uint32_t length = 0;
    start.copy(reinterpret_cast<char*>(&length), lengthBytes, lengthAt);
    NpyHeader header;
    header.end = lengthAt + lengthBytes + length;
    if (header.end > file.size())
        throw inputError("{} is cut short: it ends inside its header.", what);
    if (length > maxNpyHeaderBytes) {
        throw readObstacle("{} has a header of {}, past the limit of {}.", what, countText(length, "byte"),
                           bytesText(maxNpyHeaderBytes));
    }
    if (!NpyHeaderParser(file.readText(lengthAt + lengthBytes, length)).parse(header)) {
        throw inputError("{} is damaged: its header is not a dict of descr, fortran_order and a shape of up "
                         "to {} dimensions.",
                         what, maxRank);
    }
    return header;
}

/// "f4" of "<f4"
std::string_view typeCode(std::string_view descr)
{
    return descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
}

/// What an array holds instead of real numbers; null if it may hold them.
const char* otherContent(const NpyHeader& header)
{
    const std::string_view code = typeCode(header.descr);
    if (header.descr.empty())
        return "records of a structured type";
    if (code.starts_with('O'))
        return "pickled Python objects";
    if (code.starts_with('U') || code.starts_with('S'))
        return "text";
    if (code.starts_with('M') || code.starts_with('m'))
        return "dates or durations";
    return code.starts_with('c') ? "complex numbers" : nullptr;
}

DType dtypeOfDescr(const std::string& descr, const std::string& what)
{
    static const std::map<std::string_view, DType> types{
        {"b1", DType::Bool}, {"u1", DType::U8},  {"u2", DType::U16}, {"u4", DType::U32},
        {"u8", DType::U64},  {"i1", DType::I8},  {"i2", DType::I16}, {"i4", DType::I32},
        {"i8", DType::I64},  {"f2", DType::F16}, {"f4", DType::F32}, {"f8", DType::F64}};
    const std::string_view code = typeCode(descr);
    if (const auto type = types.find(code); type != types.end())
        return type->second;
    if (code == "V1" || code == "V2" || code == "f1") {
        throw inputError(
            "{} has the type {}, which is all that NumPy keeps of bfloat16 or float8; save it as "
            "float32 or as safetensors.",
            what, descr);
    }
    throw inputError("{} has the type \"{}\", which quantloupe does not read.", what, excerpt(descr));
}

StoredTensor npyTensor(const std::shared_ptr<const ByteSource>& file, const NpyHeader& header,
                       std::string name, const std::string& what)
{
    StoredTensor tensor{std::move(name), dtypeOfDescr(header.descr, what), header.shape, file, header.end};
    if (!checkedElementCount(header.shape))
        throw inputError("{} is damaged: its shape {} cannot be.", what, shapeText(header.shape));
    const std::uint64_t present = file->size() - header.end;
    if (tensor.bytes() > present) {
        throw inputError("{} is cut short: its shape {} calls for {} more.", what, shapeText(header.shape),
                         countText(tensor.bytes() - present, "byte"));
    }
    if (tensor.bytes() < present) {
        throw inputError("{} has {} after its array: it is damaged, or several arrays were saved into it.",
                         what, countText(present - tensor.bytes(), "byte"));
    }
    return asRowMajor(std::move(tensor),
                      header.isFortran ? columnMajorStrides(header.shape) : rowMajorStrides(header.shape),
                      header.descr.starts_with('>') ? std::endian::big : std::endian::little);
}

/// macOS adds such twins to the archives that it makes.
bool isMacOsTwin(const std::string& member)
{
    return member.starts_with("__MACOSX/");
}

bool isNpyMember(const std::string& member)
{
    return member.ends_with(".npy") && !isMacOsTwin(member);
}

} // namespace

bool looksLikeNpy(std::string_view start, const std::shared_ptr<const ByteSource>&)
{
    return start.starts_with(npyMagic);
}

ContainerContents readNpy(const std::shared_ptr<const ByteSource>& file)
{
    const NpyHeader header = readNpyHeader(*file, file->name());
    if (const char* content = otherContent(header))
        throw inputError("{} holds {}, which quantloupe does not read.", file->name(), content);
    return {{npyTensor(file, header, fs::path(file->name()).stem().string(), file->name())}, {}};
}

bool looksLikeNpz(std::string_view start, const std::shared_ptr<const ByteSource>& file)
{
    return looksLikeZip(start) && std::ranges::any_of(ZipArchive(file).members(), isNpyMember);
}

ContainerContents readNpz(const std::shared_ptr<const ByteSource>& file)
{
    const ZipArchive archive(file);
    archive.requireIntactNames();
    ContainerContents contents;
    for (const std::string& member : archive.members()) {
        // NumPy knows an array by its content, whatever the member is named.
        const bool isNamed = isNpyMember(member);
        if (!isNamed && (isMacOsTwin(member) || archive.open(member)->readStart(npyMagic.size()) != npyMagic))
            continue;
        const std::string name = isNamed ? member.substr(0, member.rfind('.')) : member;
        if (!isNamed && archive.contains(name + ".npy"))
            throw inputError("{} has two arrays named \"{}\".", file->name(), excerpt(name));
        const std::string what = fmt::format("\"{}\" in {}", excerpt(name), file->name());
        // The header's own source is dropped, and with it what inflating had to keep.
        const NpyHeader header = readNpyHeader(*archive.open(member), what);
        if (const char* content = otherContent(header))
            contents.metadata["skipped " + name] = content;
        else
            contents.tensors.push_back(npyTensor(archive.open(member), header, name, what));
    }
    if (contents.tensors.empty()) {
        throw inputError("{} holds no arrays of numbers{}.", file->name(),
                         contents.metadata.empty() ? "" : ", only " + contents.metadata.begin()->second);
    }
    return contents;
}

} // namespace quantloupe
