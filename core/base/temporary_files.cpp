#include "core/base/temporary_files.h"

#include "core/base/error.h"
#include "core/platform/folders.h"
#include "core/platform/system_file.h"

namespace quantloupe {
namespace {

class TemporaryCopy final : public ByteSource {
public:
    TemporaryCopy(const ByteSource& source, std::string name) : ByteSource(std::move(name), source.size())
    {
        std::error_code error;
        m_file = SystemFile::createTemporary(error);
        requireSuccess(error);
        readInPieces(source, [&](std::uint64_t offset, std::span<const std::byte> piece) {
            requireSuccess(m_file.writeAt(offset, piece));
        });
    }

private:
    void requireSuccess(std::error_code error) const
    {
        if (error) {
            throw outputError("Cannot keep {} in a temporary file: {}. TMPDIR names the folder for those.",
                              name(), error.message());
        }
    }

    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        std::error_code error;
        if (m_file.readAt(offset, out, error) < out.size())
            requireSuccess(error ? error : std::make_error_code(std::errc::io_error));
    }

    SystemFile m_file;
};

} // namespace

TemporaryFolder::TemporaryFolder() : m_path(createPrivateTemporaryFolder()) {}

TemporaryFolder::~TemporaryFolder()
{
    std::error_code ignored;
    fs::remove_all(m_path, ignored);
}

void readInPieces(const ByteSource& source, const PieceTaker& take)
{
    constexpr std::uint64_t pieceBytes = 1 << 20;
    std::vector<std::byte> piece;
    for (std::uint64_t offset = 0; offset < source.size(); offset += piece.size()) {
        piece.resize(std::min(pieceBytes, source.size() - offset));
        source.read(offset, piece);
        take(offset, piece);
    }
}

std::shared_ptr<const ByteSource> temporaryCopyOf(const ByteSource& source, std::string name)
{
    return std::make_shared<TemporaryCopy>(source, std::move(name));
}

} // namespace quantloupe
