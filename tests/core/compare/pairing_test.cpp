// Each copy is arranged here as its converter does it, so a pair must decode to equal values.

#include "core/compare/pairing.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <numeric>
#include <random>

namespace quantloupe::test {
namespace {

using PairedModel = std::shared_ptr<const Checkpoint>;

/// A tensor whose every value tells its name and position.
RawTensor numbered(const std::string& name, const Shape& shape)
{
    std::vector<float> values(elementCount(shape));
    std::iota(values.begin(), values.end(), static_cast<float>(std::hash<std::string>()(name) % 1'000'000));
    return floatTensor(name, shape, values);
}

/// Element [i, j, k] of the result is element `from(i, j, k)` of the sources laid end to end.
RawTensor arranged(const std::string& name, const Shape& shape, const std::vector<RawTensor>& sources,
                   const std::function<std::int64_t(std::int64_t, std::int64_t, std::int64_t)>& from = {})
{
    RawTensor result{name, sources.front().dtype, shape};
    for (const RawTensor& source : sources)
        result.bytes += source.bytes;
    if (!from)
        return result;
    const std::vector<float> all = result.as<float>();
    const std::int64_t middle = shape.size() > 1 ? shape[1] : 1;
    const std::int64_t last = shape.size() > 2 ? shape[2] : 1;
    std::vector<float> values(elementCount(shape));
    for (std::int64_t at = 0; at < std::ssize(values); ++at)
        values[at] = all.at(from(at / last / middle, at / last % middle, at % last));
    return floatTensor(name, shape, values);
}

RawTensor renamedTo(const std::string& name, const RawTensor& tensor)
{
    return arranged(name, tensor.shape, {tensor});
}

/// GGUF's row 2j + t of a head is the original's row t * head / 2 + j.
RawTensor permutedTo(const std::string& name, const RawTensor& tensor, std::int64_t head)
{
    const std::int64_t width = tensor.shape.size() > 1 ? tensor.shape[1] : 1;
    return arranged(name, tensor.shape, {tensor}, [&](auto row, auto col, auto) {
        return (((row / head * head) + (row % 2 * head / 2) + (row % head / 2)) * width) + col;
    });
}

QString codesOf(const Pairing& pairing)
{
    QStringList codes;
    for (const Finding& finding : pairing.findings) {
        codes << QString::fromStdString(std::string(severityName(finding.severity)) + ' ' +
                                        std::string(spellingOf(finding.code)) + ' ' +
                                        finding.tensor.value_or("-"));
    }
    return codes.join(", ");
}

/// The first pair that differs anywhere in some seeded rectangles, or "".
QString firstMismatch(const Pairing& pairing)
{
    std::mt19937 random(1); // NOLINT(cert-msc*): a test must repeat.
    DecodeContext context;
    for (const auto& [original, other, names] : pairing.pairs) {
        const TensorInfo& info = original->info();
        if (other->info().shape != info.shape || other->info().inputsFirst != info.inputsFirst)
            return QString::fromStdString("the shape of " + info.name);
        const Extent extent = info.storedExtent();
        for (std::int64_t tried = 0; tried < 30; ++tried) {
            const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
            Rect rect = Rect::whole(extent, tried % info.matrices());
            if (tried >= info.matrices()) {
                rect = rect.intersected({0, below(extent.rows), below(extent.cols), 1 + below(extent.rows),
                                         1 + below(extent.cols)});
            }
            std::vector<float> ours(rect.area());
            std::vector<float> theirs(rect.area());
            original->decode(rect, ours.data(), context);
            other->decode(rect, theirs.data(), context);
            if (ours != theirs)
                return QString::fromStdString(info.name);
        }
    }
    return {};
}

class PairingTest : public QObject {
    Q_OBJECT

    PairedModel folder(const std::vector<RawTensor>& tensors, const std::string& config = "{}")
    {
        const fs::path path = m_scratch / std::to_string(++m_models);
        writeFile(path / "model.safetensors", safetensorsBytes(tensors));
        writeFile(path / "config.json", config);
        return Checkpoint::open(path.string());
    }

    /// Of F32 tensors, with two heads for queries and one for keys.
    PairedModel gguf(const std::string& architecture, const std::vector<RawTensor>& tensors)
    {
        std::vector<GgufArray> arrays;
        arrays.reserve(tensors.size());
        for (const RawTensor& tensor : tensors)
            arrays.push_back({tensor.name, tensor.shape, 0, tensor.bytes});
        const fs::path path = m_scratch / (std::to_string(++m_models) + ".gguf");
        writeFile(path, ggufBytes({ggufPair("general.architecture", 8, ggufString(architecture)),
                                   ggufPair(architecture + ".attention.head_count", 4, ggufNumbers(2U)),
                                   ggufPair(architecture + ".attention.head_count_kv", 4, ggufNumbers(1U))},
                                  arrays));
        return Checkpoint::open(path.string());
    }

    static void verifyBothWays(const PairedModel& left, const PairedModel& right,
                               const std::vector<std::string>& maps = {})
    {
        for (const auto& [original, other] : {std::pair(left, right), std::pair(right, left)}) {
            const Pairing pairing = pairTensors(*original, *other, {.maps = maps});
            QCOMPARE(codesOf(pairing), "");
            QCOMPARE(pairing.pairs.size(), original->tensors.size());
            QCOMPARE(firstMismatch(pairing), "");
        }
    }

    Scratch m_scratch;
    int m_models = 0;

private slots:
    void seesThroughPrefixes()
    {
        const RawTensor weight = numbered("layers.0.fc.weight", {3, 4});
        for (const std::string prefix : {"model.", "model.diffusion_model.", "_orig_mod.transformer.",
                                         "base_model.model.language_model."})
            verifyBothWays(folder({weight}), folder({renamedTo(prefix + weight.name, weight)}));
    }

    void neverPairsAmbiguously()
    {
        const auto two =
            folder({numbered("model.a", {2}), numbered("transformer.a", {2}), numbered("b", {2})});
        const auto one = folder({numbered("a", {2}), numbered("b", {2})});
        QCOMPARE(codesOf(pairTensors(*two, *one, {})),
                 "error lost-tensor model.a, error lost-tensor transformer.a, note new-tensor a");
        QCOMPARE(pairTensors(*one, *two, {}).pairs.size(), 1U);
        QCOMPARE(codesOf(pairTensors(*two, *one, {.filter = {.include = {"b"}}})), "");
    }

    void mapsEitherSide()
    {
        const RawTensor weight = numbered("net.blocks.7.kernel", {3, 4});
        const auto original = folder({weight});
        const auto other = folder({renamedTo("layers.7.weight", weight)});
        QCOMPARE(codesOf(pairTensors(*original, *other, {})), "error nothing-paired -");
        verifyBothWays(original, other, {R"(^net\.blocks\.(\d+)=layers.$1)", "kernel=weight"});
        verifyBothWays(original, other, {R"(layers\.(?=\d)(\d+)=net.blocks.\1)", "kernel=weight"});
        for (const std::string map : {"kernel", "=weight", "(=x"})
            VERIFY_CONTAINS(
                refusal(Error::Kind::Usage, [&] { pairTensors(*original, *other, {.maps = {map}}); }),
                "--map");
    }

    void permutesOnlyWhereLlamaCppDoes()
    {
        const RawTensor q = numbered("model.layers.0.self_attn.q_proj.weight", {12, 5});
        const RawTensor bias = numbered("model.layers.0.self_attn.q_proj.bias", {12});
        const RawTensor k = numbered("model.layers.0.self_attn.k_proj.weight", {6, 5});
        const RawTensor v = numbered("model.layers.0.self_attn.v_proj.weight", {6, 5});
        const auto llama =
            gguf("llama", {permutedTo("blk.0.attn_q.weight", q, 6), permutedTo("blk.0.attn_q.bias", bias, 6),
                           permutedTo("blk.0.attn_k.weight", k, 6), renamedTo("blk.0.attn_v.weight", v)});
        const auto original = folder({q, bias, k, v});
        verifyBothWays(original, llama);
        verifyBothWays(llama, llama);
        verifyBothWays(folder({q}), gguf("qwen2", {renamedTo("blk.0.attn_q.weight", q)}));
        const auto fused = folder({arranged("layers.0.self_attn.qkv_proj.weight", {24, 5}, {q, k, v}), bias});
        verifyBothWays(original, fused);
        verifyBothWays(llama, fused);
        for (const char* family : {"baichuan", "deci", "granitehybrid"})
            verifyBothWays(folder({q}), gguf(family, {permutedTo("blk.0.attn_q.weight", q, 6)}));
    }

    void pairsTensorsTakenOutOfAGguf()
    {
        const RawTensor q = numbered("model.layers.0.self_attn.q_proj.weight", {12, 5});
        const RawTensor k = numbered("model.layers.0.self_attn.k_proj.weight", {6, 5});
        const std::vector taken{permutedTo("blk.0.attn_q.weight", q, 6),
                                permutedTo("blk.0.attn_k.weight", k, 6)};
        const std::string config =
            R"({"model_type": "mistral", "num_attention_heads": 2, "num_key_value_heads": 1})";
        verifyBothWays(folder({q, k}, config), folder(taken));
        verifyBothWays(gguf("llama", taken), folder(taken));
        verifyBothWays(folder({q}), folder({renamedTo("blk.0.attn_q.weight", q)}));
    }

    void repeatsTheErrorsOfTheCopy()
    {
        const auto codes = [](const char* name) { return RawTensor{name, "F8_E4M3", {2, 2}, "8888"}; };
        const auto original = folder({numbered("a.weight", {2, 2}), numbered("b.weight", {2, 2})});
        const auto copy =
            folder({codes("model.a.weight"), numbered("model.a.weight_scale", {1}), codes("model.b.weight")});
        QCOMPARE(codesOf(pairTensors(*original, *copy, {})), "error missing-scale model.b.weight");
        QCOMPARE(codesOf(pairTensors(*original, *copy, {.filter = {.exclude = {"b.*"}}})), "");
        QCOMPARE(codesOf(pairTensors(*copy, *original, {})), "note not-compared model.b.weight");
    }

    void undoesGemmasNormsAndPadding()
    {
        const RawTensor embeddings = numbered("model.embed_tokens.weight", {6, 3});
        const auto original = folder(
            {embeddings, floatTensor("model.layers.0.pre_feedforward_layernorm.weight", {2}, {0.5, -1})});
        const auto other = gguf("gemma3", {arranged("token_embd.weight", {4, 3}, {embeddings},
                                                    [](auto row, auto col, auto) { return (row * 3) + col; }),
                                           floatTensor("blk.0.ffn_norm.weight", {2}, {1.5, 0})});
        const Pairing pairing = pairTensors(*original, *other, {});
        QCOMPARE(codesOf(pairing), "note padded-vocabulary model.embed_tokens.weight");
        QCOMPARE(firstMismatch(pairing), "");
        QCOMPARE(firstMismatch(pairTensors(*other, *original, {})), "");
    }

    void turnsGpt2sConv1d()
    {
        const RawTensor square = numbered("h.0.attn.c_proj.weight", {4, 4});
        const RawTensor wide = numbered("h.0.mlp.c_fc.weight", {4, 8});
        const auto original = folder({square, wide}, R"({"model_type": "gpt2"})");
        verifyBothWays(original,
                       gguf("gpt2", {arranged("blk.0.attn_output.weight", {4, 4}, {square},
                                              [](auto row, auto col, auto) { return (col * 4) + row; }),
                                     arranged("blk.0.ffn_up.weight", {8, 4}, {wide},
                                              [](auto row, auto col, auto) { return (col * 8) + row; })}));
        verifyBothWays(original, folder({square, wide}));
    }

    void linesUpExpertsInEveryForm()
    {
        std::vector<RawTensor> gates;
        std::vector<RawTensor> ups;
        std::vector<RawTensor> downs;
        std::vector<RawTensor> all;
        for (const std::string expert : {"0", "1"}) {
            const std::string module = "model.layers.0.block_sparse_moe.experts." + expert;
            all.push_back(gates.emplace_back(numbered(module + ".w1.weight", {3, 6})));
            all.push_back(ups.emplace_back(numbered(module + ".w3.weight", {3, 6})));
            all.push_back(downs.emplace_back(numbered(module + ".w2.weight", {6, 3})));
        }
        const std::string experts = "model.layers.0.mlp.experts.";
        const RawTensor gateUp =
            arranged(experts + "gate_up_proj", {2, 6, 6}, {gates[0], ups[0], gates[1], ups[1]});
        const RawTensor down = arranged(experts + "down_proj", {2, 6, 3}, downs);
        const RawTensor turnedDown = arranged(down.name, {2, 3, 6}, {down},
                                              [](auto e, auto i, auto h) { return (e * 18) + (h * 3) + i; });
        const std::vector forms{
            folder(all), folder({gateUp, down}),
            folder({arranged(gateUp.name, {2, 6, 6}, {gateUp},
                             [](auto e, auto h, auto i) { return (e * 36) + (i * 6) + h; }),
                    turnedDown}),
            folder({arranged("layers.0.mlp.switch_mlp.gate_proj.weight", {2, 3, 6}, gates),
                    arranged("layers.0.mlp.switch_mlp.up_proj.weight", {2, 3, 6}, ups),
                    renamedTo("layers.0.mlp.switch_mlp.down_proj.weight", down)}),
            gguf("llama", {arranged("blk.0.ffn_gate_exps.weight", {2, 3, 6}, gates),
                           arranged("blk.0.ffn_up_exps.weight", {2, 3, 6}, ups),
                           renamedTo("blk.0.ffn_down_exps.weight", down)})};
        for (const PairedModel& left : forms) {
            for (const PairedModel& right : forms)
                verifyBothWays(left, right);
        }
        const RawTensor byTurns = arranged(gateUp.name, {2, 6, 6}, {gateUp}, [](auto e, auto h, auto i) {
            return (e * 36) + (((i % 2 * 3) + (i / 2)) * 6) + h;
        });
        verifyBothWays(folder({byTurns, turnedDown}, R"({"model_type": "gpt_oss"})"), forms.back());

        all.pop_back();
        const Pairing pairing = pairTensors(*forms[1], *folder(all), {});
        VERIFY_CONTAINS(QString::fromStdString(pairing.findings.at(0).message), "experts.1.down_proj");
    }

    void splitsGptOssBiases()
    {
        const RawTensor bias = numbered("model.layers.0.mlp.experts.gate_up_proj_bias", {2, 6});
        verifyBothWays(
            folder({bias}),
            gguf("gpt-oss", {arranged("blk.0.ffn_gate_exps.bias", {2, 3}, {bias},
                                      [](auto e, auto i, auto) { return (e * 6) + (2 * i); }),
                             arranged("blk.0.ffn_up_exps.bias", {2, 3}, {bias},
                                      [](auto e, auto i, auto) { return (e * 6) + (2 * i) + 1; })}));
    }

    void joinsDeepSeeksLatentAttention()
    {
        // Two heads, of 3 rows for keys and 2 for values.
        const RawTensor both = numbered("model.layers.0.self_attn.kv_b_proj.weight", {10, 4});
        verifyBothWays(folder({both}),
                       gguf("deepseek2",
                            {arranged("blk.0.attn_k_b.weight", {2, 4, 3}, {both},
                                      [](auto h, auto c, auto r) { return (((h * 5) + r) * 4) + c; }),
                             arranged("blk.0.attn_v_b.weight", {2, 2, 4}, {both},
                                      [](auto h, auto r, auto c) { return (((h * 5) + 3 + r) * 4) + c; })}));
    }

    void forwardsScalesAndBytes()
    {
        const auto original = folder(
            {numbered("mlp.gate_proj.weight", {128, 256}), numbered("mlp.up_proj.weight", {128, 256})});
        const auto other =
            folder({{"mlp.gate_up_proj.weight",
                     "F8_E4M3",
                     {256, 256},
                     std::string(32768, '\x38') + std::string(32768, '\x40')},
                    floatTensor("mlp.gate_up_proj.weight_scale_inv", {2, 2}, {1, 2, 3, 4})},
                   R"({"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}})");
        const auto up = pairTensors(*original, *other, {}).pairs.at(1).other;
        QCOMPARE(up->info().layout, "fp8-block");
        QCOMPARE(up->info().storedBytes, 32768U + 8);
        QVERIFY(up->planes() != nullptr && up->planes()->tile() == Extent(128, 128));
        std::vector<float> scales(2);
        up->planes()->readScales({0, 0, 0, 1, 2}, scales.data());
        QCOMPARE(scales, std::vector<float>({3, 4}));
        std::uint8_t code = 0;
        up->planes()->readCodes({0, 0, 0, 1, 1}, &code);
        QCOMPARE(code, 0x40);
    }

    void leavesRealDifferencesOfShape()
    {
        const Pairing pairing =
            pairTensors(*folder({numbered("a", {2, 3})}), *folder({numbered("a", {3, 2})}), {});
        QCOMPARE(pairing.pairs.at(0).other->info().shape, Shape({3, 2}));
    }

    void needsNoTiedHeadOrBuffer()
    {
        const RawTensor embeddings = numbered("model.embed_tokens.weight", {4, 2});
        const std::vector tensors{embeddings, numbered("lm_head.weight", {4, 2}),
                                  numbered("model.rotary_emb.inv_freq", {2})};
        const auto other =
            gguf("llama", {renamedTo("token_embd.weight", embeddings), numbered("rope_freqs.weight", {2})});
        const QString buffers =
            ", note unneeded-tensor model.rotary_emb.inv_freq, note unneeded-tensor rope_freqs.weight";
        QCOMPARE(codesOf(pairTensors(*folder(tensors, R"({"tie_word_embeddings": true})"), *other, {})),
                 "note unneeded-tensor lm_head.weight" + buffers);
        QCOMPARE(codesOf(pairTensors(*folder(tensors, R"({"tie_word_embeddings": false})"), *other, {})),
                 "error lost-tensor lm_head.weight" + buffers);
    }

    void aHeadIsTiedByItsValuesWhereConfigsDoNotSettleIt()
    {
        const RawTensor embeddings = numbered("model.embed_tokens.weight", {4, 2});
        const RawTensor trained = numbered("lm_head.weight", {4, 2});
        const RawTensor tied = renamedTo("lm_head.weight", embeddings);
        const auto codes = [&](const RawTensor& head, const char* config, const char* copyConfig) {
            return codesOf(
                pairTensors(*folder({embeddings, head}, config), *folder({embeddings}, copyConfig), {}));
        };
        const char* ties = R"({"tie_word_embeddings": true})";
        const char* unties = R"({"tie_word_embeddings": false})";
        QCOMPARE(codes(tied, "{}", "{}"), "note unneeded-tensor lm_head.weight");
        QCOMPARE(codes(trained, "{}", "{}"), "error lost-tensor lm_head.weight");
        QCOMPARE(codes(tied, unties, ties), "note unneeded-tensor lm_head.weight");
        QCOMPARE(codes(trained, unties, ties), "error lost-tensor lm_head.weight");
        QCOMPARE(codes(tied, unties, "{}"), "error lost-tensor lm_head.weight");
        QCOMPARE(codes(tied, ties, unties), "error lost-tensor lm_head.weight");
    }

    void onlyWhatTheModelNeedsIsAnErrorToLose()
    {
        const auto codes = [&](const std::string& lost, const std::string& kept = "layers.0.fc.weight",
                               const char* copyConfig = "{}") {
            const RawTensor shared = numbered(kept, {2, 2});
            const auto original = folder({shared, numbered(lost, {2, 2})}, R"({"num_hidden_layers": 2})");
            return codesOf(pairTensors(*original, *folder({shared}, copyConfig), {})).section(' ', 0, 1);
        };
        QCOMPARE(codes("layers.1.fc.weight"), "error lost-tensor");
        for (const char* name :
             {"bn.num_batches_tracked", "rope.freqs", "optimizer.0.exp_avg", "vae.fc.weight"})
            QCOMPARE(codes(name), "note unneeded-tensor");
        for (const char* name :
             {"layers.2.fc.weight", "mtp.fc.weight", "visual.fc.weight", "pooler.dense.weight"})
            QCOMPARE(codes(name), "warning lost-tensor");
        QCOMPARE(codes("vae.fc.weight", "vae.out.weight"), "error lost-tensor");
        QCOMPARE(codes("visual.fc.weight", "visual.out.weight"), "error lost-tensor");
        QCOMPARE(codes("visual.fc.weight", "fc.weight", R"({"vision_config": {}})"), "error lost-tensor");
    }

    void anUnknownGgufNameIsNoLossUnlessMostAreUnknown()
    {
        const auto codes = [&](std::int64_t rows, const std::string& stored) {
            const RawTensor embeddings = numbered("model.embed_tokens.weight", {4, 2});
            const RawTensor mixer = numbered("model.layers.0.mixer.in_proj.weight", {rows, 2});
            const auto other =
                gguf("mamba", {renamedTo("token_embd.weight", embeddings), renamedTo(stored, mixer)});
            return codesOf(pairTensors(*folder({embeddings, mixer}), *other, {})).section(' ', 0, 1);
        };
        QCOMPARE(codes(2, "blk.0.ssm_in.weight"), "warning not-compared");
        QCOMPARE(codes(2, "blk.0.ffn_up.weight"), "error lost-tensor");
        QCOMPARE(codes(8, "blk.0.ssm_in.weight"), "error lost-tensor");
    }
};

} // namespace

QUANTLOUPE_SUITE(PairingTest)

} // namespace quantloupe::test

#include "pairing_test.moc"
