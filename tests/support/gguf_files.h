#pragma once

// A GGUF writer that shares no code with the product's reader, and checks nothing.

#include "tests/support/files.h"

namespace quantloupe::test {

template <typename... Numbers>
std::string ggufNumbers(Numbers... numbers)
{
    return (bytesOf(std::vector{numbers}) + ...);
}

inline std::string ggufString(const std::string& text)
{
    return ggufNumbers<std::uint64_t>(text.size()) + text;
}

inline std::string ggufPair(const std::string& key, std::uint32_t type, const std::string& value)
{
    return ggufString(key) + ggufNumbers(type) + value;
}

inline std::string ggufArray(const std::string& key, std::uint32_t type, std::uint64_t count,
                             const std::string& items)
{
    return ggufPair(key, 9, ggufNumbers(type, count) + items);
}

struct GgufArray {
    std::string name;
    Shape shape; ///< Row-major.
    std::uint32_t type = 0;
    std::string bytes;
    std::uint64_t misplacedBy = 0;
};

inline std::string ggufBytes(const std::vector<std::string>& pairs,
                             const std::vector<GgufArray>& tensors = {}, std::int64_t alignment = 32)
{
    std::string header =
        "GGUF" + ggufNumbers<std::uint32_t, std::uint64_t, std::uint64_t>(3, tensors.size(), pairs.size());
    for (const std::string& pair : pairs)
        header += pair;
    std::string data;
    for (const GgufArray& tensor : tensors) {
        header += ggufString(tensor.name) + ggufNumbers<std::uint32_t>(tensor.shape.size()) +
                  bytesOf(Shape(tensor.shape.rbegin(), tensor.shape.rend())) +
                  ggufNumbers<std::uint32_t, std::uint64_t>(tensor.type, data.size() + tensor.misplacedBy);
        data += tensor.bytes;
        data.resize(roundUp(std::ssize(data), alignment));
    }
    header.resize(roundUp(std::ssize(header), alignment));
    return header + data;
}

} // namespace quantloupe::test
