// What the jobs that run a model refuse and report. tests/interop holds their figures against transformers.

#include "core/inference/runnable.h"
#include "core/jobs/calibrate_job.h"
#include "core/jobs/evaluate_job.h"
#include "tests/support/small_llama.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {

class EvaluateTest : public QObject {
    Q_OBJECT

private:
    CheckpointInput saved(const SmallLlama& model)
    {
        const fs::path folder = m_scratch / std::to_string(++m_models) / "model";
        model.save(folder);
        return {folder.string()};
    }

    TextOptions someTokens() const
    {
        std::vector<TokenId> ids(64);
        for (std::size_t place = 0; place < ids.size(); ++place)
            ids[place] = static_cast<TokenId>(place * place % 6);
        writeFile(m_scratch / "ids.npy", tokenIdsAsNpy(ids, 32));
        return {.tokenIds = m_scratch / "ids.npy"};
    }

    Evaluation evaluated(const SmallLlama& original, const std::vector<SmallLlama>& copies)
    {
        EvaluateJob job{.original = saved(original), .text = someTokens()};
        for (const SmallLlama& copy : copies)
            job.copies.push_back(saved(copy));
        return runJob(job).evaluation;
    }

    void expectRefusal(const SmallLlama& model, const QString& cause)
    {
        const QString message = QString::fromStdString(whyNotRunnable(*saved(model).open()));
        QVERIFY2(message.startsWith("Cannot run model: ") && message.contains(cause), qPrintable(message));
    }

    static SmallLlama withValue(const std::string& tensor, float value)
    {
        SmallLlama model;
        model.weights.at(tensor).values[3] = value;
        return model;
    }

    Scratch m_scratch;
    int m_models = 0;

private slots:
    void settingsThatAreNotImplementedAreRefused_data()
    {
        QTest::addColumn<QString>("change");
        QTest::addColumn<QString>("cause");
        const auto add = [](const char* change, const char* cause) {
            QTest::newRow(change) << change << cause;
        };
        add(R"({"model_type": "falcon"})", "the family falcon");
        add(R"({"model_type": null})", "no config.json with a model_type");
        add(R"({"hidden_act": "relu"})", R"(hidden_act to "relu")");
        add(R"({"rope_scaling": {"rope_type": "spiral"}})", R"(rope_type to "spiral")");
        add(R"({"rope_scaling": {"type": "linear"}})", "does not give factor");
        add(R"({"rope_theta": 0})", "divide by zero");
        add(R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor");
        add(R"({"rope_scaling": 3})", "rotary embedding");
        add(R"({"final_logit_softcapping": 30})", "final_logit_softcapping to 30");
        add(R"({"model_type": "qwen2", "layer_types": ["full_attention", "chunked"]})", R"(to "chunked")");
        add(R"({"model_type": "qwen2", "layer_types": ["full_attention"]})", "an entry for each layer");
        add(R"({"num_attention_heads": "eight"})", "must be a whole number");
        add(R"({"num_attention_heads": 0})", "must be a whole number above 0");
        add(R"({"num_key_value_heads": 3})", "does not divide");
        add(R"({"num_key_value_heads": 4})", "k_proj.weight has the shape [16, 64]");
        add(R"({"num_hidden_layers": 3})", "no tensor for layers.2.input_layernorm");
        add(R"({"num_hidden_layers": 100000000})", "more than 4,096 layers");
        add(R"({"model_type": "mixtral", "num_local_experts": 100000000})", "more than 16,384 experts");
    }

    void settingsThatAreNotImplementedAreRefused()
    {
        const QFETCH(QString, change);
        const QFETCH(QString, cause);
        SmallLlama model;
        model.config.update(nlohmann::json::parse(change.toStdString()));
        expectRefusal(model, cause);
    }

    void everyWeightMustHaveItsPlace()
    {
        QCOMPARE(whyNotRunnable(*saved({}).open()), "");
        SmallLlama headless;
        headless.weights.erase("lm_head.weight");
        expectRefusal(headless, "no tensor for lm_head");
        SmallLlama normed;
        normed.set("model.layers.1.self_attn.q_norm.weight", {8});
        expectRefusal(normed, "no place for model.layers.1.self_attn.q_norm.weight");
        SmallLlama biased;
        biased.set("model.layers.1.self_attn.q_proj.bias", {64});
        expectRefusal(biased, "declares no such bias");
        std::ranges::fill(biased.weights.at("model.layers.1.self_attn.q_proj.bias").values, 0.0F);
        QCOMPARE(whyNotRunnable(*saved(biased).open()), "");
        SmallLlama adapted;
        adapted.set("model.layers.0.mlp.up_proj.lora_A.weight", {4, 64});
        expectRefusal(adapted, "no place for model.layers.0.mlp.up_proj.lora_A.weight");
    }

    void aCopyOfAnotherModelIsRefused()
    {
        SmallLlama larger;
        larger.set("model.embed_tokens.weight", {8, 64});
        larger.set("lm_head.weight", {8, 64});
        QVERIFY(refusal(Error::Kind::Input, [&] {
                    evaluated({}, {larger});
                }).contains("a vocabulary of 6 tokens"));
        SmallLlama shallow;
        shallow.config["num_hidden_layers"] = 1;
        QVERIFY(refusal(Error::Kind::Input, [&] { evaluated({}, {shallow}); }).contains("it has 1 layer of"));
    }

    void aCopyRunsUnderItsOwnConfig()
    {
        SmallLlama changed;
        changed.config["rms_norm_eps"] = 1.0;
        const int first = m_models + 2;
        const Evaluation evaluation = evaluated({}, {{}, changed, {}});
        QCOMPARE(evaluation.results[0].kl.value().max, 0.0);
        QCOMPARE(evaluation.results[0].top1Agreement, 1.0);
        QCOMPARE(evaluation.results[0].tiedWith,
                 std::vector<std::string>{"model in " + std::to_string(first + 2)});
        QCOMPARE(evaluation.results[1].name, "model in " + std::to_string(first + 1));
        QVERIFY(evaluation.results[1].kl.value().mean > 0);
        QVERIFY(evaluation.results[1].layers.at(0).relativeError > 0);
    }

    void aNanIsAFindingThatNamesItsLayer_data()
    {
        QTest::addColumn<QString>("tensor");
        QTest::addColumn<QString>("place");
        QTest::newRow("embedding") << "model.embed_tokens.weight" << "its embedding";
        QTest::newRow("keys") << "model.layers.0.self_attn.k_proj.weight" << "layer 0";
        QTest::newRow("gate") << "model.layers.1.mlp.gate_proj.weight" << "layer 1";
        QTest::newRow("head") << "lm_head.weight" << "its final norm or head";
    }

    void aNanIsAFindingThatNamesItsLayer()
    {
        const QFETCH(QString, tensor);
        const QFETCH(QString, place);
        for (const float value :
             {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
            const SmallLlama broken = withValue(tensor.toStdString(), value);
            for (const bool isOriginal : {false, true}) {
                const Evaluation evaluation = evaluated(isOriginal ? broken : SmallLlama(), {broken, {}});
                QCOMPARE(findingLines(evaluation.findings), "error nonfinite-activation");
                QVERIFY(QString::fromStdString(evaluation.findings[0].message).contains("in " + place));
                QVERIFY(!evaluation.results[0].kl);
                QCOMPARE(std::isnan(evaluation.referencePerplexity), isOriginal);
                QCOMPARE(evaluation.results[1].kl.has_value(), !isOriginal);
            }
            const CalibrateJob job{
                .checkpoint = saved(broken), .output = {m_scratch / "never"}, .text = someTokens()};
            QVERIFY(refusal(Error::Kind::Input, [&] { runJob(job); }).contains("in " + place));
            QVERIFY(!fs::exists(m_scratch / "never"));
        }
    }

    void forceReplacesImportanceButNeverWeights()
    {
        CalibrateJob job{
            .checkpoint = saved({}), .output = {m_scratch / "a.safetensors"}, .text = someTokens()};
        QCOMPARE(runJob(job).weights, 16);
        QVERIFY(refusal(Error::Kind::Output, [&] { runJob(job); }).contains("--force"));
        job.output.force = true;
        job.savedLabels = {.path = m_scratch / "labels.npy", .force = true};
        QCOMPARE(runJob(job).weights, 16);
        QCOMPARE(runJob(job).weights, 16);
        job.output.path = fs::path(job.checkpoint.name) / "a.safetensors";
        QVERIFY(refusal(Error::Kind::Usage, [&] { runJob(job); }).contains("could be taken for weights"));
        job.output.path = fs::path(saved({}).name) / "model.safetensors";
        QVERIFY(refusal(Error::Kind::Output, [&] { runJob(job); }).contains("belongs to a checkpoint"));
    }

    void aCandidateWithoutFiguresFailsTheGate()
    {
        EvaluateJob job{.original = saved({}), .text = someTokens(), .maxKl = 100};
        job.copies = {saved(withValue("lm_head.weight", std::numeric_limits<float>::infinity()))};
        job.gates.allowed = {"nonfinite-activation"};
        QCOMPARE(findingLines(runJob(job).evaluation.findings), "note nonfinite-activation\nerror high-kl");
    }

    void progressReachesItsTotal()
    {
        Progress last;
        const JobContext context{.onProgress = [&](Progress progress) { last = progress; }};
        runJob(EvaluateJob{.original = saved({}), .hasNoiseFloor = true, .text = someTokens()}, context);
        QVERIFY(last.total > 0);
        QCOMPARE(last.done, last.total);
        last = {};
        runJob(CalibrateJob{.checkpoint = saved({}), .output = {m_scratch / "b"}, .text = someTokens()},
               context);
        QVERIFY(last.total > 0);
        QCOMPARE(last.done, last.total);
    }
};

QUANTLOUPE_SUITE(EvaluateTest)

} // namespace quantloupe::test

#include "evaluate_test.moc"
