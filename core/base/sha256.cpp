#include "core/base/sha256.h"

#include "core/base/error.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

namespace quantloupe {
namespace {

std::string hashOf(const EVP_MD* algorithm, const std::string& header, const ByteSource& source,
                   const OnBytesRead& onRead)
{
    constexpr std::uint64_t chunkBytes = 1 << 20;
    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    bool isSound = context && EVP_DigestInit_ex(context.get(), algorithm, nullptr) == 1 &&
                   EVP_DigestUpdate(context.get(), header.data(), header.size()) == 1;
    std::vector<std::byte> chunk;
    for (std::uint64_t at = 0; isSound && at < source.size(); at += chunkBytes) {
        chunk.resize(std::min(chunkBytes, source.size() - at));
        source.read(at, chunk);
        isSound = EVP_DigestUpdate(context.get(), chunk.data(), chunk.size()) == 1;
        if (onRead)
            onRead(chunk.size());
    }
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned length = 0;
    if (!isSound || EVP_DigestFinal_ex(context.get(), digest.data(), &length) != 1)
        throw deviceError("OpenSSL cannot hash {}.", source.name());
    return fmt::format("{:02x}", fmt::join(std::span(digest).first(length), ""));
}

} // namespace

std::string sha256Of(const ByteSource& source, const OnBytesRead& onRead)
{
    return hashOf(EVP_sha256(), "", source, onRead);
}

std::string gitHashOf(const ByteSource& source, const OnBytesRead& onRead)
{
    return hashOf(EVP_sha1(), fmt::format("blob {}", source.size()) + '\0', source, onRead);
}

} // namespace quantloupe
