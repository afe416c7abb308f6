#include "core/planning/planner.h"

#include "core/analysis/analyze.h"
#include "core/compute/backends.h"
#include "core/report/plan_json.h"
#include "core/writing/quantize.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>
#include <set>

namespace quantloupe::test {
namespace {

/// As the first release wrote it. It must open for ever, so never change it.
constexpr std::string_view planOfVersion1 = R"({
  "schema": "quantloupe.plan/1",
  "version": "0.1.0",
  "checkpoint": "tiny",
  "backend": "cpu/avx2",
  "layout": "compressed-tensors",
  "target": "vllm",
  "bytes": 9000,
  "bits_per_weight": 10.25,
  "measure": "relative_error",
  "error": 40.5,
  "tensors": [
    {"name":"layers.0.o_proj.weight","scheme":"int4:group32:scale=bf16","elements":4096,"bytes":2320,"error":40.5},
    {"name":"layers.1.o_proj.weight","scheme":"keep","elements":4096,"bytes":8192,"error":0.0}
  ],
  "findings": [
    {"code":"layers-alike","severity":"note","tensor":null,"message":"Alike."}
  ]
}
)";

Execution planningExecution()
{
    return {openBackend({"cpu"})};
}

Budget bitsBudget(double bits)
{
    return {Budget::Kind::BitsPerWeight, bits};
}

/// Its tails grow with `outlier`, and so does its error.
RawTensor layerToPlan(const std::string& module, const Shape& shape, unsigned seed, float outlier = 1)
{
    std::vector<float> values = gaussian(elementCount(shape), seed);
    for (std::size_t index = 0; index < values.size(); index += 37)
        values[index] *= outlier;
    return floatTensor(module + ".weight", shape, values, DType::BF16);
}

std::shared_ptr<const Checkpoint> modelToPlan(const Scratch& scratch, const std::vector<RawTensor>& tensors)
{
    writeFile(scratch / "model/model.safetensors", safetensorsBytes(tensors));
    writeFile(scratch / "model/config.json", R"({"model_type": "llama"})");
    writeFile(scratch / "model/tokenizer.json", std::string(3000, ' ') + "{}");
    return Checkpoint::open(scratch / "model");
}

std::map<std::string, std::string> schemesOfPlan(const Plan& plan)
{
    std::map<std::string, std::string> schemes;
    for (const PlannedTensor& tensor : plan.tensors)
        schemes[tensor.name.substr(0, tensor.name.rfind('.'))] = tensor.scheme;
    return schemes;
}

bool planNotes(const Plan& plan, const std::string& code)
{
    return std::ranges::count(plan.findings, parseFindingCode(code), &Finding::code) == 1;
}

/// Every assignment of the analysed schemes and `keep` to BF16 layers.
std::vector<FrontierPoint> allPlans(const Checkpoint& model, const Analysis& analysis, bool withBytes)
{
    const std::size_t choices = analysis.schemes.size() + 1;
    const auto count = static_cast<std::size_t>(std::pow(choices, analysis.tensors.size()));
    std::vector<FrontierPoint> plans(count);
    for (std::size_t number = 0; number < count; ++number) {
        Plan plan;
        std::uint64_t bits = 0;
        std::uint64_t elements = 0;
        std::size_t digits = number;
        for (const TensorAnalysis& tensor : analysis.tensors) {
            const std::size_t choice = std::exchange(digits, digits / choices) % choices;
            elements += elementCount(tensor.shape);
            bits += choice == 0 ? 16 * elementCount(tensor.shape) : tensor.results[choice - 1].storedBits;
            plan.tensors.push_back({tensor.name, choice == 0 ? "keep" : analysis.schemes[choice - 1]});
            if (choice == 0)
                continue;
            const ErrorStats& errors = tensor.results[choice - 1].errors;
            plans[number].error += errors.weightedNoise.value_or(
                errors.noise / (errors.signal / static_cast<double>(errors.count)));
        }
        plans[number].bitsPerWeight = static_cast<double>(bits) / static_cast<double>(elements);
        const bool hasSize = withBytes && number > 0;
        plans[number].bytes =
            hasSize ? quantizedBytes(model, assignSchemes(model, {.plan = plan})) : UINT64_MAX;
    }
    return plans;
}

template <typename Fits>
double leastErrorAmong(const std::vector<FrontierPoint>& plans, Fits fits)
{
    double least = INFINITY;
    for (const FrontierPoint& plan : plans)
        least = fits(plan) ? std::min(least, plan.error) : least;
    return least;
}

} // namespace

class PlannerTest : public QObject {
    Q_OBJECT

private slots:
    void equalsBruteForce()
    {
        for (unsigned seed = 0; seed < 8; ++seed) {
            std::mt19937 random(seed);
            const Scratch scratch;
            std::vector<RawTensor> layers;
            std::vector<RawTensor> weights;
            for (unsigned layer = 0; layer < 5; ++layer) {
                const std::string module = "layers." + std::to_string(layer) + ".o_proj";
                const auto rows = static_cast<std::int64_t>(16 + (random() % 100));
                layers.push_back(
                    layerToPlan(module, {rows, 64}, random(), static_cast<float>(1 + (random() % 9))));
                weights.push_back(floatTensor(module + ".weight.in_sq", {64},
                                              std::vector(64, static_cast<float>(1 + (random() % 500)))));
                weights.push_back(floatTensor(module + ".weight.out_sq", {rows}, std::vector(rows, 1.0F)));
            }
            const auto model = modelToPlan(scratch, layers);
            writeFile(scratch / "importance", safetensorsBytes(weights));
            const PlanRequest request{
                .schemes = parseSchemes("int3:channel,int4:group32:asym,e4m3:channel"),
                .importance = seed % 2 == 0 ? Importance::open(scratch / "importance", *model) : nullptr};
            const auto planner = Planner::measure(model, request, planningExecution());
            const Analysis analysis = analyze(
                *model, {.schemes = request.schemes, .importance = request.importance}, planningExecution());
            const bool withBytes = seed < 2;
            const std::vector<FrontierPoint> plans = allPlans(*model, analysis, withBytes);

            // Budgets that some plan meets exactly are the hardest.
            for (std::size_t number = 1; number < plans.size(); number += 31) {
                const FrontierPoint& limit = plans[number];
                Plan plan = planner->solve(bitsBudget(limit.bitsPerWeight));
                QVERIFY(plan.bitsPerWeight <= limit.bitsPerWeight);
                QCOMPARE(plan.error, leastErrorAmong(plans, [&](const FrontierPoint& other) {
                             return other.bitsPerWeight <= limit.bitsPerWeight;
                         }));
                if (!withBytes)
                    continue;
                plan = planner->solve({Budget::Kind::Bytes, static_cast<double>(limit.bytes)});
                QVERIFY(plan.bytes <= limit.bytes);
                QCOMPARE(plan.error, leastErrorAmong(plans, [&](const FrontierPoint& other) {
                             return other.bytes <= limit.bytes;
                         }));
            }
        }
    }

    void keepsToSetsShapesAndPins()
    {
        const Scratch scratch;
        const auto model = modelToPlan(
            scratch, {layerToPlan("embed_tokens", {64, 64}, 1), layerToPlan("l.0.q_proj", {64, 64}, 2),
                      layerToPlan("l.0.k_proj", {16, 64}, 3, 30), layerToPlan("l.0.o_proj", {64, 64}, 4),
                      layerToPlan("l.0.down_proj", {64, 48}, 5)});
        const auto planner = Planner::measure(model, {.schemes = parseSchemes("int4:group32,int8:channel")},
                                              planningExecution());
        using Texts = std::vector<std::string>;
        QCOMPARE(planner->choicesFor("l.0.down_proj.weight"), (Texts{"int8:channel", "keep"}));
        QCOMPARE(planner->choicesFor("embed_tokens.weight"), Texts());
        for (const FrontierPoint& point : planner->frontier()) {
            const Plan plan = planner->solve(bitsBudget(point.bitsPerWeight));
            QCOMPARE(plan.error, point.error);
            QCOMPARE(schemesOfPlan(plan).at("l.0.q_proj"), schemesOfPlan(plan).at("l.0.k_proj"));
        }

        const Pins pins{{"l.0.k_proj.weight", "keep"}};
        QCOMPARE(schemesOfPlan(planner->solve(bitsBudget(11), pins)).at("l.0.q_proj"), "keep");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { planner->solve(bitsBudget(7), pins); }),
                        "the least is 10.500");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage,
                                [&] { planner->frontier({{"l.0.down_proj.weight", "int4:group32"}}); }),
                        "cannot be pinned");
    }

    void targetsTieTheExperts()
    {
        const Scratch scratch;
        std::vector<RawTensor> layers{layerToPlan("l.0.o_proj", {8, 128}, 0)};
        for (const char* name : {"l.0.experts.0.up_proj", "l.0.experts.1.down_proj", "l.1.experts.0.up_proj"})
            layers.push_back(layerToPlan(name, {64, 128}, layers.size(), layers.size() == 1 ? 30 : 1));
        const auto model = modelToPlan(scratch, layers);
        for (const auto& [target, kinds] :
             {std::pair("vllm", 2U), std::pair("Transformers", 1U), std::pair("", 1U)}) {
            const auto planner = Planner::measure(model, {.target = target}, planningExecution());
            auto schemes = schemesOfPlan(planner->solve(bitsBudget(7.1)));
            schemes.erase("l.0.o_proj");
            std::set<std::string> distinct;
            for (const auto& [module, scheme] : schemes) {
                QVERIFY2(scheme.find("asym") == std::string::npos, scheme.c_str());
                distinct.insert(scheme);
            }
            QCOMPARE(schemes["l.0.experts.0.up_proj"], schemes["l.0.experts.1.down_proj"]);
            QCOMPARE(distinct.size(), kinds);
        }
        for (const char* scheme : {"int4:group16", "int8:tensor"}) {
            const PlanRequest request{.schemes = parseSchemes(scheme), .target = "vllm"};
            VERIFY_CONTAINS(
                refusal(Error::Kind::Usage, [&] { Planner::measure(model, request, planningExecution()); }),
                "for this target: vLLM");
        }
    }

    void transformersGetsNoKeptExpertsBesidePackedLayers()
    {
        const Scratch scratch;
        const auto model = modelToPlan(scratch, {layerToPlan("l.0.o_proj", {8, 128}, 0),
                                                 layerToPlan("l.0.experts.0.up_proj", {64, 128}, 1)});
        const Plan plan =
            Planner::measure(model, {.target = "transformers"}, planningExecution())->solve(bitsBudget(15.5));
        QVERIFY(schemesOfPlan(plan)["l.0.experts.0.up_proj"] != "keep");
    }

    void aLayerThatAKeptNameCatchesCountsAsKept()
    {
        const Scratch scratch;
        const auto model = modelToPlan(scratch, {layerToPlan("gate_proj", {8, 128}, 0),
                                                 layerToPlan("l.0.mlp.gate_proj", {128, 128}, 1),
                                                 layerToPlan("l.0.o_proj", {128, 128}, 2)});
        const auto planner = Planner::measure(model, {.layout = "fp8", .filter = {.exclude = {"gate_proj*"}}},
                                              planningExecution());
        QCOMPARE(schemesOfPlan(planner->solve(bitsBudget(12.1)))["l.0.mlp.gate_proj"], "keep");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { planner->solve(bitsBudget(9)); }), "No plan fits");
    }

    /// With so many layers, another thread finds the least size while the weights are being measured.
    void manyLayersGiveTheSameLeastSizeOnAnyThreads()
    {
        const Scratch scratch;
        std::vector<RawTensor> layers(10'001);
        for (unsigned layer = 0; layer < layers.size(); ++layer)
            layers[layer] = layerToPlan("l." + std::to_string(layer) + ".o_proj", {1, 8}, layer);
        const auto model = modelToPlan(scratch, layers);
        const PlanRequest request{.schemes = parseSchemes("e4m3:channel"),
                                  .budget = Budget{Budget::Kind::Bytes, 1000}};
        const auto refusalOn = [&](int threads) {
            return refusal(Error::Kind::Usage, [&] {
                Planner::measure(model, request, {openBackend({"cpu"}), threads})->solve(*request.budget);
            });
        };
        VERIFY_CONTAINS(refusalOn(1), "No plan fits 1,000 bytes");
        QCOMPARE(refusalOn(2), refusalOn(1));
    }

    void keptExpertsCatchOthersHoweverManyThereAre()
    {
        const Scratch scratch;
        std::vector<RawTensor> layers{layerToPlan("l.0.o_proj", {8, 8}, 0)};
        for (unsigned expert = 0; expert < 1100; ++expert) {
            const std::string module = "l.0.experts." + std::to_string(expert) + ".down_proj";
            layers.push_back(layerToPlan(module, {8, 8}, expert));
            layers.push_back(layerToPlan("talker." + module, {8, 8}, expert, 30));
        }
        const auto model = modelToPlan(scratch, layers);
        const Plan plan =
            Planner::measure(model, {.layout = "fp8"}, planningExecution())->solve(bitsBudget(12.5));
        QVERIFY(std::ranges::count(plan.tensors, "keep", &PlannedTensor::scheme) <= 1);
        QVERIFY(!planNotes(plan, "does-not-fit"));
    }

    void saysWhatItCannotKnow()
    {
        const Scratch scratch;
        std::vector layers{layerToPlan("l.0.o_proj", {64, 64}, 0), layerToPlan("l.1.o_proj", {64, 64}, 1)};
        PlanRequest request{.schemes = parseSchemes("int4:channel")};
        const auto planFor = [&](const auto& model) {
            return Planner::measure(model, request, planningExecution())->solve(bitsBudget(4.5));
        };
        QVERIFY(planNotes(planFor(modelToPlan(scratch, layers)), "layers-alike"));
        layers.push_back(layerToPlan("l.2.o_proj", {64, 64}, 2, 10));
        const auto model = modelToPlan(scratch, layers);
        QVERIFY(!planNotes(planFor(model), "layers-alike"));

        writeFile(scratch / "importance",
                  safetensorsBytes({floatTensor("l.0.o_proj.weight.in_sq", {64}, std::vector(64, 1e6F)),
                                    floatTensor("l.0.o_proj.weight.out_sq", {64}, std::vector(64, 1.0F))}));
        request.importance = Importance::open(scratch / "importance", *model);
        const Plan plan = planFor(model);
        QVERIFY(planNotes(plan, "importance-uncovered"));
        QVERIFY(std::abs((plan.tensors[1].error / plan.tensors[0].error) - 1) < 0.2);
    }

    void inputsAloneSteerTheSearchAndNotTheBits()
    {
        const Scratch scratch;
        const auto model = modelToPlan(
            scratch, {layerToPlan("l.0.o_proj", {64, 64}, 0), layerToPlan("l.1.o_proj", {64, 64}, 1, 10)});
        std::vector arrays{floatTensor("l.0.o_proj.weight.in_sq", {64}, std::vector(64, 1e6F)),
                           floatTensor("l.1.o_proj.weight.in_sq", {64}, std::vector(64, 1.0F))};
        const auto planWith = [&](const std::string& file) {
            writeFile(scratch / file, safetensorsBytes(arrays));
            const PlanRequest request{.schemes = parseSchemes("int4:channel:search,int8:channel"),
                                      .importance = Importance::open(scratch / file, *model)};
            return Planner::measure(model, request, planningExecution())->solve(bitsBudget(6.5));
        };
        const Plan ofInputs = planWith("inputs");
        QCOMPARE(ofInputs.measure, "relative_error");
        QCOMPARE(ofInputs.tensors[1].scheme, "int8:channel");
        QCOMPARE(ofInputs.importanceFile, "inputs");
        QVERIFY(!planNotes(ofInputs, "importance-uncovered"));

        for (const char* name : {"l.0.o_proj.weight.out_sq", "l.1.o_proj.weight.out_sq"})
            arrays.push_back(floatTensor(name, {64}, std::vector(64, 1.0F)));
        const Plan ofBoth = planWith("both");
        QCOMPARE(ofBoth.measure, "weighted_error");
        QCOMPARE(ofBoth.tensors[0].scheme, "int8:channel");
    }

    void refusesAnImpossibleBudgetBeforeReading()
    {
        for (const Budget& budget : {bitsBudget(2), Budget{Budget::Kind::Bytes, 1000}}) {
            Execution execution = planningExecution();
            std::atomic<bool> hasRead = false;
            execution.beforeBatch = [&] { hasRead = true; };
            VERIFY_CONTAINS(
                refusal(Error::Kind::Usage,
                        [&] { Planner::measure(Checkpoint::open("demo"), {.budget = budget}, execution); }),
                "the least is");
            QVERIFY(!hasRead);
        }
    }

    void readsPlansAsPeopleSaveThem()
    {
        const Scratch scratch;
        const std::map<std::string, std::string> expected{{"layers.0.o_proj", "int4:group32:scale=bf16"},
                                                          {"layers.1.o_proj", "keep"}};
        writeFile(scratch / "first.json", std::string(planOfVersion1));
        const Plan first = readPlan(scratch / "first.json");
        QCOMPARE(schemesOfPlan(first), expected);
        QCOMPARE(first.layout, "compressed-tensors");

        std::string text;
        writePlanJson(first, [&](std::string_view piece) { text += piece; });
        for (
            const std::string& saved :
            {text,
             std::string(
                 "\xEF\xBB\xBF{\"tensors\": [\r\n"
                 R"({"scheme": " INT4:Group32:Scale=BF16", "name": "layers.0.o_proj.weight", "why": {"name": 1}},)"
                 R"({"name": "layers.1.o_proj.weight", "scheme": "Keep"},)"
                 R"({"name": "layers.1.o_proj.weight", "scheme": "keep"}]})"
                 "\r\n")}) {
            writeFile(scratch / "edited.json", saved);
            const Plan plan = readPlan(scratch / "edited.json");
            QCOMPARE(schemesOfPlan(plan), expected);
            QCOMPARE(plan.tensors.size(), 2U);
        }
    }

    void refusesBadPlans()
    {
        const Scratch scratch;
        const std::map<std::string, const char*> causes{
            {R"({"tensors": {"a": 1}, "schema": "quantloupe.plan/2"})", "use a newer quantloupe"},
            {R"({"schema": "quantloupe.analysis/1", "tensors": []})", "is not a plan"},
            {R"([{"name": "a", "scheme": "fp8"}])", "is not a plan"},
            {R"({"tensors": ["a"]})", "is not a plan"},
            {R"({"tensors": [{"name": "a", "schema": "fp8"}]})", "entry 1"},
            {R"({"tensors": [{"name": "a", "scheme": "fp8", "scheme": "keep"}]})", "entry 1"},
            {R"({"tensors": [{"name": "a", "scheme": "int4"}]})", "at a: \"int4\" is not a scheme"},
            {R"({"tensors": [{"name": "a", "scheme": "fp8"}, {"name": "a", "scheme": "keep"}]})",
             "lists a twice"},
            {R"({"tensors": [{"name": "a", "scheme": "fp8"},]})", "line 1"},
            {R"({"layout": 8, "tensors": []})", "must be text"},
            {R"({"importance": "a.gguf", "tensors": []})", "must be null, or have"},
            {R"({"importance": {"file": "a.gguf"}, "tensors": []})", "must be null, or have"},
        };
        for (const auto& [text, cause] : causes) {
            writeFile(scratch / "bad.json", text);
            const QString message = refusal(Error::Kind::Input, [&] { readPlan(scratch / "bad.json"); });
            VERIFY_CONTAINS(message, cause);
            VERIFY_CONTAINS(message, "bad.json");
        }
    }
};

QUANTLOUPE_SUITE(PlannerTest)

} // namespace quantloupe::test

#include "planner_test.moc"
