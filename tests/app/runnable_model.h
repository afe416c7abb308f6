#pragma once

#include "tests/support/small_llama.h"

#include <random>

namespace quantloupe::test {

/// A .npy of ids for SmallLlama.
inline void writeTokenIds(const fs::path& path, unsigned seed, int windows = 4, int context = 16)
{
    std::mt19937 random(seed);
    std::vector<std::int32_t> ids(static_cast<std::size_t>(windows) * context);
    for (std::int32_t& id : ids)
        id = static_cast<std::int32_t>(random() % 6);
    std::string header = "{'descr': '<i4', 'fortran_order': False, 'shape': (" + std::to_string(windows) +
                         ", " + std::to_string(context) + "), }";
    header.resize(117, ' ');
    writeFile(path, std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + '\n' + bytesOf(ids));
}

/// Its layers are strong enough to change its predictions. It has no tokenizer.
inline SmallLlama runnableLlama()
{
    SmallLlama llama;
    for (auto& [name, weight] : llama.weights) {
        for (float& value : weight.values)
            value = weight.shape.size() == 1 ? 1 + value : 5 * value;
    }
    llama.config["max_position_embeddings"] = 512;
    llama.files.clear();
    return llama;
}

/// The same, with a token for each byte and short windows, so that it reads any text quickly.
inline SmallLlama llamaOfBytes()
{
    SmallLlama llama = runnableLlama();
    llama.set("model.embed_tokens.weight", {256, 64});
    llama.set("lm_head.weight", {256, 64});
    llama.config["vocab_size"] = 256;
    llama.config["max_position_embeddings"] = 32;
    nlohmann::json& tokenizer = llama.files["tokenizer.json"];
    tokenizer["pre_tokenizer"] = {{"type", "ByteLevel"}, {"add_prefix_space", false}};
    tokenizer["decoder"]["type"] = "ByteLevel";
    tokenizer["model"] = {{"type", "BPE"}, {"merges", nlohmann::json::array()}};
    // Byte-level BPE spells each byte that is not printable as the next character from U+0100 on.
    for (int byte = 0, spare = 0x100; byte < 256; ++byte) {
        const bool isPrintable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        tokenizer["model"]["vocab"][QString(QChar(isPrintable ? byte : spare++)).toStdString()] = byte;
    }
    return llama;
}

/// Writes the model `m`, and `ids.npy` to run it on.
inline void writeRunnableModel(const fs::path& folder, const SmallLlama& llama = runnableLlama())
{
    llama.save(folder / "m");
    writeTokenIds(folder / "ids.npy", 1);
}

} // namespace quantloupe::test
