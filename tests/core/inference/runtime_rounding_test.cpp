// Which inputs of a copy are rounded, with which scales, and what is said about it.

#include "core/compute/backends.h"
#include "core/inference/runtime_rounding.h"
#include "tests/support/small_llama.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

constexpr const char* staticFp8Settings = R"({"quant_method": "fp8", "activation_scheme": "static"})";

/// A copy in which only the modules that a test names are FP8.
class PartlyFp8 {
public:
    explicit PartlyFp8(const char* settings)
    {
        m_model.config["quantization_config"] = Config::parse(settings);
    }

    void quantize(const std::string& module, const char* inputScale = nullptr, float value = 0)
    {
        const std::string name = "model.layers.0." + module;
        m_model.weights.erase(name + ".weight");
        m_model.otherArrays.push_back({name + ".weight", "F8_E4M3", {2, 64}, std::string(128, '\x38')});
        m_model.otherArrays.push_back(floatTensor(name + ".weight_scale", {2, 1}, {1, 1}));
        if (inputScale != nullptr)
            addScales(module + '.' + inputScale, {1}, {value});
    }

    void addScales(const std::string& name, const Shape& shape, const std::vector<float>& values)
    {
        m_model.otherArrays.push_back(floatTensor("model.layers.0." + name, shape, values));
    }

    void open(const RoundingOptions& options = {})
    {
        m_copy = m_model.save(m_folder.path());
        m_rounding = RuntimeRounding::ofCopy(*m_copy, options);
    }

    std::vector<float> input(const std::string& module, std::vector<float> row)
    {
        m_rounding->roundInput(*m_copy->find("model.layers.0." + module + ".weight"), 0,
                               {row.data(), 1, std::ssize(row), std::ssize(row)}, 1, m_execution);
        return row;
    }

    std::vector<float> cache(std::int64_t layer, RuntimeRounding::Cached cached, std::vector<float> row)
    {
        m_rounding->roundCache(layer, cached, {row.data(), 1, std::ssize(row), std::ssize(row)}, 1,
                               m_execution);
        return row;
    }

    /// Also fills `result`.
    QString findings() { return findingLines(m_rounding->describe(result)); }

    CandidateResult result{.name = "copy"};

private:
    SmallLlama m_model;
    Scratch m_folder;
    std::shared_ptr<const Checkpoint> m_copy;
    std::unique_ptr<RuntimeRounding> m_rounding;
    Execution m_execution{.backend = openBackend({.device = "cpu"})};
};

std::int64_t countRoundedInputs(const RuntimeRounding& rounding, const Checkpoint& checkpoint)
{
    return std::ranges::count_if(checkpoint.tensors,
                                 [&](const auto& tensor) { return rounding.roundsInputOf(*tensor); });
}

} // namespace

class RuntimeRoundingTest : public QObject {
    Q_OBJECT

    using Row = std::vector<float>;

private slots:
    void fusedWeightsAndExpertsShareTheLargestScale()
    {
        PartlyFp8 copy(staticFp8Settings);
        copy.quantize("self_attn.q_proj", "input_scale", 0.25F);
        copy.quantize("self_attn.k_proj", "input_scale", 0.5F);
        copy.quantize("self_attn.o_proj", "input_scale", 0.125F);
        copy.quantize("mlp.experts.0.up_proj", "input_scale", 1);
        copy.quantize("mlp.experts.1.gate_proj", "input_scale", 2);
        copy.quantize("mlp.experts.2.up_proj");
        copy.quantize("mlp.experts.0.down_proj", "input_scale", 4);
        copy.open();
        QCOMPARE(copy.input("self_attn.q_proj", {1e4F}), Row{224});
        QCOMPARE(copy.input("self_attn.o_proj", {1e4F, 1.03F}), (Row{56, 1}));
        QCOMPARE(copy.input("mlp.experts.0.up_proj", {1e4F}), Row{896});
        QCOMPARE(copy.input("mlp.experts.2.up_proj", {1e4F}), Row{896});
        QCOMPARE(copy.input("mlp.experts.0.down_proj", {1e4F}), Row{1792});
        QCOMPARE(copy.input("mlp.down_proj", {1.03F}), Row{1.03F});
        QCOMPARE(copy.findings(),
                 "warning clipped-activations model.layers.0.mlp.experts.*.down_proj.weight");
        QCOMPARE(copy.result.activations, "e4m3:tensor (static)");
        QCOMPARE(copy.result.kvCache, "none");
        QCOMPARE(copy.result.clippings.size(), 4U);
    }

    void slightClippingIsListedWithoutAWarning()
    {
        PartlyFp8 copy(staticFp8Settings);
        copy.quantize("mlp.down_proj", "input_scale", 1);
        copy.open();
        Row row(2000, 1);
        row[7] = -500;
        QCOMPARE(copy.input("mlp.down_proj", row)[7], -448.0F);
        QCOMPARE(copy.findings(), "");
        QCOMPARE(copy.result.clippings.at(0).limit, 448.0);
        QCOMPARE(copy.result.clippings.at(0).largest, 500.0);
        QCOMPARE(copy.result.clippings.at(0).clippedShare, 0.0005);
    }

    void missingAndUnusableScalesAreErrors()
    {
        PartlyFp8 copy(staticFp8Settings);
        copy.quantize("mlp.down_proj", "input_scale", 0);
        copy.quantize("self_attn.o_proj");
        copy.open();
        QCOMPARE(copy.findings(), "error bad-activation-scale model.layers.0.mlp.down_proj.input_scale\n"
                                  "error missing-activation-scale model.layers.0.self_attn.o_proj.weight");
        QCOMPARE(copy.result.activations, "none");
        copy.open({.activations = "int8:token"});
        QCOMPARE(copy.findings(), "");
        QCOMPARE(copy.input("mlp.down_proj", {127, 1.4F}), (Row{127, 1}));
    }

    void fbgemmBoundsItsScales()
    {
        PartlyFp8 copy(R"({"quant_method": "fbgemm_fp8", "activation_scale_ub": 896.0})");
        copy.quantize("mlp.down_proj");
        copy.open();
        QCOMPARE(copy.input("mlp.down_proj", {5000, 2.06F}), (Row{896, 2}));
        QCOMPARE(copy.findings(), "warning clipped-activations model.layers.0.mlp.down_proj.weight");
    }

    void theCacheTakesItsStoredScales()
    {
        using enum RuntimeRounding::Cached;
        PartlyFp8 copy(R"({"quant_method": "compressed-tensors",
                           "kv_cache_scheme": {"type": "float", "strategy": "attn_head"}})");
        copy.addScales("self_attn.k_scale", {2, 1, 1}, {0.5F, 2});
        copy.addScales("self_attn.v_scale", {1}, {4});
        copy.open();
        QCOMPARE(copy.cache(0, Keys, Row(4, 1e4F)), (Row{224, 224, 896, 896}));
        QCOMPARE(copy.cache(0, Values, {1e4F}), Row{1792});
        QCOMPARE(copy.cache(1, Keys, {1e4F}), Row{448});
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { copy.cache(0, Keys, Row(3)); }),
                        "k_scale has 2 scales");
        copy.open({.kvCache = "None"});
        QCOMPARE(copy.cache(0, Values, {1e4F}), Row{1e4F});
    }

    void whatIsNotSimulatedIsSaid()
    {
        PartlyFp8 copy(R"({"quant_method": "modelopt", "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN",
                           "kv_cache_quant_algo": "INT8"})");
        copy.open({.kvCache = "none"});
        QCOMPARE(copy.findings(), "warning not-simulated");
        copy.quantize("mlp.down_proj");
        copy.open();
        QCOMPARE(copy.findings(), "warning not-simulated");
        copy.open({.kvCache = "fp8"});
        QCOMPARE(copy.findings(), "");
        QCOMPARE(copy.result.kvCache, "e4m3:tensor (static, scale 1)");
    }

    void copiesThatNeedMoreAtRunTimeAreRefused()
    {
        PartlyFp8 rotated(R"({"quant_method": "compressed-tensors",
            "transform_config": {"config_groups": {"R4": {"apply": [{"location": "input"}]}}}})");
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { rotated.open(); }), "online transforms");
        PartlyFp8 smoothed("null");
        smoothed.addScales("mlp.down_proj.pre_quant_scale", {2}, {1, 2});
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { smoothed.open(); }), "down_proj.pre_quant_scale");
    }

    void anUnquantizedCopyRoundsItsLinearLayersOnRequest()
    {
        const Scratch folder;
        for (const auto& copy :
             {SmallLlama().save(folder / "plain"), SmallLlama().saveGguf(folder / "plain.gguf")}) {
            QCOMPARE(countRoundedInputs(*RuntimeRounding::ofCopy(*copy, {}), *copy), 0);
            QCOMPARE(countRoundedInputs(*RuntimeRounding::ofCopy(*copy, {.activations = "nvfp4"}), *copy),
                     14);
        }
    }

    void assignmentsRoundAsTheirLayoutDeclares()
    {
        const Scratch folder;
        SmallLlama model;
        model.set("model.layers.1.mlp.experts.0.down_proj.weight", {64, 96});
        const auto original = model.save(folder.path());
        const auto describe = [&](const Assignments& assignments, const RoundingOptions& options) {
            const auto rounding = RuntimeRounding::ofAssignments(*original, assignments, options);
            CandidateResult result;
            std::ignore = rounding->describe(result);
            return result.activations + " for " + std::to_string(countRoundedInputs(*rounding, *original));
        };
        Assignments blocks =
            assignSchemes(*original, {.scheme = parseScheme("e4m3:block16x16"), .layout = "fp8"});
        QCOMPARE(describe(blocks, {}), "e4m3:group16 for 15");
        QCOMPARE(describe(blocks, {.activations = "none"}), "none for 0");
        blocks.layout = nullptr;
        QCOMPARE(describe(blocks, {}), "none for 0");
        QCOMPARE(describe(blocks, {.activations = "FP8"}), "e4m3:group128 for 15");
        QCOMPARE(
            describe(assignSchemes(*original, {.scheme = parseScheme("e4m3:channel"), .target = "vllm"}), {}),
            "e4m3:channel for 1");
        QCOMPARE(
            describe(assignSchemes(*original, {.scheme = parseScheme("int4:group32"), .target = "vllm"}), {}),
            "none for 0");
    }

    void wrongOptionsAreNamed()
    {
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [] { RoundingOptions{.kvCache = "int8"}.validate(); }),
                        "--kv-cache takes none or a scheme");
    }
};

QUANTLOUPE_SUITE(RuntimeRoundingTest)

} // namespace quantloupe::test

#include "runtime_rounding_test.moc"
