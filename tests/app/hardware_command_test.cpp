#include "tests/app/program.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

std::uint64_t bytesOfArraysIn(const fs::path& file)
{
    std::uint64_t bytes = 0;
    for (const auto& [name, tensor] : readSafetensors(file))
        bytes += tensor.bytes.size();
    return bytes;
}

} // namespace

class HardwareCommandTest : public QObject {
    Q_OBJECT

private slots:
    void sizesAreThoseOfWhatIsWritten()
    {
        Program program;
        QCOMPARE(program.run("quantize demo --scheme int8:channel -o int8").status, 0);
        QCOMPARE(program.run("quantize demo --scheme fp8 -o fp8").status, 0);
        const auto choices = program.run("hardware demo int8 fp8 --gpu h100 --scheme int8:channel --json")
                                 .json()
                                 .at("choices");
        QCOMPARE(choices.size(), 4);
        COMPARE_JSON(choices[1]["weight_bytes"], bytesOfArraysIn(program / "int8/model.safetensors"));
        const auto written = fs::file_size(program / "int8/model.safetensors");
        QVERIFY(std::abs((choices[3]["weight_bytes"].get<double>() / static_cast<double>(written)) - 1) <
                0.01);
        // The INT8 copy holds weights alone, and the FP8 copy declares FP8 activations.
        COMPARE_JSON(choices[1]["runs"], "widened");
        COMPARE_JSON(choices[2]["runs"], "native");
        COMPARE_JSON(choices[3]["runs"], "native");

        const auto inspection = program.run("inspect int8 --json").json();
        std::uint64_t bytes = 0;
        for (const auto& role : inspection.at("roles"))
            bytes += role.at("bytes").get<std::uint64_t>();
        QCOMPARE(bytes, bytesOfArraysIn(program / "int8/model.safetensors"));
        COMPARE_JSON(inspection.at("loaders").at(0), "vllm");
    }

    void answersWithoutAModel()
    {
        Program program;
        program.setVariable("CUDA_VISIBLE_DEVICES", "-1");
        VERIFY_CONTAINS(program.run("hardware --gpu \"NVIDIA GeForce RTX4090\" --scheme fp8,nvfp4").out,
                        "On RTX 4090, the arithmetic is native for fp8.");
        VERIFY_CONTAINS(program.run("hardware --list-gpus").out, "A100 80GB");
        const auto here = program.run("hardware --json").json();
        COMPARE_JSON(here["target"]["name"], here["devices"][0]["name"]);
        QVERIFY(here["choices"][0]["fits"].is_null());
        const auto eight = program.run("hardware --gpu a100-80gb --gpus 8 --json").json();
        COMPARE_JSON(eight["target"]["memory_bytes"], std::uint64_t{640} << 30);
    }

    void refusesWrongOptions()
    {
        Program program;
        program.setVariable("CUDA_VISIBLE_DEVICES", "-1");
        for (const auto& [line, cause] : {std::pair("--gpu a100", "A100 40GB or A100 80GB"),
                                          {"--gpu voodoo", "RTX 5090"},
                                          {"--gpus 2", "name one"},
                                          {"--gpu t4 --gpus 0", "whole number"},
                                          {"--gpu t4 --gpus 5000", "4,096"},
                                          {"--context 100", "need a checkpoint"},
                                          {"demo --sequences 1.5", "whole number"},
                                          {"demo --kv-cache int3", "q8_0"}}) {
            const Outcome outcome = program.run(QString("hardware ") + line);
            QCOMPARE(outcome.status, 2);
            VERIFY_CONTAINS(outcome.err.simplified(), cause);
        }
    }
};

QUANTLOUPE_SUITE(HardwareCommandTest)

} // namespace quantloupe::test

#include "hardware_command_test.moc"
