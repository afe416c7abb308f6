// GPTQ, AWQ, bitsandbytes and MLX, packed here bit by bit from their descriptions.

#include "tests/support/models.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>

using namespace quantloupe;

namespace {

/// A weight named p.weight as its arrays, and what they stand for.
struct PackedSample {
    std::vector<test::RawTensor> arrays;
    std::vector<float> values;
    std::vector<float> scales; ///< For each element.

    test::RawTensor& operator[](const std::string& part)
    {
        return *std::ranges::find(arrays, "p." + part, &test::RawTensor::name);
    }

    PackedSample without(const std::string& part) const
    {
        PackedSample sample = *this;
        std::erase_if(sample.arrays, [&](const auto& array) { return array.name == "p." + part; });
        return sample;
    }

    PackedSample with(test::RawTensor array) const
    {
        PackedSample sample = without(array.name);
        array.name = "p." + array.name;
        sample.arrays.push_back(std::move(array));
        return sample;
    }
};

std::vector<int> randomFields(std::int64_t count, int bits)
{
    std::mt19937 random(count);
    std::vector<int> fields(count);
    std::ranges::generate(fields, [&] { return random() % (1U << bits); });
    return fields;
}

/// Puts field `index` of a stream whose words start at word `first` and lie `stride` words apart.
void putField(std::string& bytes, std::int64_t first, std::int64_t stride, std::int64_t index, int bits,
              int field)
{
    for (int bit = 0; bit < bits; ++bit) {
        const std::int64_t at = (index * bits) + bit;
        char& byte = bytes.at((4 * (first + (at / 32 * stride))) + (at % 32 / 8));
        byte = static_cast<char>(byte | (((field >> bit) & 1) << (at % 8)));
    }
}

test::RawTensor zeroWords(const std::string& name, const Shape& shape, const char* dtype = "I32")
{
    return {name, dtype, shape, std::string(4 * elementCount(shape), 0)};
}

struct GptqSpec {
    int bits = 4;
    std::int64_t groupSize = 32;
    int version = 1;
    bool shuffled = false;
    bool symmetric = false;
    Extent size{32, 160};
};

PackedSample gptqSample(const GptqSpec& spec)
{
    const auto [outputs, inputs] = spec.size;
    const std::int64_t groups = ceilDiv(inputs, spec.groupSize);
    const std::int64_t zeroCols = outputs * spec.bits / 32;
    std::vector<std::int32_t> index(inputs);
    for (std::int64_t k = 0; k < inputs; ++k)
        index[k] = static_cast<std::int32_t>((spec.shuffled ? k * 7 % inputs : k) / spec.groupSize);
    const auto codes = randomFields(outputs * inputs, spec.bits);
    const auto zeros = spec.symmetric ? std::vector(groups * outputs, 1 << (spec.bits - 1))
                                      : randomFields(groups * outputs, spec.bits);
    auto scales = test::gaussian(groups * outputs, 1);
    std::ranges::transform(scales, scales.begin(), [](float scale) { return std::round(scale * 256) / 256; });
    PackedSample sample{{zeroWords("p.qweight", {inputs * spec.bits / 32, outputs}),
                         zeroWords("p.qzeros", {groups, zeroCols}),
                         test::floatTensor("p.scales", {groups, outputs}, scales, DType::F16),
                         {"p.g_idx", "I32", {inputs}, test::bytesOf(index)}}};
    for (std::int64_t n = 0; n < outputs; ++n) {
        for (std::int64_t g = 0; g < groups; ++g)
            putField(sample.arrays[1].bytes, g * zeroCols, 1, n, spec.bits,
                     zeros[(g * outputs) + n] + spec.version - 2);
        for (std::int64_t k = 0; k < inputs; ++k) {
            const std::int64_t tile = (index[k] * outputs) + n;
            putField(sample.arrays[0].bytes, n, outputs, k, spec.bits, codes[(n * inputs) + k]);
            sample.scales.push_back(scales[tile]);
            sample.values.push_back(static_cast<float>(codes[(n * inputs) + k] - zeros[tile]) * scales[tile]);
        }
    }
    return sample;
}

PackedSample awqSample(std::int64_t outputs = 24, std::int64_t inputs = 96)
{
    constexpr std::array nibbleOfOutput{0, 4, 1, 5, 2, 6, 3, 7};
    const std::int64_t groups = inputs / 32;
    const auto codes = randomFields(outputs * inputs, 4);
    const auto zeros = randomFields(groups * outputs, 4);
    const auto scales = test::gaussian(groups * outputs, 2);
    PackedSample sample{{zeroWords("p.qweight", {inputs, outputs / 8}),
                         zeroWords("p.qzeros", {groups, outputs / 8}),
                         test::floatTensor("p.scales", {groups, outputs}, scales)}};
    for (std::int64_t n = 0; n < outputs; ++n) {
        for (std::int64_t k = 0; k < inputs; ++k) {
            const std::int64_t tile = (k / 32 * outputs) + n;
            const int code = codes[(n * inputs) + k];
            putField(sample.arrays[0].bytes, ((k * outputs) + n) / 8, 1, nibbleOfOutput[n % 8], 4, code);
            putField(sample.arrays[1].bytes, tile / 8, 1, nibbleOfOutput[n % 8], 4, zeros[tile]);
            sample.scales.push_back(scales[tile]);
            sample.values.push_back(static_cast<float>(code - zeros[tile]) * scales[tile]);
        }
    }
    return sample;
}

test::RawTensor quantStateArray(const std::string& json, const std::string& type = "nf4")
{
    return {"weight.quant_state.bitsandbytes__" + type, "U8", {std::ssize(json)}, json};
}

PackedSample bnbSample(const Shape& shape, bool nested)
{
    const std::int64_t count = elementCount(shape);
    const std::int64_t blocks = ceilDiv(count, 64);
    const auto codes = randomFields(count, 4);
    const auto map = test::gaussian(16, 3);
    auto scales = test::gaussian(blocks, 4);
    PackedSample sample{{{"p.weight", "U8", {ceilDiv(count, 2), 1}, std::string(ceilDiv(count, 2), 0)},
                         test::floatTensor("p.weight.quant_map", {16}, map),
                         test::floatTensor("p.weight.absmax", {blocks}, scales)}};
    std::string json = R"({"quant_type": "nf4", "blocksize": 64, "shape": )" + shapeText(shape);
    if (nested) {
        const auto inner = randomFields(blocks, 8);
        const auto innerMap = test::gaussian(256, 5);
        const auto outer = test::gaussian(ceilDiv(blocks, 5), 6);
        for (std::int64_t block = 0; block < blocks; ++block)
            scales[block] = (innerMap[inner[block]] * outer[block / 5]) + 0.25F;
        sample = sample.with({"weight.absmax", "U8", {blocks}, std::string(inner.begin(), inner.end())})
                     .with(test::floatTensor("weight.nested_quant_map", {256}, innerMap))
                     .with(test::floatTensor("weight.nested_absmax", {std::ssize(outer)}, outer));
        json += R"(, "nested_blocksize": 5, "nested_offset": 0.25)";
    }
    for (std::int64_t i = 0; i < count; ++i) {
        putField(sample.arrays[0].bytes, 0, 1, i ^ 1, 4, codes[i]);
        sample.scales.push_back(scales[i / 64]);
        sample.values.push_back(map[codes[i]] * scales[i / 64]);
    }
    return sample.with(quantStateArray(json + "}"));
}

PackedSample bnbInt8Sample()
{
    return {{{"p.weight", "I8", {2, 2}, test::bytesOf<std::int8_t>({127, -1, 0, -127})},
             test::floatTensor("p.SCB", {2}, {127, 254}),
             {"p.weight_format", "U8", {}, std::string(1, 0)}},
            {127, -1, 0, -254},
            {1, 1, 2, 2}};
}

PackedSample mlxSample(int bits, std::int64_t groupSize, Shape shape = {5, 128})
{
    const std::int64_t count = elementCount(shape);
    const auto codes = randomFields(count, bits);
    const auto scales = test::gaussian(count / groupSize, 7);
    const auto biases = test::gaussian(count / groupSize, 8);
    Shape grid = shape;
    grid.back() /= groupSize;
    shape.back() = shape.back() * bits / 32;
    PackedSample sample{{zeroWords("p.weight", shape, "U32"), test::floatTensor("p.scales", grid, scales),
                         test::floatTensor("p.biases", grid, biases)}};
    for (std::int64_t i = 0; i < count; ++i) {
        putField(sample.arrays[0].bytes, 0, 1, i, bits, codes[i]);
        sample.scales.push_back(scales[i / groupSize]);
        sample.values.push_back((static_cast<float>(codes[i]) * scales[i / groupSize]) +
                                biases[i / groupSize]);
    }
    return sample;
}

/// `settings` are the members of the quantization config; without any there is no config.
std::shared_ptr<const Checkpoint> openSample(const PackedSample& sample, const std::string& settings = "")
{
    return test::openQuantized(sample.arrays, settings.empty() ? "" : '{' + settings + '}');
}

/// Decodes each matrix whole and in random rectangles, and gives the first difference, or "".
QString firstDifference(const Checkpoint& model, const PackedSample& sample)
{
    const Tensor& tensor = *model.tensors.at(0);
    if (model.tensors.size() != 1 || tensor.info().elements() != std::ssize(sample.values) ||
        !tensor.planes())
        return "not one readable weight of the right size: " +
               QString::fromStdString(tensor.info().unreadable);
    const Extent matrix = tensor.info().storedExtent();
    const Extent tile = tensor.planes()->tile();
    std::mt19937 random(0);
    const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
    DecodeContext context;
    for (int turn = 0; turn < (matrix.area() > 100000 ? 3 : 60); ++turn) {
        Rect rect = Rect::whole(matrix, turn % tensor.info().matrices());
        if (turn >= tensor.info().matrices()) {
            rect = rect.intersected(
                {0, below(matrix.rows), below(matrix.cols), 1 + below(matrix.rows), 1 + below(matrix.cols)});
        }
        const Rect tiles = rect.inTiles(tile);
        std::vector<float> values(rect.area());
        std::vector<float> scales(tiles.area());
        tensor.decode(rect, values.data(), context);
        tensor.planes()->readScales(tiles, scales.data());
        for (std::int64_t i = 0; i < rect.area(); ++i) {
            const std::int64_t row = rect.row + (i / rect.cols);
            const std::int64_t col = rect.col + (i % rect.cols);
            const std::int64_t at = (rect.matrix * matrix.area()) + (row * matrix.cols) + col;
            const float scale =
                scales[(((row / tile.rows) - tiles.row) * tiles.cols) + (col / tile.cols) - tiles.col];
            if (values[i] != sample.values[at] || scale != sample.scales[at])
                return QString("element %1 in turn %2").arg(at).arg(turn);
        }
    }
    return "";
}

QString misread(const PackedSample& sample, const std::string& settings = "")
{
    return firstDifference(*openSample(sample, settings), sample);
}

Extent tileOfSample(const PackedSample& sample, const std::string& settings = "")
{
    return openSample(sample, settings)->tensors.at(0)->planes()->tile();
}

std::string gptqConfig(const GptqSpec& spec = {})
{
    return QString(R"("quant_method": "gptq", "bits": %1, "group_size": %2, "desc_act": %3, "format": "%4")")
        .arg(spec.bits)
        .arg(spec.groupSize == spec.size.cols ? -1 : spec.groupSize)
        .arg(spec.shuffled ? "true" : "false", spec.version == 1 ? "gptq" : "GPTQ_V2")
        .toStdString();
}

std::string mlxConfig(int bits, int groupSize)
{
    return QString(R"("bits": %1, "group_size": %2)").arg(bits).arg(groupSize).toStdString();
}

} // namespace

class GroupedTest : public QObject {
    Q_OBJECT

private slots:
    void gptqInEveryVariant()
    {
        for (const int bits : {2, 3, 4, 8}) {
            for (const int groupSize : {32, 64, 160}) {
                for (const int version : {1, 2}) {
                    GptqSpec spec{bits, groupSize, version};
                    QCOMPARE(misread(gptqSample(spec), gptqConfig(spec)), "");
                    QCOMPARE(misread(gptqSample(spec).without("g_idx"), gptqConfig(spec)), "");
                    spec.shuffled = true;
                    QCOMPARE(misread(gptqSample(spec), gptqConfig(spec)), "");
                }
            }
        }
    }

    void gptqWithActOrderAndLongRows()
    {
        const GptqSpec spec{.shuffled = true, .size = {8, 1184}};
        QCOMPARE(misread(gptqSample(spec), gptqConfig(spec)), "");
    }

    void gptqLayersMayHaveTheirOwnSizes()
    {
        QCOMPARE(misread(gptqSample({8, 64}), gptqConfig() + R"(, "dynamic": {"+:p": {"bits": 8}})"), "");
    }

    void gptqWithoutAConfigSaysWhatItAssumes()
    {
        for (const GptqSpec& spec :
             {GptqSpec{.bits = 3}, GptqSpec{.symmetric = true}, GptqSpec{.version = 2, .symmetric = true}}) {
            const PackedSample sample = gptqSample(spec);
            const auto model = openSample(sample);
            QCOMPARE(firstDifference(*model, sample), "");
            QCOMPARE(model->findings.size(), 1U);
            QCOMPARE(model->findings[0].severity, spec.symmetric ? Severity::Note : Severity::Warning);
            VERIFY_CONTAINS(model->findings[0].message.c_str(), QString("read as v%1").arg(spec.version));
        }
    }

    void scalesAreAGridWhereThereIsOne()
    {
        QCOMPARE(tileOfSample(gptqSample({})), Extent(1, 32));
        QCOMPARE(tileOfSample(gptqSample({.shuffled = true})), Extent(1, 1));
        QCOMPARE(tileOfSample(bnbSample({4, 128}, true)), Extent(1, 64));
        QCOMPARE(tileOfSample(bnbSample({4, 96}, true)), Extent(1, 1));
    }

    void awqWithAnyConfigOrNone()
    {
        for (const char* settings :
             {"", R"("quant_method": "awq", "bits": 4, "group_size": 32)",
              R"("quant_method": "awq", "w_bit": 4, "q_group_size": 32, "version": "GEMM")"})
            QCOMPARE(misread(awqSample(), settings), "");
    }

    void transposedWeightsMaySpanBands()
    {
        const GptqSpec spec{.bits = 8, .groupSize = 128, .size = {2080, 4096}};
        QCOMPARE(misread(gptqSample(spec), gptqConfig(spec)), "");
    }

    void bitsandbytesInEveryVariant()
    {
        for (const bool nested : {false, true}) {
            for (const Shape& shape : {Shape{9, 128}, Shape{37, 99}, Shape{70, 3}, Shape{3, 4, 40}})
                QCOMPARE(misread(bnbSample(shape, nested)), "");
        }
        PackedSample labelled = bnbSample({8, 64}, false);
        labelled["weight"].dtype = "BF16";
        labelled["weight"].shape = {128, 1};
        QCOMPARE(misread(labelled), "");
        QCOMPARE(misread(bnbInt8Sample()), "");
    }

    void mlxInEveryVariant()
    {
        for (const int bits : {2, 3, 4, 5, 6, 8}) {
            for (const int groupSize : {32, 64, 128})
                QCOMPARE(misread(mlxSample(bits, groupSize), mlxConfig(bits, groupSize)), "");
        }
        QCOMPARE(misread(mlxSample(5, 64)), "");
        QCOMPARE(misread(mlxSample(4, 64), mlxConfig(4, 64) + R"(, "p": true)"), "");
        QCOMPARE(misread(mlxSample(8, 32),
                         mlxConfig(4, 32) + R"(, "mode": "mxfp4", "p": {)" + mlxConfig(8, 32) + "}"),
                 "");
    }

    void mlxExpertsUnderAnyName()
    {
        for (const char* prefix : {"experts.", "switch_mlp."}) {
            PackedSample sample = mlxSample(3, 32, {3, 4, 96});
            for (test::RawTensor& array : sample.arrays)
                array.name.insert(0, prefix);
            const auto model = openSample(sample, mlxConfig(3, 32));
            QCOMPARE(model->tensors.at(0)->info().shape, Shape({3, 4, 96}));
            QCOMPARE(firstDifference(*model, sample), "");
        }
    }

    void refusals_data()
    {
        QTest::addColumn<PackedSample>("sample");
        QTest::addColumn<std::string>("settings");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* name, const PackedSample& sample, const std::string& settings,
                            const char* cause) {
            QTest::newRow(name) << sample << settings << QString(cause);
        };
        const auto indexOf = [](std::int32_t group) {
            return test::RawTensor{"g_idx", "I32", {160}, test::bytesOf(std::vector(160, group))};
        };

        const PackedSample gptq = gptqSample({});
        const std::string asGptq = gptqConfig();
        row("marlin", gptq, asGptq + R"(, "checkpoint_format": "marlin")", "checkpoint_format marlin");
        row("old marlin", gptq, asGptq + R"(, "is_marlin_format": true)", "is_marlin_format");
        row("pack type", gptq, asGptq + R"(, "pack_dtype": "int16")", "pack_dtype int16");
        row("5-bit GPTQ", gptq, gptqConfig({.bits = 5}), "bits 5");
        row("groups of 0", gptq, gptqConfig({.groupSize = 0}), "group_size in the quantization config is 0");
        row("other groups", gptq, gptqConfig({.groupSize = 64}), "p.scales is [5, 32], but");
        row("other bits", gptq, gptqConfig({.bits = 8}), "p.qweight is [20, 32], but");
        row("group too high", gptq.with(indexOf(5)), asGptq, "in group 5, but the groups are 0 to 4");
        row("negative group", gptq.with(indexOf(-1)), asGptq, "in group -1");
        row("lost index", gptq.without("g_idx"), gptqConfig({.shuffled = true}), "g_idx is missing");
        row("lost zeros", gptq.without("qzeros"), asGptq, "p.qzeros is missing");
        row("empty codes", gptq.with(zeroWords("qweight", {0, 32})), asGptq, "p.qweight is empty");
        row("integer scales", gptq.with(zeroWords("scales", {5, 32})), asGptq, "I32, and not a float");
        row("stored twice", gptq.with(zeroWords("weight", {1}, "F32")), asGptq, "both packed and");
        row("unclear groups", gptqSample({.groupSize = 96, .size = {32, 192}}).without("g_idx"), "",
            "of 96 or of 128");

        const std::string asAwq = R"("quant_method": "awq")";
        row("gemv", awqSample(), asAwq + R"(, "version": "gemv")", "version gemv");
        row("3-bit AWQ", awqSample(), asAwq + R"(, "w_bit": 3)", "w_bit 3");
        row("short AWQ group", awqSample(), asAwq + R"(, "group_size": 64)", "do not divide");
        row("GPTQ as AWQ", gptq.without("g_idx"), asAwq, "p.scales is [5, 32], but");

        const PackedSample bnb = bnbSample({8, 64}, true);
        const PackedSample stateless = bnb.without("weight.quant_state.bitsandbytes__nf4");
        const std::string asBnb = R"("quant_method": "bitsandbytes", "bnb_4bit_quant_type": "nf4")";
        const auto withState = [&](const std::string& members) {
            return bnb.with(quantStateArray(R"({"quant_type": "nf4", )" + members + "}"));
        };
        row("lost state", stateless, asBnb, "bitsandbytes__nf4 is missing");
        row("other type", stateless.with(quantStateArray("{}", "af4")), "", "quant_type is af4");
        row("two states", bnb.with(quantStateArray("{}", "fp4")), "", "two quantization states");
        row("bad JSON", withState(""), "", "not valid JSON");
        row("long state", withState(std::string(5000, ' ')), "", "past the limit");
        row("blocks of 0", withState(R"("blocksize": 0, "shape": [8, 64])"), "", "no valid blocksize");
        row("vast shape", withState(R"("blocksize": 64, "shape": [2000000000, 2000000000])"), "",
            "no valid shape");
        row("other shape", withState(R"("blocksize": 64, "shape": [9, 64])"), "", "has 256 bytes, but");
        row("short absmax", bnb.with({"weight.absmax", "U8", {1}, "x"}), "", "absmax is [1], but");
        row("long map", bnb.with(zeroWords("weight.quant_map", {300}, "F32")), "", "needs [16]");
        row("lost nested scales", bnb.without("weight.nested_absmax"), "", "nested_absmax is missing");
        row("GPU tiling", bnbInt8Sample().with({"weight_format", "U8", {}, "\2"}), "", "col_turing");
        row("lost SCB", bnbInt8Sample().without("SCB"), asBnb, "p.SCB is missing");

        const PackedSample mlx = mlxSample(4, 64);
        row("unclear MLX", mlx, "", "no config.json says which");
        row("other mode", mlx, mlxConfig(4, 64) + R"(, "mode": "ternary")", "mode ternary");
        row("7-bit MLX", mlx, mlxConfig(7, 64), "with 7 bits");
        row("other MLX groups", mlx, mlxConfig(4, 32), "p.scales is [5, 2], but");
        row("part of a group", mlx, mlxConfig(3, 64), "not whole groups");
        row("lost biases", mlx.without("biases"), mlxConfig(4, 64), "p.biases is missing");
        row("lost MLX scales", mlx.without("scales"), mlxConfig(4, 64), "p.scales is missing");
    }

    void refusals()
    {
        QFETCH(PackedSample, sample);
        QFETCH(std::string, settings);
        QFETCH(QString, cause);
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input,
                                      [&] {
                                          float value = 0;
                                          DecodeContext context;
                                          const auto model = openSample(sample, settings);
                                          model->tensors.at(0)->decode({0, 0, 0, 1, 1}, &value, context);
                                      }),
                        cause);
    }
};

QUANTLOUPE_SUITE(GroupedTest)
#include "grouped_test.moc"
