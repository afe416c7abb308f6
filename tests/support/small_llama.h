#pragma once

// A whole Llama of two layers with a tokenizer, to plant faults in. It is saved as a folder or as a GGUF.

#include "core/opening/checkpoint.h"
#include "tests/support/gguf_files.h"

#include <QStringList>
#include <nlohmann/json.hpp>

namespace quantloupe::test {

struct SmallLlama {
    struct Weight {
        std::string ggufName;
        Shape shape;
        std::vector<float> values;
    };

    SmallLlama()
    {
        set("model.embed_tokens.weight", {6, 64}, "token_embd");
        set("lm_head.weight", {6, 64}, "output");
        set("model.norm.weight", {64}, "output_norm");
        for (const std::string layer : {"0.", "1."}) {
            const auto add = [&](const char* module, const Shape& shape, const char* inGguf) {
                set("model.layers." + layer + module + ".weight", shape, "blk." + layer + inGguf);
            };
            add("input_layernorm", {64}, "attn_norm");
            add("post_attention_layernorm", {64}, "ffn_norm");
            add("self_attn.q_proj", {64, 64}, "attn_q");
            add("self_attn.k_proj", {16, 64}, "attn_k");
            add("self_attn.v_proj", {16, 64}, "attn_v");
            add("self_attn.o_proj", {64, 64}, "attn_output");
            add("mlp.gate_proj", {96, 64}, "ffn_gate");
            add("mlp.up_proj", {96, 64}, "ffn_up");
            add("mlp.down_proj", {64, 96}, "ffn_down");
        }
    }

    void set(const std::string& name, const Shape& shape, const std::string& ggufModule = {})
    {
        Weight& weight = weights[name];
        weight = {ggufModule.empty() ? weight.ggufName : ggufModule + ".weight", shape,
                  gaussian(elementCount(shape), ++seed, 0.02F)};
    }

    void rename(const std::string& from, const std::string& to)
    {
        for (auto& [name, weight] : std::exchange(weights, {})) {
            const std::size_t at = name.find(from);
            weights[at == std::string::npos ? name : std::string(name).replace(at, from.size(), to)] = weight;
        }
    }

    std::vector<RawTensor> arrays() const
    {
        std::vector<RawTensor> all = otherArrays;
        for (const auto& [name, weight] : weights)
            all.push_back(floatTensor(name, weight.shape, weight.values, dtype));
        return all;
    }

    std::shared_ptr<const Checkpoint> save(const fs::path& folder) const
    {
        std::string bytes = safetensorsBytes(arrays());
        if (isMlx) {
            std::uint64_t length = 0;
            std::memcpy(&length, bytes.data(), sizeof length);
            nlohmann::json header = nlohmann::json::parse(bytes.substr(8, length));
            header["__metadata__"]["format"] = "mlx";
            bytes = safetensorsBytes(header.dump(), bytes.substr(8 + length));
        }
        writeFile(folder / "model.safetensors", bytes);
        writeFile(folder / "config.json", config.dump());
        for (const auto& [name, content] : files)
            writeFile(folder / name, content.dump());
        return Checkpoint::salvage(folder.string());
    }

    /// llama.cpp's converter interleaves the two halves of each head.
    static std::vector<float> interleaved(const Weight& weight, std::int64_t heads)
    {
        const std::int64_t size = weight.shape[0] / heads;
        std::vector<float> values;
        for (std::int64_t row = 0; row < weight.shape[0]; ++row) {
            const std::int64_t from = (row / size * size) + (row % 2 * size / 2) + (row % size / 2);
            const auto first = weight.values.begin() + (from * weight.shape[1]);
            values.insert(values.end(), first, first + weight.shape[1]);
        }
        return values;
    }

    std::shared_ptr<const Checkpoint> saveGguf(const fs::path& path) const
    {
        std::vector<std::string> pairs{
            ggufPair("general.architecture", 8, ggufString("llama")),
            ggufPair("tokenizer.ggml.model", 8, ggufString("gpt2")),
            ggufArray("tokenizer.ggml.token_type", 5, types.size(), bytesOf(types))};
        for (const auto& [key, count] : ggufCounts)
            pairs.push_back(ggufPair(key, 4, ggufNumbers(count)));
        std::string texts;
        for (const std::string& token : tokens)
            texts += ggufString(token);
        pairs.push_back(ggufArray("tokenizer.ggml.tokens", 8, tokens.size(), texts));
        if (hasMerges)
            pairs.push_back(ggufArray("tokenizer.ggml.merges", 8, 1, ggufString("a b")));
        std::vector<GgufArray> tensors;
        for (const auto& [name, weight] : weights) {
            const bool isKey = name.ends_with("k_proj.weight");
            const bool isPermuted = isKey || name.ends_with("q_proj.weight");
            tensors.push_back(
                {weight.ggufName, weight.shape, 0,
                 bytesOf(isPermuted ? interleaved(weight, isKey ? permutedKeyHeads : 8) : weight.values)});
        }
        writeFile(path, ggufBytes(pairs, tensors));
        return Checkpoint::salvage(path.string());
    }

    std::map<std::string, Weight> weights;
    std::vector<RawTensor> otherArrays;
    unsigned seed = 0;
    DType dtype = DType::F32;
    bool isMlx = false;
    nlohmann::json config =
        nlohmann::json::parse(R"({"model_type": "llama", "num_hidden_layers": 2, "vocab_size": 6,
        "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 8, "num_key_value_heads": 2,
        "tie_word_embeddings": false})");
    nlohmann::json::object_t files =
        nlohmann::json::parse(R"({"tokenizer_config.json": {"eos_token": "<end>"},
        "tokenizer.json": {"model": {"vocab": {"a": 0, "b": 1, "ab": 2, "c": 3}, "merges": ["a b"]}, "added_tokens": [
            {"id": 4, "content": "<start>", "special": true}, {"id": 5, "content": "<end>", "special": true}]}})")
            .get<nlohmann::json::object_t>();

    // Only for a GGUF.
    std::map<std::string, std::uint32_t> ggufCounts{{"llama.block_count", 2},
                                                    {"llama.embedding_length", 64},
                                                    {"llama.feed_forward_length", 96},
                                                    {"llama.attention.head_count", 8},
                                                    {"llama.attention.head_count_kv", 2},
                                                    {"tokenizer.ggml.eos_token_id", 5}};
    std::vector<std::string> tokens{"a", "b", "ab", "c", "<start>", "<end>"};
    std::vector<std::int32_t> types{1, 1, 1, 1, 3, 3};
    bool hasMerges = true;
    std::int64_t permutedKeyHeads = 2;
};

/// A line for each finding: its severity, its code, and its tensor if it has one.
inline QString findingLines(std::span<const Finding> findings)
{
    QStringList lines;
    for (const Finding& finding : findings) {
        lines << QString::fromStdString(std::string(severityName(finding.severity)) + ' ' +
                                        std::string(spellingOf(finding.code)) + ' ' +
                                        finding.tensor.value_or(""))
                     .trimmed();
    }
    return lines.join('\n');
}

} // namespace quantloupe::test
