#include "core/base/sha256.h"

#include "core/base/error.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

namespace quantloupe {

std::string sha256Of(const ByteSource& source)
{
    constexpr std::uint64_t chunkBytes = 1 << 20;
    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    bool isSound = context && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1;
    std::vector<std::byte> chunk;
    for (std::uint64_t at = 0; isSound && at < source.size(); at += chunkBytes) {
        chunk.resize(std::min(chunkBytes, source.size() - at));
        source.read(at, chunk);
        isSound = EVP_DigestUpdate(context.get(), chunk.data(), chunk.size()) == 1;
    }
    std::array<unsigned char, 32> digest{};
    if (!isSound || EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) != 1)
        throw deviceError("OpenSSL cannot hash {}.", source.name());
    return fmt::format("{:02x}", fmt::join(digest, ""));
}

} // namespace quantloupe
