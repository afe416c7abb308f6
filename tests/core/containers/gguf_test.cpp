#include "core/containers/gguf.h"
#include "core/opening/checkpoint.h"
#include "tests/support/gguf_files.h"
#include "tests/support/suite.h"

#include <QTest>
#include <fmt/core.h>

using namespace quantloupe;
using test::ggufArray, test::ggufBytes, test::ggufNumbers, test::ggufPair, test::ggufString;

namespace {

test::GgufArray ggufVector(const std::string& name)
{
    return {name, {2}, 0, ggufNumbers(1.5F, -2.0F)};
}

std::string ggufPatched(std::string bytes, std::size_t at, const std::string& patch)
{
    return bytes.replace(at, patch.size(), patch);
}

std::string ggufPart(std::uint16_t number, std::uint16_t count, std::int32_t tensors)
{
    return ggufBytes({ggufPair("split.no", 2, ggufNumbers(number)),
                      ggufPair("split.count", 2, ggufNumbers(count)),
                      ggufPair("split.tensors.count", 5, ggufNumbers(tensors))},
                     {ggufVector(fmt::format("w{}", number))});
}

class CountingGgufSource final : public ByteSource {
public:
    explicit CountingGgufSource(std::string bytes)
        : ByteSource("m.gguf", bytes.size()), m_bytes(std::move(bytes))
    {
    }

    mutable int reads = 0;

private:
    void readWithin(std::uint64_t offset, std::span<std::byte> out) const override
    {
        ++reads;
        m_bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
    }

    std::string m_bytes;
};

ContainerContents parseGguf(const std::string& bytes)
{
    return readGguf(std::make_shared<CountingGgufSource>(bytes));
}

} // namespace

class GgufTest : public QObject {
    Q_OBJECT

private slots:
    void namesTheDamage_data()
    {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* name, const std::string& bytes, const char* cause) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes) << QString(cause);
        };
        const test::GgufArray w = ggufVector("w");
        const std::string sound = ggufBytes({}, {w});
        const std::string flag = ggufPair("k", 7, "\1");
        const std::uint64_t huge = std::uint64_t{1} << 63;
        row("version 1", ggufPatched(sound, 4, "\1"), "version 1 of GGUF");
        row("version 4", ggufPatched(sound, 4, "\4"), "version 4 of GGUF");
        row("big-endian", ggufPatched(sound, 4, ggufNumbers(3U << 24)), "big-endian");
        row("cut in the header", sound.substr(0, 30), "inside a header");
        row("cut in the data", sound.substr(0, sound.size() - 27), "calls for 27 more");
        row("tensor count", ggufPatched(sound, 8, ggufNumbers(huge)), "tensors, which its size has no room");
        row("key count", ggufPatched(sound, 16, ggufNumbers(huge)), "keys, which its size has no room");
        row("long name", ggufBytes({}, {ggufVector(std::string(1025, 'w'))}), "has 1,025 bytes");
        row("string length", ggufBytes({ggufPair("k", 8, ggufNumbers(~std::uint64_t{0}))}),
            "runs past its end");
        row("array length", ggufBytes({ggufArray("k", 10, huge, "")}), "runs past its end");
        row("array past the end", ggufBytes({ggufArray("k", 8, 1'000'000, "")}), "inside a header");
        row("nested array", ggufBytes({ggufArray("k", 9, 0, "")}), "array of arrays");
        row("value type", ggufBytes({ggufPair("k", 13, "")}), "unknown type 13");
        row("item type", ggufBytes({ggufArray("k", 99, 0, "")}), "unknown type 99");
        row("key twice", ggufBytes({flag, flag}), "two keys named");
        row("alignment 0", ggufBytes({ggufPair("general.alignment", 4, ggufNumbers(0))}), "no power of two");
        row("alignment 48", ggufBytes({ggufPair("general.alignment", 4, ggufNumbers(48))}),
            "no power of two");
        row("alignment -1", ggufBytes({ggufPair("general.alignment", 5, ggufNumbers(-1))}), "no count");
        row("name twice", ggufBytes({}, {w, w}), "two tensors named");
        row("rank", ggufBytes({}, {{"w", Shape(33, 1), 0, ""}}), "33 dimensions");
        row("negative size", ggufBytes({}, {{"w", {-1}, 0, ""}}), "impossible shape");
        row("overflow", ggufBytes({}, {{"w", {1LL << 32, 1LL << 32}, 0, ""}}), "impossible shape");
        row("part of a block", ggufBytes({}, {{"w", {32, 48}, 8, ""}}), "whole blocks of 32");
        row("scalar of blocks", ggufBytes({}, {{"w", {}, 8, ""}}), "whole blocks of 32");
        row("unknown type over the one before",
            ggufBytes({}, {w, {"v", {32}, 139, "", 0 - std::uint64_t{32}}}), "starts at offset 0");
        row("unknown type past the end", ggufBytes({}, {w, {"v", {32}, 139, "x"}}).substr(0, 110),
            "truncated");
        row("gap", ggufBytes({}, {w, {"v", {2}, 0, w.bytes, 32}}), "starts at offset 64");
        row("overlap", ggufBytes({}, {w, {"v", {2}, 0, w.bytes, 0 - std::uint64_t{32}}}),
            "starts at offset 0");
    }

    void namesTheDamage()
    {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, cause);
        const QString message = test::refusal(Error::Kind::Input, [&] { parseGguf(bytes.toStdString()); });
        VERIFY_CONTAINS(message, cause);
        VERIFY_CONTAINS(message, "m.gguf");
    }

    void anUnknownTypeCostsOnlyItsOwnTensors()
    {
        const test::Scratch folder;
        test::writeFile(folder / "m.gguf", ggufBytes({}, {{"a", {2, 32}, 31, std::string(36, '\1')},
                                                          ggufVector("b"),
                                                          {"c", {3, 7}, 139, std::string(96, '\1')}}));
        const auto checkpoint = Checkpoint::open(folder / "m.gguf");
        std::vector<float> values(2);
        DecodeContext context;
        checkpoint->find("b")->decode({0, 0, 0, 1, 2}, values.data(), context);
        QCOMPARE(values, (std::vector{1.5F, -2.0F}));

        const TensorInfo& retired = checkpoint->find("a")->info();
        const TensorInfo& unknown = checkpoint->find("c")->info();
        QCOMPARE(retired.storedBytes, 64U);
        QCOMPARE(unknown.storedBytes, 96U);
        QCOMPARE(unknown.dtype, "TYPE_139");
        QCOMPARE(retired.unreadable, "it is in GGUF type 31, which ggml has retired");
        QVERIFY(unknown.unreadable.starts_with("it is in GGUF type 139, which quantloupe does not know"));
        QCOMPARE(checkpoint->findings.size(), 2U);
        QCOMPARE(std::ranges::count(checkpoint->findings, FindingCode::UnknownLayout, &Finding::code), 2);
    }

    void everyCutIsCalledTruncation()
    {
        const std::string bytes = ggufBytes({ggufArray("k", 8, 2, ggufString("a") + ggufString("b"))},
                                            {ggufVector("w"), {"q", {1, 32}, 8, std::string(34, '\0')}});
        const std::size_t withoutPadding = bytes.size() - 30;
        for (std::size_t size = 0; size < withoutPadding; ++size)
            VERIFY_CONTAINS(test::refusal(Error::Kind::Input, [&] { parseGguf(bytes.substr(0, size)); }),
                            "truncated");
        QCOMPARE(parseGguf(bytes.substr(0, withoutPadding)).tensors.size(), 2U);
    }

    void readsBothVersionsAtAnyAlignment()
    {
        for (const char* version : {"\2", "\3"}) {
            for (const int alignment : {1, 32, 4096}) {
                const std::string bytes =
                    ggufBytes({ggufPair("general.alignment", 4, ggufNumbers(alignment))},
                              {{"i", {1, 3}, 24, "abc"}, ggufVector("w")}, alignment);
                const auto tensors = parseGguf(ggufPatched(bytes, 4, version)).tensors;
                QCOMPARE(tensors.at(0).shape, Shape({1, 3}));
                QCOMPARE(tensors.at(0).dtype, DType::I8);
                QCOMPARE(bytes.substr(tensors.at(1).offset, tensors.at(1).bytes()), ggufVector("w").bytes);
            }
        }
    }

    void noTensorCountPassesForAnotherFormat()
    {
        std::vector<test::GgufArray> tensors;
        while (tensors.size() < 256) {
            const auto file = std::make_shared<CountingGgufSource>(ggufBytes({}, tensors));
            QCOMPARE(identifyContainer(file).name, "gguf");
            tensors.push_back(ggufVector(std::to_string(tensors.size())));
        }
    }

    void givesMetadataAsText()
    {
        const Metadata metadata =
            parseGguf(
                ggufBytes({ggufPair("u8", 0, "\xFF"), ggufPair("i8", 1, "\xFF"),
                           ggufPair("f32", 6, ggufNumbers(1e-5F)), ggufPair("bool", 7, "\1"),
                           ggufPair("u64", 10, ggufNumbers(~std::uint64_t{0})),
                           ggufPair("long", 8, ggufString(std::string(70'000, 'x'))),
                           ggufArray("none", 8, 0, ""), ggufArray("heads", 5, 2, ggufNumbers(8, -1)),
                           ggufArray("scores", 6, 1000, std::string(4000, '\0')),
                           ggufArray("tags", 8, 1, ggufString("a")), ggufPair("name", 8, ggufString("b c"))}))
                .metadata;
        QCOMPARE(metadata, Metadata({{"u8", "255"},
                                     {"i8", "-1"},
                                     {"f32", "1e-05"},
                                     {"bool", "true"},
                                     {"u64", "18446744073709551615"},
                                     {"long", fmt::format("{:x<65536}... (70,000 bytes)", "")},
                                     {"none", "[]"},
                                     {"heads", "[8, -1]"},
                                     {"scores", "1,000 f32 values: [0, 0, 0, 0, ...]"},
                                     {"tags", "[\"a\"]"},
                                     {"name", "b c"}}));
    }

    void readsATokenizerInFewCalls()
    {
        std::string tokens;
        for (int token = 0; token < 150'000; ++token)
            tokens += ggufString(std::to_string(token));
        const auto file = std::make_shared<CountingGgufSource>(
            ggufBytes({ggufArray("tokens", 8, 150'000, tokens)}, {ggufVector("w")}));
        const ContainerContents contents = readGguf(file);
        QCOMPARE(contents.metadata.at("tokens"), "150,000 string values: [\"0\", \"1\", \"2\", \"3\", ...]");
        QCOMPARE(contents.tensors.at(0).name, "w");
        QVERIFY(file->reads < 50);
    }

    void anyPartOpensThemAll()
    {
        const test::Scratch folder;
        test::writeFile(folder / "m-00001-of-00002.gguf", ggufPart(0, 2, 2));
        test::writeFile(folder / "m-00002-of-00002.gguf", ggufPart(1, 2, 2));
        for (const char* name : {"", "m-00001-of-00002.gguf", "m-00002-of-00002.gguf"}) {
            std::shared_ptr<const Checkpoint> checkpoint;
            QCOMPARE(test::refusal(Error::Kind::Input, [&] { checkpoint = Checkpoint::open(folder / name); }),
                     "(no error)");
            QCOMPARE(checkpoint->tensors.size(), 2U);
            QVERIFY(checkpoint->findings.empty());
        }
    }

    void partsMustAgreeWithTheirNames()
    {
        const test::Scratch folder;
        const auto part = [&](int number) { return folder / fmt::format("m-{:05}-of-00003.gguf", number); };
        for (std::uint16_t number = 0; number < 3; ++number)
            test::writeFile(part(number + 1), ggufPart(number, 3, 3));
        QCOMPARE(Checkpoint::open(folder.path())->tensors.size(), 3U);

        const auto refusal = [&] {
            return test::refusal(Error::Kind::Input, [&] { Checkpoint::open(folder.path()); });
        };
        test::writeFile(part(3), ggufPart(2, 3, 4));
        VERIFY_CONTAINS(refusal(), "counts 4 tensors in all 3 parts, but they hold 3");
        test::writeFile(part(2), ggufPart(2, 3, 3));
        VERIFY_CONTAINS(refusal(), "named as part 2 of 3, but its header says that it is part 3 of 3");
        test::writeFile(part(2), ggufPart(1, 4, 3));
        VERIFY_CONTAINS(refusal(), "it is part 2 of 4");
        fs::remove(part(2));
        VERIFY_CONTAINS(refusal(), "m-00002-of-00003.gguf");
    }

    void aRenamedPartDoesNotPassForAModel()
    {
        const test::Scratch folder;
        test::writeFile(folder / "m.gguf", ggufPart(1, 3, 3));
        VERIFY_CONTAINS(test::refusal(Error::Kind::Input, [&] { Checkpoint::open(folder / "m.gguf"); }),
                        "is part 2 of 3");
        test::writeFile(folder / "merged.gguf", ggufPart(0, 0, 1));
        QCOMPARE(Checkpoint::open(folder / "merged.gguf")->tensors.size(), 1U);
    }

    void ignoresAConfigBesideIt()
    {
        const test::Scratch folder;
        test::writeFile(folder / "m.gguf",
                        ggufBytes({}, {{"c_fc.weight", {1, 2}, 0, ggufNumbers(1.0F, 2.0F)}}));
        for (const char* config :
             {R"({"model_type": "gpt2", "quantization_config": {"quant_method": "other"}})", "not JSON"}) {
            test::writeFile(folder / "config.json", config);
            for (const auto& path : {folder.path(), folder / "m.gguf"}) {
                const auto checkpoint = Checkpoint::open(path);
                QVERIFY(checkpoint->findings.empty());
                QVERIFY(!checkpoint->tensors.at(0)->info().inputsFirst);
            }
        }
    }
};

QUANTLOUPE_SUITE(GgufTest)
#include "gguf_test.moc"
