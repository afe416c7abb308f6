#include "core/analysis/analyze.h"
#include "core/compute/backends.h"
#include "core/model/tensor_classifier.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <nlohmann/json.hpp>

#include <QTest>

namespace quantloupe::test {
namespace {

QString kindWord(const TensorRole& role)
{
    static const std::map<TensorKind, const char*> names{{TensorKind::Linear, "linear"},
                                                         {TensorKind::TaskHead, "linear"},
                                                         {TensorKind::Experts, "experts"},
                                                         {TensorKind::Router, "router"},
                                                         {TensorKind::Embedding, "embedding"},
                                                         {TensorKind::Head, "head"},
                                                         {TensorKind::Norm, "norm"},
                                                         {TensorKind::Bias, "bias"},
                                                         {TensorKind::Convolution, "convolution"}};
    // A matrix that is no module's weight is a bare parameter to transformers.
    const bool isParameter = !role.isModuleWeight && role.kind != TensorKind::Experts &&
                             role.kind != TensorKind::Bias && role.kind != TensorKind::Norm;
    return names.contains(role.kind) && !isParameter ? names.at(role.kind) : "other";
}

Shape shapeOfText(const QString& text)
{
    Shape shape;
    for (const QString& side : text.split('x', Qt::SkipEmptyParts))
        shape.push_back(side.toLongLong());
    return shape;
}

/// The SQNR of a checkpoint with that one tensor, whose rows differ in size, so that its cut into matrices
/// shows.
double sqnrOfOneTensor(const char* modelType, const char* name, const Shape& shape, bool isTransposed = false)
{
    const std::int64_t cols = shape.back();
    std::vector<float> values = gaussian(elementCount(shape), 1);
    for (std::int64_t at = 0; at < std::ssize(values); ++at)
        values[at] *= static_cast<float>(1 + (at / cols % 9));
    if (isTransposed) {
        for (std::int64_t row = 0; row < cols; ++row) {
            for (std::int64_t col = 0; col < row; ++col)
                std::swap(values[(row * cols) + col], values[(col * cols) + row]);
        }
    }
    const Scratch folder;
    writeFile(folder / "model.safetensors", safetensorsBytes({floatTensor(name, shape, values)}));
    writeFile(folder / "config.json", Config{{"model_type", modelType}}.dump());
    const Analysis analysis = analyze(*Checkpoint::open(folder.path()),
                                      {.schemes = {parseScheme("int4:channel")}}, {openBackend({"cpu"})});
    return analysis.totals().at(0).errors.sqnrDb().value();
}

} // namespace

class FamiliesTest : public QObject {
    Q_OBJECT

private slots:
    /// list_transformers_tensors.py writes the table, from the classes of transformers' own modules.
    void agreesWithTransformers_data()
    {
        QTest::addColumn<QString>("config");
        QTest::addColumn<QStringList>("tensors");
        const fs::path table = QT_TESTCASE_SOURCEDIR "/model/transformers_tensors.tsv";
        std::map<QString, std::pair<QString, QStringList>> families;
        QString family;
        for (const QString& line : QString::fromStdString(readFile(table)).split('\n', Qt::SkipEmptyParts)) {
            if (line.count('\t') == 1)
                families[family = line.section('\t', 0, 0)].first = line.section('\t', 1);
            else
                families[family].second << line;
        }
        QVERIFY(families.size() >= 60);
        for (const auto& [name, facts] : families)
            QTest::newRow(qPrintable(name)) << facts.first << facts.second;
    }

    void agreesWithTransformers()
    {
        QFETCH(QString, config);
        QFETCH(QStringList, tensors);
        TensorClassifier classifier(ModelDescription::read(Config::parse(config.toStdString()), {}));
        QStringList wrong;
        for (const QString& line : tensors) {
            const QStringList cells = line.split('\t');
            const TensorRole role = classifier.roleOf(cells[0].toStdString(), shapeOfText(cells[1]));
            const QString order = role.isHeldInputsFirst ? "inputs-first" : "-";
            if (kindWord(role) != cells[2] || order != cells[3])
                wrong << line + " is taken as " + kindWord(role) + ' ' + order;
        }
        QVERIFY2(wrong.empty(), qPrintable(wrong.join('\n')));
    }

    void readsEveryDialect_data()
    {
        QTest::addColumn<QString>("shape");
        QTest::addColumn<Branch>("branch");
        QTest::addColumn<Projection>("projection");
        const auto add = [](std::initializer_list<const char*> names, const char* shape, Branch branch,
                            Projection projection) {
            for (const char* name : names)
                QTest::newRow(name) << shape << branch << projection;
        };
        add({"model.layers.7.self_attn.q_proj.weight", "blk.7.attn_q.weight", "layers.7.attention.wq.weight",
             "transformer_blocks.7.attn.to_q.weight", "encoder/layer_7/attention/self/query/kernel"},
            "8x8", Branch::Attention, Projection::Query);
        add({"model.layers.7.self_attn.kv_a_proj_with_mqa.weight", "blk.7.attn_kv_a_mqa.weight",
             "layers.7.attn.wkv_a.weight"},
            "8x8", Branch::Attention, Projection::KeyValueDown);
        add({"model.diffusion_model.double_blocks.7.img_attn.proj.weight", "h.7.attn.c_proj.weight"}, "8x8",
            Branch::Attention, Projection::Output);
        add({"model.layers.7.mlp.experts.down_proj", "model.layers.7.mlp.switch_mlp.down_proj.weight",
             "model.layers.7.block_sparse_moe.output_linear.weight", "blk.7.ffn_down_exps.weight",
             "block.7.mlp.mlp2_weight"},
            "4x8x8", Branch::RoutedExpert, Projection::Down);
        add({"model.layers.7.mlp.shared_experts.down_proj.weight", "blk.7.ffn_down_shexp.weight",
             "layers.7.ffn.shared_experts.w2.weight"},
            "8x8", Branch::SharedExpert, Projection::Down);
        add({"transformer_blocks.7.ff.net.2.weight", "bert.encoder.layer.7.output.dense.weight"}, "8x8",
            Branch::FeedForward, Projection::Down);
    }

    void readsEveryDialect()
    {
        QFETCH(QString, shape);
        const TensorRole role = TensorClassifier().roleOf(QTest::currentDataTag(), shapeOfText(shape));
        QTEST(role.branch, "branch");
        QTEST(role.projection, "projection");
        QCOMPARE(role.layer, 7U);
        QCOMPARE(role.kind, shape.count('x') == 2 ? TensorKind::Experts : TensorKind::Linear);
    }

    void takesProjOutForAHeadOnlyInSpeechModels()
    {
        QCOMPARE(TensorClassifier().roleOf("proj_out.weight", {8, 8}).kind, TensorKind::Linear);
    }

    void measuresAConv1dAlikeInsideAnAdapter()
    {
        QCOMPARE(sqnrOfOneTensor("gpt2", "h.0.mlp.c_fc.base_layer.weight", {64, 64}),
                 sqnrOfOneTensor("gpt-sw3", "h.0.mlp.c_fc.weight", {64, 64}));
        QVERIFY(sqnrOfOneTensor("gpt-sw3", "h.0.mlp.c_fc.weight", {64, 64}) !=
                sqnrOfOneTensor("", "rows.weight", {64, 64}));
    }

    void measuresAStackAsItsExpertsUnderAnyName()
    {
        const double apart = sqnrOfOneTensor("", "rows.weight", {4L * 32, 64});
        for (const auto& [type, name] :
             {std::pair("qwen3_moe", "model.layers.0.mlp.experts.down_proj"),
              {"qwen3_moe", "model.layers.0.mlp.switch_mlp.down_proj.weight"},
              {"granitemoe", "model.layers.0.block_sparse_moe.output_linear.weight"}})
            QVERIFY2(std::abs(sqnrOfOneTensor(type, name, {4, 32, 64}) - apart) < 1e-4, name);
    }

    void measuresAConv1DAsItsLinearLayerInAnyFamily()
    {
        const char* name = "h.0.mlp.c_fc.weight";
        const double linear = sqnrOfOneTensor("gpt_bigcode", name, {64, 64});
        for (const char* type : {"gpt2", "openai-gpt", "imagegpt"})
            QVERIFY2(std::abs(sqnrOfOneTensor(type, name, {64, 64}, true) - linear) < 1e-4, type);
    }

    void keepsTheNumbersOfTensorsWithOnePattern()
    {
        TensorClassifier classifier;
        for (const std::uint32_t number : {0U, 3U, 250U, 731U}) {
            for (const char* pattern :
                 {"model.layers.%1.mlp.experts.%2.w1.weight",
                  "block.%1.layer.1.mlp.experts.expert_%2.wi.weight", "layer_%1.mlp.experts.%2.w1.weight"}) {
                const TensorRole role =
                    classifier.roleOf(QString(pattern).arg(number).arg(number + 1).toStdString(), {4, 4});
                QCOMPARE(role.layer, number);
                QCOMPARE(role.expert, number + 1);
            }
        }
    }

    void readsTheSameFactsFromAConfigAndAGguf()
    {
        const Config nested = Config::parse(R"({"model_type": "llava", "text_config": {"model_type": "llama",
            "num_hidden_layers": 3, "num_attention_heads": 8, "num_key_value_heads": 2}})");
        const Metadata keys{{"general.architecture", "llama"},
                            {"llama.block_count", "3"},
                            {"llama.attention.head_count", "8"},
                            {"llama.attention.head_count_kv", "2"}};
        for (const ModelDescription& model :
             {ModelDescription::read(nested, {}), ModelDescription::read(Config::object(), keys)}) {
            QCOMPARE(std::tuple(model.layers, model.heads, model.keyValueHeads), std::tuple(3L, 8L, 2L));
            QVERIFY(model.family->ggufPermutesHeads);
        }
    }
};

QUANTLOUPE_SUITE(FamiliesTest)

} // namespace quantloupe::test

#include "families_test.moc"
