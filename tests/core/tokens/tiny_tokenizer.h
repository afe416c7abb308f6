#pragma once

#include "core/tokens/tokenizer.h"
#include "tests/support/files.h"

#include <nlohmann/json.hpp>

namespace quantloupe::test {

/// The letters a to z are 0 to 25, a line feed is 26, a carriage return 27, and "<s>" 28. Nothing merges.
inline Config letterTokenizer(bool addsBos = false)
{
    Config document = Config::parse(R"({"added_tokens": [{"id": 28, "content": "<s>"}],
        "model": {"type": "BPE", "vocab": {"\n": 26, "\r": 27, "<s>": 28}, "unk_token": "<s>", "merges": []}})");
    for (char letter = 'a'; letter <= 'z'; ++letter)
        document["model"]["vocab"][std::string(1, letter)] = letter - 'a';
    if (addsBos) {
        document["post_processor"] = Config::parse(R"({"type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
            "special_tokens": {"<s>": {"ids": [28]}}})");
    }
    return document;
}

/// A null `tokenizer` is not written.
inline std::shared_ptr<const Checkpoint> modelWithTokenizer(const fs::path& folder, const Config& tokenizer)
{
    writeFile(folder / "model.safetensors", safetensorsBytes({floatTensor("weight", {2}, {1, 2})}));
    if (!tokenizer.is_null())
        writeFile(folder / "tokenizer.json", tokenizer.dump());
    return Checkpoint::open(folder.string());
}

} // namespace quantloupe::test
