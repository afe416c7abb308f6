#include "core/base/file_tree.h"
#include "core/checks/scan.h"
#include "core/compute/backends.h"
#include "core/compute/scan_kernels.h"
#include "core/opening/file_names.h"
#include "tests/core/containers/zip_writer.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <cmath>
#include <random>

using namespace quantloupe;
using namespace quantloupe::test;

namespace {

constexpr float plantedNan = std::numeric_limits<float>::quiet_NaN();
constexpr float plantedInfinity = std::numeric_limits<float>::infinity();

std::vector<Finding> scanned(const Checkpoint& checkpoint, const BackendChoice& choice = {.device = "cpu"})
{
    std::vector<Finding> findings;
    checkValues(checkpoint, TensorFilter().select(checkpoint),
                {.backend = openBackend(choice), .threads = choice.threads}, findings);
    return findings;
}

/// A line for each: "error nan-code m.weight 0:128,256+2x4", with the matrix, corner and size of its place.
QString brief(const std::vector<Finding>& findings)
{
    QStringList lines;
    for (const Finding& finding : findings) {
        lines << QString::fromStdString(std::string(severityName(finding.severity)) + ' ' +
                                        std::string(spellingOf(finding.code)) + ' ' +
                                        finding.tensor.value_or(""));
        if (const auto& at = finding.place)
            lines.back() += QString(" %1:%2,%3+%4x%5")
                                .arg(at->matrix)
                                .arg(at->row)
                                .arg(at->col)
                                .arg(at->rows)
                                .arg(at->cols);
    }
    return lines.join('\n');
}

/// Arrays and a config, to plant faults in.
struct ScanSpecimen {
    std::vector<RawTensor> arrays;
    std::string config = "{}";

    RawTensor& operator[](const std::string& ending)
    {
        return *std::ranges::find_if(arrays,
                                     [&](const RawTensor& array) { return array.name.ends_with(ending); });
    }

    /// Sets `count` elements of a float array. One of bytes takes `value` as the byte.
    ScanSpecimen with(const std::string& ending, std::int64_t first, float value,
                      std::int64_t count = 1) const
    {
        ScanSpecimen copy = *this;
        RawTensor& array = copy[ending];
        const DType dtype = dtypeFromName(array.dtype).value_or(DType::U8);
        const std::string bytes = dtypeBits(dtype) == 8
                                      ? std::string(1, static_cast<char>(static_cast<int>(value)))
                                  : dtype == DType::I32 ? bytesOf(std::vector{static_cast<int>(value)})
                                                        : floatTensor("", {1}, {value}, dtype).bytes;
        for (std::int64_t index = first; index < std::min(first + count, elementCount(array.shape)); ++index)
            std::ranges::copy(bytes, &array.bytes[index * bytes.size()]);
        return copy;
    }

    ScanSpecimen withAll(const std::string& ending, float value) const
    {
        return with(ending, 0, value, maxElements);
    }

    std::shared_ptr<const Checkpoint> openIn(const Scratch& scratch) const
    {
        writeFile(scratch / "model.safetensors", safetensorsBytes(arrays));
        writeFile(scratch / "config.json", config);
        return Checkpoint::open(scratch.path());
    }

    std::vector<Finding> findings() const { return scanned(*openIn(Scratch())); }
    QString report() const { return brief(findings()); }
    QString message() const { return QString::fromStdString(findings().at(0).message); }
};

RawTensor filledBytes(std::string name, std::string dtype, const Shape& shape, int byte)
{
    const std::int64_t width = dtypeBits(dtypeFromName(dtype).value_or(DType::U8)) / 8;
    return {std::move(name), std::move(dtype), shape,
            std::string(elementCount(shape) * width, static_cast<char>(byte))};
}

RawTensor filledFloats(std::string name, const Shape& shape, float value, DType dtype = DType::F32)
{
    return floatTensor(std::move(name), shape, std::vector(elementCount(shape), value), dtype);
}

ScanSpecimen fp8Specimen(const Shape& shape, const Shape& grid, const std::string& dtype = "F8_E4M3",
                         const std::string& name = "m.weight")
{
    return {{filledBytes(name, dtype, shape, 0x35), filledFloats(name + "_scale", grid, 3e-4F)}};
}

ScanSpecimen blockSpecimen()
{
    return fp8Specimen({130, 260}, {2, 3});
}

ScanSpecimen expertSpecimen()
{
    return fp8Specimen({3, 130, 260}, {3, 2, 3}, "F8_E4M3", "experts.down_proj");
}

ScanSpecimen plainSpecimen(const std::string& name, const Shape& shape, DType dtype = DType::BF16)
{
    return {{floatTensor(name, shape, gaussian(elementCount(shape), 1, 0.02F), dtype)}};
}

ScanSpecimen nvfp4Specimen(bool divides)
{
    if (divides) {
        return {
            {filledBytes("m.weight_packed", "U8", {4, 32}, 0x35),
             filledBytes("m.weight_scale", "F8_E4M3", {4, 4}, 0x70),
             filledFloats("m.weight_global_scale", {1}, 2e4F)},
            R"({"quantization_config": {"quant_method": "compressed-tensors", "format": "nvfp4-pack-quantized"}})"};
    }
    return {{filledBytes("m.weight", "U8", {4, 32}, 0x35),
             filledBytes("m.weight_scale", "F8_E4M3", {4, 4}, 0x70),
             filledFloats("m.weight_scale_2", {}, 5e-5F)},
            R"({"quantization_config": {"quant_method": "modelopt", "quant_algo": "NVFP4"}})"};
}

ScanSpecimen gptqSpecimen()
{
    ScanSpecimen sample{
        {filledBytes("m.qweight", "I32", {8, 8}, 0x35), filledBytes("m.qzeros", "I32", {2, 1}, 0x77),
         filledFloats("m.scales", {2, 8}, 0.01F, DType::F16), filledBytes("m.g_idx", "I32", {64}, 0)},
        R"({"quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": 32}})"};
    return sample.with("g_idx", 32, 1, 32);
}

std::vector<Finding> scannedGguf(const GgufArray& array)
{
    const Scratch scratch;
    writeFile(scratch / "model.gguf", ggufBytes({}, {array}));
    return scanned(*Checkpoint::open(scratch / "model.gguf"));
}

} // namespace

class ValuesTest : public QObject {
    Q_OBJECT

private slots:
    void findsNanCodes()
    {
        const std::vector<std::tuple<std::string, int, int>> types{
            {"F8_E4M3", 0xFE, 0xFF}, {"F8_E4M3", 0x80, 0x7F},     {"F8_E5M2", 0xFB, 0x7C},
            {"F8_E5M2", 0x7B, 0xFE}, {"F8_E4M3FNUZ", 0xFF, 0x80}, {"F8_E5M2FNUZ", 0x7F, 0x80}};
        for (const auto& [dtype, number, nan] : types) {
            const ScanSpecimen sound = fp8Specimen({130, 260}, {2, 3}, dtype);
            QCOMPARE(sound.with("weight", 5, static_cast<float>(number)).report(), "");
            QCOMPARE(sound.with("weight", (129 * 260) + 259, static_cast<float>(nan)).report(),
                     "error nan-code m.weight 0:128,256+2x4");
        }
        QCOMPARE(blockSpecimen().with("weight", 130, 0x7F, 260).message(),
                 "m.weight has 260 NaN codes, the first at [0, 130], in 3 tiles, starting with tile [0, 0] "
                 "(rows 0 to 127, "
                 "columns 0 to 127). Also tiles [0, 1] and [0, 2].");
        QCOMPARE(fp8Specimen({130, 260}, {130, 1}).with("weight", 600, 0x7F).report(),
                 "error nan-code m.weight 0:2,0+1x260");
        QCOMPARE(fp8Specimen({130, 260}, {}).with("weight", 600, 0x7F).report(),
                 "error nan-code m.weight 0:2,80+1x1");
        QCOMPARE(expertSpecimen().with("down_proj", (2 * 130 * 260) + 128, 0x7F).report(),
                 "error nan-code experts.down_proj 2:0,128+128x128");
        const ScanSpecimen unscaled{{filledBytes("norm.scale", "F8_E4M3", {100}, 0x38)}};
        QCOMPARE(unscaled.report(), "");
        QCOMPARE(unscaled.with("scale", 99, 0xFF).report(), "error nan-code norm.scale 0:0,99+1x1");
        const ScanSpecimen mlx{
            {filledBytes("m.weight", "U32", {4, 16}, 0x35), filledBytes("m.scales", "U8", {4, 2}, 115)},
            R"({"quantization": {"mode": "mxfp8", "bits": 8, "group_size": 32}})"};
        ScanSpecimen spoilt = mlx;
        spoilt["weight"].bytes[64 + 40] = 0x7F;
        QCOMPARE(spoilt.report(), "error nan-code m.weight 0:1,32+1x32");
        QCOMPARE(mlx.with("scales", 7, 0xFF).report(), "error nonfinite-scale m.weight 0:3,32+1x32");
    }

    void findsFaultsInFourBitBitsandbytes()
    {
        const std::string state = R"({"quant_type": "nf4", "blocksize": 64, "shape": [4, 128]})";
        const ScanSpecimen sound{
            {filledBytes("m.weight", "U8", {256, 1}, 0x35),
             filledFloats("m.weight.absmax", {8}, 0.05F),
             floatTensor("m.weight.quant_map", {16}, gaussian(16, 1, 0.4F)),
             {"m.weight.quant_state.bitsandbytes__nf4", "U8", {std::ssize(state)}, state}}};
        QCOMPARE(sound.report(), "");
        QCOMPARE(sound.with("absmax", 5, plantedNan).report(), "error nonfinite-scale m.weight 0:2,64+1x64");
        VERIFY_CONTAINS(sound.withAll("absmax", 0).report(), "warning zero-weight m.weight");

        const auto opened = [](const ScanSpecimen& sample) {
            return brief(sample.openIn(Scratch())->findings);
        };
        ScanSpecimen spoilt = sound;
        spoilt["absmax"] = filledFloats("m.weight.absmax", {7}, 0.05F);
        QCOMPARE(opened(spoilt), "error scale-shape m.weight");
        spoilt.arrays.erase(spoilt.arrays.begin() + 1);
        QCOMPARE(opened(spoilt), "error missing-scale m.weight");
        spoilt = sound;
        spoilt["__nf4"].bytes.front() = '?';
        QCOMPARE(opened(spoilt), "error quant-state m.weight");
    }

    void placesFaultsWithOutputsAsRows()
    {
        ScanSpecimen stack = expertSpecimen().with("scale", 6 + 2, plantedNan);
        stack.config = R"({"model_type": "llama4"})";
        QCOMPARE(stack.report(), "error nonfinite-scale experts.down_proj 1:256,0+4x128");
        VERIFY_CONTAINS(stack.message(),
                        "tile [2, 0] of expert 1 (rows 256 to 259, columns 0 to 127, with outputs as rows)");
        ScanSpecimen conv1d = plainSpecimen("c_fc.weight", {4, 16}).with("weight", 16 + 9, plantedNan);
        conv1d.config = R"({"model_type": "gpt2"})";
        QCOMPARE(conv1d.report(), "error nonfinite-weight c_fc.weight 0:9,1+1x1");
        VERIFY_CONTAINS(conv1d.message(), "at [1, 9]");
    }

    void findsOneNanScaleAmongTenMillion()
    {
        const ScanSpecimen sound = fp8Specimen({2500, 8000}, {2500, 4000});
        const auto findings = sound.with("scale", (2345 * 4000) + 3456, plantedNan).findings();
        QCOMPARE(brief(findings), "error nonfinite-scale m.weight 0:2345,6912+1x2");
        VERIFY_CONTAINS(QString::fromStdString(findings[0].message), "tile [2345, 3456]");
    }

    void judgesATileThatSpansPiecesOnce()
    {
        const ScanSpecimen sound = fp8Specimen({2100, 2100}, {});
        QCOMPARE(sound.withAll("scale", plantedInfinity).message(),
                 "In m.weight, the scale of the whole tensor is infinity.");
        const ScanSpecimen zero = sound.withAll("weight", 0).withAll("scale", 0);
        QCOMPARE(zero.report(), "warning zero-weight m.weight 0:0,0+2100x2100");
        QCOMPARE(zero.with("weight", 2'000'000, 1).report(), "warning zero-scale m.weight 0:0,0+2100x2100");
    }

    void findsBadScalesInTheFixtures_data()
    {
        QTest::addColumn<QString>("part");
        QTest::addColumn<int>("index");
        QTest::addColumn<float>("value");
        QTest::addColumn<QString>("place");
        const auto row = [](const char* name, const char* part, int index, float value, const char* place) {
            QTest::newRow(QString("%1 %2").arg(name, part).toUtf8()) << part << index << value << place;
        };
        row("fp8-block", "down_proj.weight_scale_inv", 4, plantedNan, "0:128,128+72x128");
        row("fp8-block-bf16-scales", "down_proj.weight_scale_inv", 4, plantedInfinity, "0:128,128+72x128");
        row("fp8-block-e8m0", "down_proj.weight_scale_inv", 4, 0xFF, "0:128,128+72x128");
        row("fp8-block-experts", "down_proj_scale_inv", 3, plantedNan, "1:128,0+32x96");
        row("fp8-per-tensor", "down_proj.weight_scale", 0, plantedNan, "0:0,0+160x384");
        row("ct-fp8-channel", "down_proj.weight_scale", 7, plantedNan, "0:7,0+1x384");
        row("ct-int8-channel", "down_proj.weight_scale", 7, plantedNan, "0:7,0+1x384");
        row("ct-w4a16-sym", "down_proj.weight_scale", 7, plantedNan, "0:2,128+1x128");
        row("ct-w4a16-asym", "down_proj.weight_scale", 7, plantedInfinity, "0:2,128+1x128");
        row("ct-nvfp4", "down_proj.weight_scale", 25, 0x7F, "0:1,16+1x16");
        row("ct-nvfp4", "down_proj.weight_global_scale", 0, plantedInfinity, "0:0,0+160x384");
        row("modelopt-nvfp4", "down_proj.weight_scale", 25, 0x7F, "0:1,16+1x16");
        row("modelopt-nvfp4", "down_proj.weight_scale_2", 0, plantedNan, "0:0,0+160x384");
        row("gpt-oss-mxfp4", "down_proj_scales", 480 + 5, 0xFF, "1:1,64+1x32");
        row("gptq-4bit-actorder", "down_proj.scales", 160 + 9, plantedNan, "0:9,0+1x384");
        row("gptq-8bit", "down_proj.scales", 160 + 9, plantedNan, "0:9,128+1x128");
        row("awq-4bit", "down_proj.scales", 160 + 9, plantedInfinity, "0:9,128+1x128");
        row("bnb-nf4-double-quant", "down_proj.weight.nested_absmax", 1, plantedNan, "0:42,256+1x64");
        row("bnb-nf4-double-quant", "down_proj.weight.quant_map", 3, plantedNan, "0:0,0+160x384");
        row("mlx-affine-4bit", "down_proj.scales", 7, plantedNan, "0:1,64+1x64");
        row("mlx-affine-4bit", "down_proj.biases", 7, plantedNan, "0:1,64+1x64");
    }

    void findsBadScalesInTheFixtures()
    {
        QFETCH(QString, part);
        QFETCH(int, index);
        QFETCH(float, value);
        QFETCH(QString, place);
        const auto folder = fixture(QString(QTest::currentDataTag()).section(' ', 0, 0).toStdString());
        if (folder.empty())
            QSKIP("The reference checkpoints are not here.");
        ScanSpecimen sound{{}, readFile(folder / "checkpoint/config.json")};
        for (const auto& [name, array] : readSafetensors(folder / "checkpoint/model.safetensors"))
            sound.arrays.push_back(array);
        const QString name = place.startsWith('1') ? "experts.down_proj" : "down_proj.weight";
        QCOMPARE(sound.with(part.toStdString(), index, value).report(),
                 "error nonfinite-scale model.layers.0.mlp." + name + ' ' + place);
    }

    void findsBadScalesInBlocksThatRunOn()
    {
        const std::string state = R"({"quant_type": "nf4", "blocksize": 64, "shape": [4, 48]})";
        const ScanSpecimen sound{
            {filledBytes("m.weight", "U8", {96, 1}, 0x35),
             filledFloats("m.weight.absmax", {3}, 0.1F),
             filledFloats("m.weight.quant_map", {16}, 1),
             {"m.weight.quant_state.bitsandbytes__nf4", "U8", {std::ssize(state)}, state}}};
        QCOMPARE(sound.report(), "");
        QCOMPARE(sound.with("absmax", 2, plantedNan).report(), "error nonfinite-scale m.weight 0:2,32+1x16");
    }

    void findsBadScalesInGguf()
    {
        // The type, a block's elements and bytes, and where its d and dmin are, as in ggml-common.h.
        const std::vector<std::tuple<std::uint32_t, int, int, std::vector<int>>> types{
            {2, 32, 18, {0}},       {3, 32, 20, {0, 2}},     {6, 32, 22, {0}},      {7, 32, 24, {0, 2}},
            {8, 32, 34, {0}},       {10, 256, 84, {80, 82}}, {11, 256, 110, {108}}, {12, 256, 144, {0, 2}},
            {13, 256, 176, {0, 2}}, {14, 256, 210, {208}},   {20, 32, 18, {0}},     {23, 256, 136, {0}},
            {16, 256, 66, {0}},     {17, 256, 74, {0}},      {18, 256, 98, {0}},    {19, 256, 50, {0}},
            {21, 256, 110, {0}},    {22, 256, 82, {0}},      {34, 256, 54, {52}},   {35, 256, 66, {64}},
            {9, 32, 36, {0}},       {41, 128, 18, {0}},      {42, 64, 18, {0}}};
        for (const auto& [type, elements, size, offsets] : types) {
            // Any two other bytes would read as NaN, and the scales are negative.
            GgufArray sound{"ffn_up_exps.weight",
                            {2, 3, std::int64_t{2} * elements},
                            type,
                            std::string(std::size_t{12} * size, '\x7F')};
            for (int block = 0; block < 12; ++block) {
                for (const int offset : offsets)
                    sound.bytes[(block * size) + offset + 1] = '\x90';
            }
            QCOMPARE(brief(scannedGguf(sound)), "");
            for (const int offset : offsets) {
                for (const std::uint16_t half : {0x7E00, 0xFC00}) {
                    GgufArray spoilt = sound;
                    spoilt.bytes.replace((11 * size) + offset, 2, ggufNumbers(half));
                    const auto findings = scannedGguf(spoilt);
                    QCOMPARE(brief(findings),
                             QString("error nonfinite-scale ffn_up_exps.weight 1:2,%1+1x%1").arg(elements));
                    QCOMPARE(findings[0].found, half == 0x7E00 ? "NaN" : "infinity");
                }
            }
        }
        GgufArray mx{"m.weight", {2, 64}, 39, std::string(68, 120)};
        mx.bytes[51] = '\xFF';
        QCOMPARE(brief(scannedGguf(mx)), "error nonfinite-scale m.weight 0:1,32+1x32");
    }

    void findsBadScalesThatAreNoF16InGguf()
    {
        // IQ1_M has a nibble of its scale in each of its last four words.
        GgufArray iq1m{"m.weight", {2, 256}, 29, std::string(112, 0x11)};
        GgufArray q8k{"m.weight", {2, 256}, 15, std::string(584, 0x31)};
        GgufArray nvfp4{"m.weight", {2, 64}, 40, std::string(72, 0x31)};
        for (const GgufArray& sound : {iq1m, q8k, nvfp4})
            QCOMPARE(brief(scannedGguf(sound)), "");
        iq1m.bytes.replace(
            104, 8,
            ggufNumbers<std::uint16_t, std::uint16_t, std::uint16_t, std::uint16_t>(0, 0, 0xC000, 0x7000));
        QCOMPARE(brief(scannedGguf(iq1m)), "error nonfinite-scale m.weight 0:1,0+1x256");
        q8k.bytes.replace(292, 4, ggufNumbers(plantedNan));
        QCOMPARE(brief(scannedGguf(q8k)), "error nonfinite-scale m.weight 0:1,0+1x256");
        nvfp4.bytes[38] = '\x7F';
        QCOMPARE(brief(scannedGguf(nvfp4)), "error nonfinite-scale m.weight 0:1,0+1x64");
    }

    void findsBadGlobalScalesInGguf()
    {
        // Block scales of 448, as a converted checkpoint has them.
        const auto report = [](float second) {
            const Scratch scratch;
            writeFile(scratch / "model.gguf",
                      ggufBytes({}, {{"ffn_up_exps.weight", {2, 2, 64}, 40, std::string(144, 0x7E)},
                                     {"ffn_up_exps.scale", {2}, 0, ggufNumbers(1e-4F, second)}}));
            return brief(scanned(*Checkpoint::open(scratch / "model.gguf")));
        };
        QCOMPARE(report(2e-4F), "");
        QCOMPARE(report(plantedNan), "error nonfinite-scale ffn_up_exps.weight 1:0,0+2x64");
        QCOMPARE(report(0), "warning zero-scale ffn_up_exps.weight 1:0,0+2x64");
    }

    void findsNonfiniteWeights()
    {
        for (const DType dtype : {DType::BF16, DType::F16, DType::F32}) {
            QCOMPARE(plainSpecimen("m.weight", {3, 67}, dtype).with("weight", 200, plantedNan).report(),
                     "error nonfinite-weight m.weight 0:2,66+1x1");
            QCOMPARE(
                plainSpecimen("attn.c_proj.bias", {99}, dtype).with("bias", 7, -plantedInfinity).report(),
                "error nonfinite-weight attn.c_proj.bias 0:0,7+1x1");
        }
        const auto doubles = [](double value) {
            return ScanSpecimen{{{"w", "F64", {2}, bytesOf(std::vector{1.0, value})}}}.report();
        };
        QCOMPARE(doubles(1e300), "");
        QCOMPARE(doubles(plantedNan), "error nonfinite-weight w 0:0,1+1x1");
        for (const char* name :
             {"h.0.attn.bias", "attn.masked_bias", "causal_mask", "decoder.attention_mask"})
            QCOMPARE(plainSpecimen(name, {1, 1, 4, 4}).with(name, 1, -plantedInfinity).report(), "");
        QCOMPARE(plainSpecimen("q.input_max", {}).withAll("max", plantedInfinity).report(), "");
        for (const char* name : {"mask_decoder.weight", "mask_token"})
            VERIFY_CONTAINS(plainSpecimen(name, {4, 4}).with(name, 1, plantedNan).report(),
                            "nonfinite-weight");
    }

    void findsZeroScales()
    {
        QCOMPARE(blockSpecimen().with("scale", 5, 0).report(), "warning zero-scale m.weight 0:128,256+2x4");
        QCOMPARE(blockSpecimen()
                     .with("scale", 3, 0, 3)
                     .with("weight", std::int64_t{128} * 260, 0x80, 520)
                     .report(),
                 "");
        const ScanSpecimen experts = expertSpecimen().with("scale", 6, 0, 12);
        QCOMPARE(experts.report(), "warning zero-scale experts.down_proj 1:0,0+128x128");
        VERIFY_CONTAINS(experts.message(), "experts 1 and 2");
        QCOMPARE(nvfp4Specimen(true).withAll("global_scale", 0).report(),
                 "warning zero-scale m.weight 0:0,0+4x64");
        QCOMPARE(nvfp4Specimen(false).withAll("scale_2", 0).report(),
                 "warning zero-scale m.weight 0:0,0+4x64");
    }

    void findsNegativeFp8Scales()
    {
        const ScanSpecimen flipped = blockSpecimen().with("scale", 4, -3e-4F, 2);
        QCOMPARE(flipped.report(), "warning negative-scale m.weight 0:128,128+2x128");
        QCOMPARE(flipped.message(),
                 "m.weight has 2 scales below 0: the scale of tile [1, 1] (rows 128 to 129, columns 128 to "
                 "255) is -0.0003, which flips the sign of its weights. Also tile [1, 2].");
        QCOMPARE(flipped.with("weight", std::int64_t{128} * 260, 0, 520).report(), "");
        QCOMPARE(fp8Specimen({130, 260}, {}, "F8_E5M2").withAll("scale", -3e-4F).report(),
                 "warning negative-scale m.weight 0:0,0+130x260");

        ScanSpecimen integers = fp8Specimen({130, 260}, {130, 1}, "I8").withAll("scale", -3e-4F);
        integers.config =
            R"({"quantization_config": {"quant_method": "compressed-tensors", "format": "int-quantized"}})";
        QCOMPARE(integers.report(), "");
        VERIFY_CONTAINS(integers.with("scale", 0, plantedNan).report(), "nonfinite-scale");
        QCOMPARE(gptqSpecimen().withAll("scales", -0.01F).report(), "");
    }

    void findsReciprocals()
    {
        const QString expected = "warning reciprocal-scale m.weight";
        QCOMPARE(blockSpecimen().withAll("scale", 1 / 3e-4F).report(), expected);
        QCOMPARE(blockSpecimen().with("scale", 0, 100).report(), "");
        QCOMPARE(blockSpecimen().withAll("scale", 800.0F / 448).report(), "");
        QCOMPARE(nvfp4Specimen(true).report() + nvfp4Specimen(false).report() + gptqSpecimen().report(), "");
        QCOMPARE(nvfp4Specimen(true).withAll("global_scale", 5e-5F).report(), expected);
        QCOMPARE(nvfp4Specimen(false).withAll("scale_2", 2e4F).report(), expected);
        QCOMPARE(gptqSpecimen().withAll("scales", 100).report(), expected);
        QCOMPARE(brief(scannedGguf({"m.weight", {2, 32}, 8, std::string(68, 0x68)})), expected);
    }

    void findsUpcastCodes()
    {
        for (const DType dtype : {DType::BF16, DType::F16, DType::F32}) {
            const ScanSpecimen onGrid =
                ScanSpecimen{{filledFloats("m.weight", {30, 30}, 1.875F, dtype)}}.with("weight", 9, 0x1p-9F);
            const ScanSpecimen upcast = onGrid.with("weight", 500, -448);
            QCOMPARE(onGrid.report(), "");
            QCOMPARE(upcast.report(), "warning unscaled-upcast m.weight");
            for (const float offGrid : {1.9375F, 0x1p-10F, 480.0F})
                QCOMPARE(upcast.with("weight", 899, offGrid).report(), "");
        }
    }

    void findsScalesRoundedAfterTheCodes()
    {
        const ScanSpecimen powers = blockSpecimen().withAll("scale", 0x1p-12F);
        QCOMPARE(powers.with("weight", 0, 0x7E).report(), "");
        QCOMPARE(powers.withAll("weight", 0xFE).report(), "warning rounded-scale m.weight");
        QCOMPARE(blockSpecimen().withAll("weight", 0x7E).report(), "");
        QCOMPARE(fp8Specimen({4, 64}, {4, 2}).withAll("scale", 0x1p-12F).withAll("weight", 0x7E).report(),
                 "");

        // One scale says nothing, but those of many tensors do.
        ScanSpecimen model;
        for (const char* name : {"a.weight", "b.weight", "c.weight", "d.weight"}) {
            QCOMPARE(model.arrays.empty() ? QString() : model.report(), "");
            model.arrays.push_back(filledBytes(name, "F8_E4M3", {8, 8}, 0x7E));
            model.arrays.push_back(filledFloats(name + std::string("_scale"), {}, 0x1p-12F));
        }
        QCOMPARE(model.report().count("warning rounded-scale"), 4);
    }

    void findsZeroWeights()
    {
        const auto zeros = [](const char* name, const Shape& shape = {8, 8}) {
            return ScanSpecimen{{filledFloats(name, shape, -0.0F, DType::BF16)}}.report();
        };
        QCOMPARE(zeros("mlp.gate_proj.weight"), "warning zero-weight mlp.gate_proj.weight 0:0,0+8x8");
        for (const char* name :
             {"q_proj.lora_B.weight", "lora_unet_mid.lora_up.weight", "mlp.gate.weight",
              "adaLN_modulation.1.weight", "img_mod.lin.weight", "norm1.linear.weight",
              "zero_convs.0.0.weight", "controlnet_down_blocks.0.weight", "experts.down_proj_bias",
              "token_type_embeddings.weight", "pos_embed", "blocks.0.attn.b_Q"})
            QCOMPARE(zeros(name), "");
        QCOMPARE(zeros("o_proj.weight", {8}), "");
        QCOMPARE(zeros("dense_1/w"), "warning zero-weight dense_1/w 0:0,0+8x8");
        const ScanSpecimen named{{filledFloats("m.weight", {8, 8}, 1), filledFloats("k_cache", {8, 8}, 0),
                                  filledFloats("text_projection", {8, 8}, 0)}};
        QCOMPARE(named.report(), "warning zero-weight text_projection 0:0,0+8x8");
        constexpr std::int64_t expert = std::int64_t{130} * 260;
        QCOMPARE(expertSpecimen().with("down_proj", expert, 0, expert).report(),
                 "warning zero-weight experts.down_proj 1:0,0+130x260");
        QCOMPARE(expertSpecimen().with("down_proj", expert, 0, expert - 1).report(), "");
        ScanSpecimen middle = gptqSpecimen();
        middle["qweight"] = filledBytes("m.qweight", "I32", {8, 8}, 0x88);
        QCOMPARE(middle.report(), "warning zero-weight m.weight 0:0,0+8x64");
        QCOMPARE(middle.with("qweight", 63, 1).report(), "");
        QCOMPARE(brief(scannedGguf({"ffn_gate.weight", {2, 256}, 12, std::string(288, 0)})),
                 "warning zero-weight ffn_gate.weight 0:0,0+2x256");
    }

    void goesOnPastWhatCannotBeRead()
    {
        ScanSpecimen model = gptqSpecimen().with("g_idx", 40, 2);
        model.arrays.push_back(filledFloats("z.bias", {1}, plantedNan));
        QCOMPARE(model.report(),
                 "error read-failed m.weight 0:0,0+8x64\nerror nonfinite-weight z.bias 0:0,0+1x1");
        VERIFY_CONTAINS(model.message(), "puts input 40 in group 2");

        const Scratch scratch;
        const auto checkpoint =
            ScanSpecimen{{filledFloats("a.bias", {1}, plantedNan), filledFloats("b.weight", {8, 8}, 0)}}
                .openIn(scratch);
        fs::resize_file(checkpoint->files[0], checkpoint->fileBytes - 1);
        VERIFY_CONTAINS(refusal(Error::Kind::Input, [&] { scanned(*checkpoint); }),
                        "while it was being read");
    }

    void reportsABadChecksum()
    {
        const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1000,), }\n";
        std::string bytes = zipOf({{"w.npy",
                                    "\x93NUMPY" + littleEndian(1, 2) + littleEndian(header.size(), 2) +
                                        header + std::string(4000, 1),
                                    true}});
        bytes[3000] = 2;
        const Scratch scratch;
        writeFile(scratch / "model.npz", bytes);
        const auto findings = scanned(*Checkpoint::open(scratch / "model.npz"));
        QCOMPARE(brief(findings), "error read-failed w 0:0,0+1x1000");
        VERIFY_CONTAINS(QString::fromStdString(findings[0].message), "CRC");
    }

    void findsTheSameOnAnyThreadsAndVectors()
    {
        ScanSpecimen model = fp8Specimen({3000, 1000}, {24, 8}).with("scale", 100, 0, 50);
        for (std::size_t at = 77; at < model["weight"].bytes.size(); at += 99'991)
            model["weight"].bytes[at] = 0x7F;
        const Scratch scratch;
        const auto checkpoint = model.openIn(scratch);
        const auto expected = scanned(*checkpoint, {"cpu", "scalar", 1});
        VERIFY_CONTAINS(QString::fromStdString(expected.at(0).message), "31 NaN codes");
        for (const std::string& simd : simdTargets()) {
            const auto findings = scanned(*checkpoint, {"cpu", simd, 3});
            QVERIFY(std::ranges::equal(findings, expected, {}, &Finding::message, &Finding::message));
        }
    }

    void vectorsAgreeWithTheScalarLoops()
    {
        std::mt19937 random(static_cast<unsigned>(simdTargets().size()));
        for (int round = 0; round < 600; ++round) {
            const auto upTo = [&](unsigned most) { return static_cast<std::int64_t>(1 + (random() % most)); };
            const Extent extent{upTo(3), upTo(300)};
            const std::int64_t run = upTo(150);
            std::vector<std::uint8_t> codes(extent.area());
            for (int planted = 0; planted < 6; ++planted)
                codes[random() % codes.size()] = planted == round % 20 ? 0x80 : random();
            const auto results = [&](const std::string& simd) {
                const ScanKernels& kernels = scanKernels(simd);
                std::vector<std::uint8_t> peaks(ceilDiv(extent.cols, run));
                const int highest = kernels.raisePeaks(static_cast<ByteCoding>(round % 3), codes.data(),
                                                       extent, run, peaks.data());
                const std::byte* bytes = std::as_bytes(std::span(codes)).data();
                return std::tuple(peaks, highest, kernels.peakBits(16, bytes, extent.area() / 2),
                                  kernels.peakBits(32, bytes, extent.area() / 4));
            };
            for (const std::string& simd : simdTargets())
                QVERIFY2(results(simd) == results("scalar"), simd.c_str());
        }
    }

    void soundFixturesAreSilentAndTheirPlanesGiveTheirValues()
    {
        if (fixture("").empty())
            QSKIP("The reference checkpoints are not here.");
        for (const auto& entry : folderEntries(fixture(""))) {
            if (entryKindOf(entry) != EntryKind::Folder || entry.filename() == "safetensors-special-values")
                continue;
            const auto checkpoint = Checkpoint::open(entry / "checkpoint");
            QCOMPARE(brief(scanned(*checkpoint)), "");
            const auto expected = readSafetensors(entry / "expected.safetensors");
            for (const auto& tensor : checkpoint->tensors) {
                const Planes* planes = tensor->planes();
                if (planes == nullptr)
                    continue;
                const Rect row{0, 0, 0, 1, tensor->info().storedExtent().cols};
                const Rect tiles = row.inTiles(planes->tile());
                std::vector<std::uint8_t> codes(row.cols);
                std::vector<float> scales(tiles.cols);
                std::vector<float> zeros(tiles.cols);
                planes->readCodes(row, codes.data());
                planes->readScales(tiles, scales.data());
                planes->readZeroPoints(tiles, zeros.data());
                const auto values = expected.at(tensor->info().name).as<float>();
                for (std::int64_t col = 0; col < row.cols; ++col) {
                    const std::int64_t tile = col / planes->tile().cols;
                    const float value = (planes->codeValues()[codes[col]] - zeros[tile]) * scales[tile];
                    QVERIFY2(scales[tile] == 0 || std::abs(value - values[col]) < 1e-5F,
                             tensor->info().name.c_str());
                }
            }
        }
    }
};

QUANTLOUPE_SUITE(ValuesTest)
#include "values_test.moc"
