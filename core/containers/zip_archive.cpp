#include "core/containers/zip_archive.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/byte_window.h"
#include "core/platform/system_file.h"

#include <zip.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>

namespace quantloupe {
namespace {

constexpr std::uint64_t inflatedBytesInMemory = std::uint64_t{32} << 20;
constexpr std::uint64_t inflationStepBytes = std::uint64_t{256} << 10;
/// Enough for the header of a member, which is all that opening a checkpoint reads.
constexpr std::uint64_t memberHeadBytes = 1024;
/// The best that deflate can do.
constexpr std::uint64_t maxDeflateRatio = 1032;

using ZipStream = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

Error zipOpenError(const ByteSource& file, int code)
{
    if (code == ZIP_ER_NOZIP) {
        return inputError("{} is truncated, like an unfinished download: it ends after {}, without the "
                          "directory that closes a zip archive.",
                          file.name(), countText(file.size(), "byte"));
    }
    if (code == ZIP_ER_MULTIDISK)
        return inputError("{} is damaged, or is one part of a split zip archive.", file.name());
    return inputError("{} is damaged: its zip directory does not fit the file.", file.name());
}

/// The name in the local header that ends at `dataStart`; nothing if none does. The header is 30 bytes, of
/// which the last four give the lengths of the name and the extra fields that follow.
std::optional<std::string> localZipName(const ByteSource& file, std::uint64_t dataStart)
{
    constexpr std::size_t fixedBytes = 30;
    constexpr std::string_view signature = "PK\3\4";
    constexpr std::array<std::uint64_t, 2> reaches{512, fixedBytes + (2 * std::size_t{UINT16_MAX})};
    for (const std::uint64_t reach : reaches) {
        const std::uint64_t length = std::min(reach, dataStart);
        const std::string bytes = file.readText(dataStart - length, length);
        for (std::size_t at = bytes.find(signature); at != std::string::npos && at + fixedBytes <= length;
             at = bytes.find(signature, at + 1)) {
            std::array<std::uint16_t, 2> lengths{};
            std::memcpy(lengths.data(), &bytes[at + fixedBytes - sizeof lengths], sizeof lengths);
            if (at + fixedBytes + lengths[0] + lengths[1] == length)
                return bytes.substr(at + fixedBytes, lengths[0]);
        }
    }
    return std::nullopt;
}

} // namespace

/// A ByteSource as libzip reads it.
struct ZipInput {
    std::shared_ptr<const ByteSource> file;
    std::uint64_t position = 0;
    std::uint64_t lastRead = 0;
    std::uint64_t allowance = maxZipDirectoryBytes;
    /// Exceptions must not pass through libzip, so they wait here.
    std::exception_ptr failure = nullptr;
    zip_error_t error{};

    zip_int64_t read(void* data, std::uint64_t length)
    {
        try {
            length = std::min(length, file->size() - position);
            if (length > allowance) {
                throw readObstacle("{} has a zip directory past the limit of {}.", file->name(),
                                   bytesText(maxZipDirectoryBytes));
            }
            allowance -= length;
            file->read(position, {static_cast<std::byte*>(data), length});
            lastRead = std::exchange(position, position + length);
            return static_cast<zip_int64_t>(length);
        } catch (...) {
            failure = std::current_exception();
            zip_error_set(&error, ZIP_ER_READ, 0);
            return -1;
        }
    }

    void rethrowFailure()
    {
        if (failure)
            std::rethrow_exception(std::exchange(failure, nullptr));
    }

    static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command)
    {
        ZipInput& input = *static_cast<ZipInput*>(self);
        switch (command) {
        case ZIP_SOURCE_SUPPORTS:
            return ZIP_SOURCE_SUPPORTS_SEEKABLE;
        case ZIP_SOURCE_READ:
            return input.read(data, length);
        case ZIP_SOURCE_TELL:
            return static_cast<zip_int64_t>(input.position);
        case ZIP_SOURCE_SEEK: {
            const zip_int64_t target = zip_source_seek_compute_offset(input.position, input.file->size(),
                                                                      data, length, &input.error);
            if (target < 0)
                return -1;
            input.position = target;
            return 0;
        }
        case ZIP_SOURCE_STAT: {
            auto* status = static_cast<zip_stat_t*>(data);
            status->size = input.file->size();
            status->valid |= ZIP_STAT_SIZE;
            return sizeof(zip_stat_t);
        }
        case ZIP_SOURCE_ERROR:
            return zip_error_to_data(&input.error, data, length);
        default:
            return 0;
        }
    }
};

struct ZipArchive::State {
    ZipInput input;
    /// libzip serves one thread at a time.
    std::mutex mutex;
    std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
    std::vector<std::string> names;
    std::map<std::string, zip_stat_t, std::less<>> entries;
    std::map<zip_uint64_t, std::weak_ptr<const ByteSource>> opened;

    std::uint64_t memoryBytes = 0;
    /// One file for all members, since a process may open few.
    SystemFile spill;
    std::uint64_t spillBytes = 0;

    Error damage(const zip_stat_t& entry, std::string_view cause)
    {
        input.rethrowFailure();
        return inputError("{} is damaged: its member \"{}\" cannot be read ({}).", input.file->name(),
                          excerpt(entry.name), cause);
    }

    ReadObstacle spillError(std::error_code error) const
    {
        return readObstacle("Cannot inflate {} into a temporary file: {}. TMPDIR chooses the folder.",
                            input.file->name(), error.message());
    }

    ZipStream openStream(const zip_stat_t& entry, zip_flags_t flags = 0)
    {
        ZipStream stream(zip_fopen_index(zip.get(), entry.index, flags), zip_fclose);
        if (!stream)
            throw damage(entry, zip_strerror(zip.get()));
        return stream;
    }

    void readStream(const zip_stat_t& entry, zip_file_t* stream, std::span<std::byte> out)
    {
        while (!out.empty()) {
            const zip_int64_t count = zip_fread(stream, out.data(), out.size());
            if (count <= 0)
                throw damage(entry, count < 0 ? zip_file_strerror(stream) : "it ends early");
            out = out.subspan(count);
        }
    }

    /// libzip compares the checksum when a read meets the end.
    void requireEnd(const zip_stat_t& entry, zip_file_t* stream)
    {
        std::byte extra{};
        if (const zip_int64_t count = zip_fread(stream, &extra, 1); count != 0)
            throw damage(entry, count < 0 ? zip_file_strerror(stream) : "it is longer than stated");
    }

    /// libzip does not tell where a member's bytes start, but it shows, by fetching the first.
    std::uint64_t locate(const zip_stat_t& entry)
    {
        if (entry.size == 0)
            return 0;
        std::byte first{};
        readStream(entry, openStream(entry, ZIP_FL_COMPRESSED).get(), {&first, 1});
        if (entry.comp_size > input.file->size() - input.lastRead)
            throw damage(entry, "it runs past the end of the file");
        return input.lastRead;
    }

    std::uint64_t reserveSpill(std::uint64_t bytes)
    {
        if (!spill.isOpen()) {
            std::error_code error;
            spill = SystemFile::createTemporary(error);
            if (error)
                throw spillError(error);
        }
        return std::exchange(spillBytes, spillBytes + bytes);
    }

    void readSpill(std::uint64_t offset, std::span<std::byte> out) const
    {
        std::error_code error;
        if (spill.readAt(offset, out, error) < out.size())
            throw spillError(error ? error : std::make_error_code(std::errc::io_error));
    }

    void writeSpill(std::uint64_t offset, std::span<const std::byte> bytes) const
    {
        if (const std::error_code error = spill.writeAt(offset, bytes))
            throw spillError(error);
    }
};

class ZipArchive::Inflated final : public ByteSource {
public:
    Inflated(std::shared_ptr<State> archive, const zip_stat_t& entry)
        : ByteSource(archive->input.file->name(), entry.size), m_archive(std::move(archive)), m_entry(entry)
    {
    }

    ~Inflated() override
    {
        if (m_stream) {
            const std::scoped_lock lock(m_archive->mutex);
            m_stream.reset();
        }
    }

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const std::uint64_t end = offset + out.size();
        if (out.empty())
            return;
        if (end > m_ready) {
            const std::scoped_lock lock(m_archive->mutex);
            if (end <= memberHeadBytes && size() > memberHeadBytes) {
                std::ranges::copy(head().subspan(offset, out.size()), out.begin());
                return;
            }
            inflateTo(end);
        }
        if (m_memory.empty())
            m_archive->readSpill(m_spillStart + offset, out);
        else
            std::ranges::copy(std::span(m_memory).subspan(offset, out.size()), out.begin());
    }

    /// Has a stream of its own, so that thousands of members do not each keep one open.
    std::span<const std::byte> head() const
    {
        if (m_head.empty()) {
            std::vector<std::byte> bytes(memberHeadBytes);
            m_archive->readStream(m_entry, m_archive->openStream(m_entry).get(), bytes);
            m_head = std::move(bytes);
        }
        return m_head;
    }

    void inflateTo(std::uint64_t end) const
    {
        if (m_failure)
            std::rethrow_exception(m_failure);
        try {
            if (m_ready == 0)
                begin();
            while (m_ready < end)
                inflateStep();
        } catch (...) {
            m_failure = std::current_exception();
            throw;
        }
    }

    void begin() const
    {
        m_stream = m_archive->openStream(m_entry);
        if (size() <= inflatedBytesInMemory - m_archive->memoryBytes) {
            m_archive->memoryBytes += size();
            m_memory.resize(size());
        } else {
            m_spillStart = m_archive->reserveSpill(size());
        }
    }

    void inflateStep() const
    {
        std::vector<std::byte> bytes(std::min(inflationStepBytes, size() - m_ready));
        m_archive->readStream(m_entry, m_stream.get(), bytes);
        if (m_ready + bytes.size() == size()) {
            m_archive->requireEnd(m_entry, m_stream.get());
            m_stream.reset();
        }
        if (m_memory.empty())
            m_archive->writeSpill(m_spillStart + m_ready, bytes);
        else
            std::ranges::copy(bytes, m_memory.data() + m_ready);
        m_ready += bytes.size();
    }

    std::shared_ptr<State> m_archive;
    zip_stat_t m_entry;
    /// The bytes before this are final, and are read without the lock.
    mutable std::atomic<std::uint64_t> m_ready = 0;
    mutable ZipStream m_stream{nullptr, zip_fclose};
    mutable std::vector<std::byte> m_head;
    mutable std::vector<std::byte> m_memory;
    mutable std::uint64_t m_spillStart = 0;
    mutable std::exception_ptr m_failure;
};

bool looksLikeZip(std::string_view start)
{
    // The second is an archive with no members.
    return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

ZipArchive::ZipArchive(std::shared_ptr<const ByteSource> file) : m_state(std::make_shared<State>())
{
    State& state = *m_state;
    state.input.file = std::move(file);
    const std::string& name = state.input.file->name();

    zip_error_t error{};
    zip_source_t* source = zip_source_function_create(ZipInput::serve, &state.input, &error);
    if (source == nullptr)
        throw std::bad_alloc();
    state.zip.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    if (!state.zip) {
        zip_source_free(source);
        state.input.rethrowFailure();
        throw zipOpenError(*state.input.file, zip_error_code_zip(&error));
    }
    state.input.allowance = UINT64_MAX;

    std::uint64_t inflatedBytes = 0;
    for (zip_int64_t index = 0; index < zip_get_num_entries(state.zip.get(), 0); ++index) {
        zip_stat_t entry;
        if (zip_stat_index(state.zip.get(), index, ZIP_FL_ENC_RAW, &entry) != 0)
            throw zipOpenError(*state.input.file, ZIP_ER_INCONS);
        if (std::string_view(entry.name).ends_with('/'))
            continue;
        if (!state.entries.emplace(entry.name, entry).second)
            throw inputError("{} is damaged: it has two members named \"{}\".", name, excerpt(entry.name));
        if (entry.comp_method != ZIP_CM_STORE)
            inflatedBytes += std::min<std::uint64_t>(entry.size, maxInflatedBytes + 1);
    }
    if (inflatedBytes > maxInflatedBytes)
        throw readObstacle("{} would inflate to more than the limit of {}.", name,
                           bytesText(maxInflatedBytes));
    for (const auto& entry : state.entries)
        state.names.push_back(entry.first);
}

const std::vector<std::string>& ZipArchive::members() const
{
    return m_state->names;
}

bool ZipArchive::contains(std::string_view member) const
{
    return m_state->entries.contains(member);
}

void ZipArchive::requireIntactNames() const
{
    State& state = *m_state;
    const ByteSource& file = *state.input.file;
    const std::scoped_lock lock(state.mutex);
    // By index, because a name that has come to end in a slash is not among the members.
    for (zip_int64_t index = 0; index < zip_get_num_entries(state.zip.get(), 0); ++index) {
        zip_stat_t entry;
        if (zip_stat_index(state.zip.get(), index, ZIP_FL_ENC_RAW, &entry) != 0)
            throw zipOpenError(file, ZIP_ER_INCONS);
        if (entry.size == 0 || entry.encryption_method != ZIP_EM_NONE)
            continue;
        const std::optional<std::string> local = localZipName(file, state.locate(entry));
        if (!local)
            throw state.damage(entry, "its header is missing");
        // libzip replaces a name in an old encoding with its UTF-8 form, which has another length.
        if (*local != entry.name && local->size() == std::strlen(entry.name)) {
            throw inputError(
                "{} is damaged: its directory names a member \"{}\", but the member itself says \"{}\".",
                file.name(), excerpt(entry.name), excerpt(*local));
        }
    }
}

std::shared_ptr<const ByteSource> ZipArchive::open(std::string_view member) const
{
    State& state = *m_state;
    const std::shared_ptr<const ByteSource>& file = state.input.file;
    const auto found = state.entries.find(member);
    if (found == state.entries.end())
        throw inputError("{} is damaged: it lacks the member \"{}\".", file->name(), excerpt(member));
    const zip_stat_t& entry = found->second;
    const bool isStored = entry.comp_method == ZIP_CM_STORE;
    if (entry.encryption_method != ZIP_EM_NONE)
        throw inputError("{} is encrypted; unpack it first.", file->name());
    if (!isStored && entry.comp_method != ZIP_CM_DEFLATE) {
        throw inputError("{} compresses \"{}\" by zip method {}; only stored and deflated members are read.",
                         file->name(), excerpt(member), entry.comp_method);
    }

    const std::scoped_lock lock(state.mutex);
    if (entry.comp_size > file->size() ||
        (isStored ? entry.size != entry.comp_size : entry.size / maxDeflateRatio > entry.comp_size))
        throw state.damage(entry, "its stated size cannot be");
    std::weak_ptr<const ByteSource>& known = state.opened[entry.index];
    std::shared_ptr<const ByteSource> source = known.lock();
    if (!source && isStored)
        known = source = std::make_shared<ByteWindow>(file, state.locate(entry), entry.size);
    else if (!source)
        known = source = std::make_shared<Inflated>(m_state, entry);
    return source;
}

} // namespace quantloupe
