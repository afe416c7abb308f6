#pragma once

#include "core/base/byte_source.h"

#include <functional>

namespace quantloupe {

/// While it lives, it is shown all that the thread which made it reads from files. A job can thus look at
/// a file's raw bytes without reading them twice, whatever container and layout lie in between.
class ReadObserver {
public:
    using Callback =
        std::function<void(const ByteSource& file, std::uint64_t offset, std::span<const std::byte> bytes)>;

    explicit ReadObserver(Callback callback);
    ~ReadObserver();
    ReadObserver(const ReadObserver&) = delete;
    ReadObserver& operator=(const ReadObserver&) = delete;

private:
    Callback m_callback;
    const Callback* m_previous;
};

} // namespace quantloupe
