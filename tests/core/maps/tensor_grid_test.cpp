#include "core/maps/tensor_grid.h"
#include "core/model/tensor_place.h"
#include "tests/support/suite.h"

#include <QTest>

#include <random>

using namespace quantloupe;

class TensorGridTest : public QObject {
    Q_OBJECT

    using Labels = std::vector<std::string>;
    using Cell = std::vector<std::size_t>;

    static ModelGrids arrange(const Labels& names)
    {
        std::vector<NumberedName> numbered;
        for (const std::string& name : names)
            numbered.push_back({numbered.size(), name});
        return arrangeTensors(numbered);
    }

private slots:
    void placesNames_data()
    {
        QTest::addColumn<QString>("place");
        const std::vector<std::pair<const char*, const char*>> places{
            {"model.layers.12.self_attn.q_proj.weight", "12|q|"},
            {"model.layers.3.mlp.gate_proj.weight", "3|gate|"},
            {"model.layers.3.mlp.gate.weight", "3|router|"},
            {"model.layers.3.self_attn.kv_a_proj_with_mqa.weight", "3|kv_a|"},
            {"model.layers.3.mlp.experts.255.down_proj.weight", "3|expert down|255"},
            {"model.layers.3.mlp.shared_experts.up_proj.weight", "3|shared up|"},
            {"model.layers.3.mlp.experts.gate_up_proj", "3|expert gate_up|"},
            {"model.layers.0.block_sparse_moe.experts.7.w2.weight", "0|expert down|7"},
            {"encoder.block.1.layer.1.mlp.experts.expert_5.wi.weight", "1|expert up|5"},
            {"h.11.attn.c_attn.weight", "11|qkv|"},
            {"h.11.attn.c_proj.weight", "11|o|"},
            {"h.11.mlp.c_proj.weight", "11|down|"},
            {"bert.encoder.layer.4.attention.self.key.weight", "4|k|"},
            {"bert.encoder.layer.4.attention.output.dense.weight", "4|o|"},
            {"bert.encoder.layer.4.intermediate.dense.weight", "4|up|"},
            {"bert.encoder.layer.4.output.dense.weight", "4|down|"},
            {"encoder/layer_4/attention/self/value/kernel", "4|v|"},
            {"decoder.block.2.layer.1.EncDecAttention.o.weight", "2|cross o|"},
            {"decoder.block.2.layer.2.DenseReluDense.wo.weight", "2|down|"},
            {"transformer_blocks.9.attn.to_out.0.weight", "9|o|"},
            {"transformer_blocks.9.ff.net.0.proj.weight", "9|up|"},
            {"transformer_blocks.9.ff.net.2.weight", "9|down|"},
            {"double_blocks.9.img_attn.qkv.weight", "9|img_attn qkv|"},
            {"up_blocks.1.attentions.2.transformer_blocks.0.attn2.to_k.weight", "1.2.0|cross k|"},
            {"blk.7.attn_output.weight", "7|o|"},
            {"blk.7.ffn_gate.weight", "7|gate|"},
            {"blk.7.ffn_gate_inp.weight", "7|router|"},
            {"blk.7.ffn_down_exps.weight", "7|expert down|"},
            {"model.embed_tokens.weight", "|embed_tokens|"},
            {"time_embed.0.weight", "|time_embed.0|"},
            {"layers.0.weight", "0|weight|"}};
        for (const auto& [name, place] : places)
            QTest::newRow(name) << place;
    }

    void placesNames()
    {
        const TensorPlace place = placeOf(QTest::currentDataTag());
        const std::string expert = place.expert ? std::to_string(*place.expert) : "";
        QTEST(QString::fromStdString(place.layer + '|' + place.label + '|' + expert), "place");
    }

    void ordersAsDataFlows()
    {
        const TensorGrid grid = arrange({"decoder.block.0.mlp.down_proj", "encoder.block.10.attn.k",
                                         "lm_head", "encoder.block.2.attn.q", "encoder.block.2.mlp.up_proj"})
                                    .whole;
        QCOMPARE(grid.columns, (Labels{"encoder 2", "encoder 10", "decoder 0", "–"}));
        QCOMPARE(grid.rows, (Labels{"q", "k", "up", "down", "lm_head"}));
        QCOMPARE(grid.cells[(3 * 4) + 2], Cell{0});
    }

    void foldsExpertsAndOpensThem()
    {
        const ModelGrids grids =
            arrange({"l.0.attn.q", "l.1.experts.10.up", "l.1.experts.2.up", "l.2.experts.2.up"});
        QCOMPARE(grids.whole.cells[3 + 1], (Cell{1, 2}));
        QCOMPARE(grids.expertsOfRow.size(), 1U);
        QCOMPARE(grids.expertsOfRow.at(1).rows, (Labels{"2", "10"}));
        QCOMPARE(grids.expertsOfRow.at(1).cells, (std::vector<Cell>{{2}, {3}, {1}, {}}));
    }

    void keepsDifferentMatricesApart()
    {
        QCOMPARE(arrange({"l.0.mlp.fc1", "l.0.mlp.up_proj"}).whole.rows, (Labels{"mlp.fc1", "mlp.up_proj"}));
    }

    void listsAModelWithNoLayers()
    {
        const TensorGrid grid = arrange({"fc1.weight", "fc2.weight"}).whole;
        QCOMPARE(grid.kind, TensorGrid::Kind::Names);
        QCOMPARE(grid.rows, (Labels{"fc1.weight", "fc2.weight"}));
        QVERIFY(arrange({}).whole.cells.empty());
    }

    void anyNameGetsOneCell()
    {
        const Labels parts{"",  ".",       ".",      "/",      "0",    "7", "99999999999",
                           "_", "experts", "layers", "weight", "attn", "é"};
        std::mt19937 random(1);
        for (std::size_t count = 1; count < 300; ++count) {
            Labels names(count);
            for (std::string& name : names)
                for (auto length = random() % 9; length > 0; --length)
                    name += parts[random() % parts.size()];
            const TensorGrid grid = arrange(names).whole;
            QCOMPARE(grid.cells.size(), grid.rows.size() * grid.columns.size());
            Cell seen(count);
            for (const Cell& cell : grid.cells)
                for (const std::size_t tensor : cell)
                    ++seen.at(tensor);
            QCOMPARE(seen, Cell(count, 1));
        }
    }
};

QUANTLOUPE_SUITE(TensorGridTest)
#include "tensor_grid_test.moc"
