// Plans for llama.cpp, and plans that are like a copy.

#include "core/jobs/plan_job.h"
#include "core/jobs/quantize_job.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

using TypesByName = std::map<std::string, std::string>;

/// Its rows take blocks of 256, blocks of 32, or none.
struct GgufToPlan {
    explicit GgufToPlan(bool hasHead = true)
    {
        add("token_embd", {8, 256});
        if (hasHead)
            add("output", {8, 256});
        add("output_norm", {256});
        add("blk.0.attn_output", {8, 256});
        add("blk.0.ffn_up", {8, 256});
        add("blk.0.ffn_down", {16, 96});
        add("blk.1.ffn_down", {2, 50});
        input = save("f32.gguf", arrays);
    }

    void add(const std::string& module, const Shape& shape)
    {
        const auto seed = static_cast<unsigned>(arrays.size());
        arrays.push_back({module + ".weight", shape, 0, bytesOf(gaussian(elementCount(shape), seed, 0.02F))});
    }

    CheckpointInput save(const std::string& name, const std::vector<GgufArray>& tensors) const
    {
        writeFile(folder / name,
                  ggufBytes({ggufPair("general.architecture", 8, ggufString("llama"))}, tensors));
        return {(folder / name).string()};
    }

    PlanJob job(Budget budget) const
    {
        return {.checkpoint = input, .budget = budget, .target = "llama.cpp"};
    }

    CheckpointInput write(const Plan& plan, const std::string& name) const
    {
        QuantizeJob writing{.checkpoint = input};
        writing.choice.plan = plan;
        writing.writing.output = folder / name;
        runJob(writing);
        return {(folder / name).string()};
    }

    Scratch folder;
    std::vector<GgufArray> arrays;
    CheckpointInput input;
};

TypesByName plannedTypes(const Plan& plan)
{
    TypesByName types;
    for (const PlannedTensor& tensor : plan.tensors)
        types[tensor.name] = tensor.scheme;
    return types;
}

std::uint64_t plannedBytes(const Plan& plan, const std::string& name)
{
    return std::ranges::find(plan.tensors, name, &PlannedTensor::name)->bytes;
}

QString plannedFindings(const Plan& plan)
{
    QString text;
    for (const Finding& finding : plan.findings)
        text += QString::fromStdString(finding.message) + '\n';
    return text;
}

} // namespace

class GgufPlanTest : public QObject {
    Q_OBJECT

private slots:
    /// q4_k does not fit rows of 96, and those must not count as if they stayed in F32.
    void aSingleTypeIsTheRivalWhereItsFileWouldFit()
    {
        const GgufToPlan model;
        const auto uniform = measurePlanner(model.job({.limit = 8}), {})->uniformPlans();
        const auto q4k = std::ranges::find(uniform, "q4_k", [](const auto& plan) { return plan.first; });
        QVERIFY(q4k != uniform.end());
        constexpr double inBlocks = (4 * 8 * 256) + (16 * 96);
        constexpr double inF16 = 2 * 50;
        QCOMPARE(q4k->second.bitsPerWeight, ((4.5 * inBlocks) + (16 * inF16)) / (inBlocks + inF16));
    }

    void theFileIsAsLargeAsPlannedAndNoLarger()
    {
        const GgufToPlan model;
        const auto planner = measurePlanner(model.job({}));
        const std::uint64_t least = planner->frontier().front().bytes;
        double lastError = std::numeric_limits<double>::infinity();
        for (const std::uint64_t more : {64U, 777U, 2001U, 5555U}) {
            const Plan plan = planner->solve({Budget::Kind::Bytes, static_cast<double>(least + more)});
            const CheckpointInput written = model.write(plan, std::to_string(more) + ".gguf");
            QCOMPARE(fs::file_size(written.name), plan.bytes);
            QVERIFY(plan.bytes <= least + more);
            QVERIFY(plan.error < std::exchange(lastError, plan.error));
            const auto copy = written.open();
            for (const PlannedTensor& tensor : plan.tensors) {
                QCOMPARE(copy->find(tensor.name)->info().dtype,
                         tensor.scheme == keepScheme ? "F32" : ggufTypeOf(parseScheme(tensor.scheme)));
            }
        }
    }

    void eachTensorIsOfferedTheTypesThatFitItsRows()
    {
        using Texts = std::vector<std::string>;
        const GgufToPlan model;
        PlanJob job = model.job({});
        const auto planner = measurePlanner(job);
        const Texts wide{"q2_k", "q3_k", "iq4_xs", "q4_k", "q5_k", "q6_k", "q8_0", "keep"};
        QCOMPARE(planner->choicesFor("token_embd.weight"), wide);
        QCOMPARE(planner->choicesFor("output.weight"), wide);
        QCOMPARE(planner->choicesFor("blk.0.ffn_down.weight"),
                 (Texts{"iq4_nl", "q4_1", "q5_0", "q5_1", "q8_0", "keep"}));
        QCOMPARE(planner->choicesFor("blk.1.ffn_down.weight"), (Texts{"f16", "keep"}));
        QCOMPARE(planner->choicesFor("output_norm.weight"), Texts());

        job.target.clear();
        job.schemes = parseSchemes("Q5_1,q4_k");
        QCOMPARE(measurePlanner(job)->choicesFor("output.weight"), (Texts{"Q5_1", "q4_k", "keep"}));
        job.budget = {.limit = 8};
        QCOMPARE(runJob(job).plan.target, "llama.cpp");
    }

    void withoutImportanceTheHeadDoesNotStarve()
    {
        const Plan untied = runJob(GgufToPlan().job({.limit = 5})).plan;
        QVERIFY(plannedBytes(untied, "output.weight") > plannedBytes(untied, "blk.0.ffn_up.weight"));
        QVERIFY(plannedBytes(untied, "output.weight") > plannedBytes(untied, "token_embd.weight"));
        const Plan tied = runJob(GgufToPlan(false).job({.limit = 5})).plan;
        QVERIFY(plannedBytes(tied, "token_embd.weight") > plannedBytes(tied, "blk.0.ffn_up.weight"));
    }

    void likeACopyTakesItsTypes()
    {
        const GgufToPlan model;
        Plan first = runJob(model.job({.limit = 5})).plan;
        std::ranges::find(first.tensors, "output.weight", &PlannedTensor::name)->scheme = "q4_0";
        std::ranges::find(first.tensors, "token_embd.weight", &PlannedTensor::name)->scheme = "q5_1";
        std::ranges::find(first.tensors, "blk.0.ffn_up.weight", &PlannedTensor::name)->scheme = "keep";
        const CheckpointInput copy = model.write(first, "copy.gguf");

        const Plan like = runJob(PlanJob{.checkpoint = model.input, .like = copy}).plan;
        QCOMPARE(plannedTypes(like), plannedTypes(first));
        QCOMPARE(like.target, "llama.cpp");
        QCOMPARE(like.bytes, fs::file_size(copy.name));
        QVERIFY(like.error > 0);
        QCOMPARE(std::ranges::count(like.findings, FindingCode::LayersAlike, &Finding::code), 0);
    }

    void typesThatAreNotEncodedBecomeTheNearest()
    {
        const GgufToPlan model;
        std::vector<GgufArray> arrays = model.arrays;
        arrays[3] = {arrays[3].name, arrays[3].shape, 21, std::string(std::size_t{8} * 110, '\0')}; // IQ3_S
        arrays[5] = {arrays[5].name, arrays[5].shape, 39, std::string(std::size_t{48} * 17, '\0')}; // MXFP4
        arrays.erase(arrays.begin() + 4);
        const Plan plan =
            runJob(PlanJob{.checkpoint = model.input, .like = model.save("copy.gguf", arrays)}).plan;
        TypesByName types = plannedTypes(plan);
        QCOMPARE(types["blk.0.attn_output.weight"], "q3_k");
        QCOMPARE(types["blk.0.ffn_down.weight"], "iq4_nl");
        QCOMPARE(types["blk.0.ffn_up.weight"], "keep");
        VERIFY_CONTAINS(plannedFindings(plan), "1 tensor in IQ3_S");
        VERIFY_CONTAINS(plannedFindings(plan), "no counterpart of 1 tensor, such as blk.0.ffn_up.weight");
        VERIFY_CONTAINS(refusal(Error::Kind::Usage,
                                [&] { runJob(PlanJob{.checkpoint = model.input, .like = model.input}); }),
                        "holds none of its tensors quantized");
    }

    void likeACopyInAnotherLayout()
    {
        const Scratch folder;
        std::vector<RawTensor> tensors;
        for (const std::string layer : {"0", "1", "2", "3"}) {
            tensors.push_back(floatTensor("layers." + layer + ".o_proj.weight", {16, 128},
                                          gaussian(2048, tensors.size()), DType::BF16));
        }
        writeFile(folder / "model/model.safetensors", safetensorsBytes(tensors));
        QuantizeJob writing{.checkpoint = {(folder / "model").string()}};
        writing.choice.rules = {"*.0.*=int4:group32:asym", "*.1.*=int8:channel", "*.2.*=e4m3:tensor"};
        writing.writing.output = folder / "copy";
        runJob(writing);

        const CheckpointInput copy{(folder / "copy").string()};
        const TypesByName expected{{"layers.0.o_proj.weight", "int4:group32:asym:search:scale=bf16"},
                                   {"layers.1.o_proj.weight", "int8:channel:scale=bf16"},
                                   {"layers.2.o_proj.weight", "e4m3:tensor"},
                                   {"layers.3.o_proj.weight", "keep"}};
        QCOMPARE(plannedTypes(runJob(PlanJob{.checkpoint = writing.checkpoint, .like = copy}).plan),
                 expected);
    }

    void tensorTypesNameEveryMatrix()
    {
        const GgufToPlan model;
        PlanJob job = model.job({.limit = 6.1});
        job.schemes = parseSchemes("Q5_0");
        job.filter.exclude = {"output.weight"};
        job.tensorTypesFile = Destination{model.folder / "types.txt"};
        runJob(job);
        QCOMPARE(readFile(model.folder / "types.txt"), R"(^token_embd\.weight$=q5_0
^output\.weight$=f32
^blk\.0\.attn_output\.weight$=q5_0
^blk\.0\.ffn_up\.weight$=q5_0
^blk\.0\.ffn_down\.weight$=q5_0
^blk\.1\.ffn_down\.weight$=f32
)");
        VERIFY_CONTAINS(refusal(Error::Kind::Output, [&] { runJob(job); }), "add --force");

        job.tensorTypesFile = Destination{.path = model.save("other.gguf", model.arrays).name, .force = true};
        VERIFY_CONTAINS(refusal(Error::Kind::Output, [&] { runJob(job); }), "belongs to a checkpoint");
        const PlanJob forVllm{.checkpoint = {"demo"},
                              .budget = {.limit = 6},
                              .target = "vllm",
                              .tensorTypesFile = Destination{model.folder / "new.txt"}};
        VERIFY_CONTAINS(refusal(Error::Kind::Usage, [&] { runJob(forVllm); }), "needs --target llama.cpp");
    }
};

QUANTLOUPE_SUITE(GgufPlanTest)

} // namespace quantloupe::test

#include "gguf_plan_test.moc"
