#include "core/containers/pickle.h"
#include "core/containers/pytorch.h"
#include "core/opening/checkpoint.h"
#include "tests/core/containers/zip_writer.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

namespace {

/// Pieces of pickles.
namespace pkl {

std::string text(const std::string& value)
{
    return 'X' + test::littleEndian(value.size(), 4) + value;
}

std::string integer(std::int64_t value)
{
    return "\x8A\x08" + test::littleEndian(value, 8);
}

std::string sizes(const Shape& values)
{
    std::string tuple = "(";
    for (const std::int64_t value : values)
        tuple += integer(value);
    return tuple + 't';
}

std::string call(const std::string& module, const std::string& name, const std::string& arguments)
{
    return 'c' + module + '\n' + name + "\n(" + arguments + "tR";
}

std::string dict(const std::string& items)
{
    return "}(" + items + 'u';
}

std::string whole(const std::string& body)
{
    return "\x80\x02" + body + '.';
}

std::string storage(const std::string& type = "FloatStorage", std::int64_t count = 6, const char* key = "0")
{
    return '(' + text("storage") + "ctorch\n" + type + '\n' + text(key) + text("cpu") + integer(count) + "tQ";
}

std::string tensor(const Shape& shape = {6}, const Shape& strides = {1}, std::int64_t offset = 0,
                   const std::string& data = storage(), const char* function = "_rebuild_tensor_v2",
                   const std::string& more = "")
{
    return call("torch._utils", function,
                data + integer(offset) + sizes(shape) + sizes(strides) + "\x89}" + more);
}

std::string repeated(const std::string& piece, std::size_t count)
{
    std::string all;
    while (count-- > 0)
        all += piece;
    return all;
}

} // namespace pkl

std::string sixFloats()
{
    return test::bytesOf<float>({0, 1, 2, 3, 4, 5});
}

std::string torchZip(const std::string& body, const std::string& order = "little")
{
    return test::zipOf(
        {{"any/data.pkl", pkl::whole(body)}, {"any/byteorder", order}, {"any/data/0", sixFloats()}});
}

std::string torchLegacy(const std::string& body, const char* key = "0", std::int64_t count = 6)
{
    return pkl::whole("\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19") + pkl::whole(pkl::integer(1001)) +
           pkl::whole("}") + pkl::whole(body) + pkl::whole(']' + pkl::text(key) + 'a') +
           test::littleEndian(count, 8) + sixFloats();
}

ContainerContents readTorchBytes(const std::string& bytes)
{
    return readPytorch(memoryView("model.pt", std::as_bytes(std::span(bytes))));
}

std::string torchData(const StoredTensor& tensor)
{
    return tensor.source->readText(tensor.offset, tensor.bytes());
}

} // namespace

class PytorchTest : public QObject {
    Q_OBJECT

private slots:
    void readsViewsOfOneStorage()
    {
        using namespace pkl;
        const std::string body =
            dict(text("t") + tensor({3, 2}, {1, 3}) + text("slice") + tensor({2}, {2}, 1) + text("wide") +
                 tensor({3}, {0}, 5) + text("scalar") + tensor({}, {}, 4) + text("epoch") + integer(-7));
        for (const std::string& bytes : {torchZip(body), torchLegacy(body)}) {
            const ContainerContents contents = readTorchBytes(bytes);
            QCOMPARE(contents.tensors.size(), 4U);
            QCOMPARE(contents.tensors[0].shape, (Shape{3, 2}));
            QCOMPARE(torchData(contents.tensors[0]), test::bytesOf<float>({0, 3, 1, 4, 2, 5}));
            QCOMPARE(torchData(contents.tensors[1]), test::bytesOf<float>({1, 3}));
            QCOMPARE(torchData(contents.tensors[2]), test::bytesOf<float>({5, 5, 5}));
            QCOMPARE(torchData(contents.tensors[3]), test::bytesOf<float>({4}));
            QCOMPARE(contents.metadata, (Metadata{{"epoch", "-7"}}));
        }
    }

    void swapsBigEndianData()
    {
        const std::string bytes = torchZip(pkl::tensor({1}, {1}, 1), "big");
        QCOMPARE(torchData(readTorchBytes(bytes).tensors.at(0)), std::string("\x3F\x80\0\0", 4));
    }

    void readsTorchScriptAttributesAndConstants()
    {
        using namespace pkl;
        const std::string list = call("torch.jit._pickle", "build_tensorlist", ']' + tensor() + 'a');
        const std::string bytes = test::zipOf(
            {{"m/data/0", sixFloats()},
             {"m/data.pkl", whole("c__torch__\nNet\n)\x81" + dict(text("w") + list) + 'b')},
             {"m/constants/0", test::bytesOf<float>({7})},
             {"m/constants.pkl", whole(tensor({1}, {1}, 0, storage("FloatStorage", 1)) + '\x85'), true}});
        std::map<std::string, std::string> found;
        for (const StoredTensor& stored : readTorchBytes(bytes).tensors)
            found[stored.name] = torchData(stored);
        QVERIFY((found == decltype(found){{"constants.0", test::bytesOf<float>({7})}, {"w.0", sixFloats()}}));
    }

    void namesTensorsByTheirPaths_data()
    {
        using namespace pkl;
        QTest::addColumn<QByteArray>("body");
        QTest::addColumn<QString>("names");
        const auto row = [](const char* name, const std::string& body, const char* names) {
            QTest::newRow(name) << QByteArray::fromStdString(body) << QString(names);
        };
        const std::string w = text("w") + tensor();
        const auto module = [](const std::string& state) { return "cnet\nNet\n)\x81" + dict(state) + 'b'; };
        row("bare tensor", tensor(), "model");
        row("nested", dict(text("a") + dict(integer(3) + "](N" + tensor() + 'e')), "a.3.1");
        row("tied", dict(w + "q\1" + text("v") + "h\1"), "w v");
        row("memoized while empty", "(}\x94" + w + "sh" + std::string(1, '\0') + 't', "0.w 1.w");
        row("cycle", "}q\1(" + text("self") + "h\1" + w + 'u', "w");
        row("parameter", dict(text("p") + call("torch._utils", "_rebuild_parameter", tensor() + "\x88}")),
            "p");
        row("whole module",
            module(text("_modules") + dict(text("fc") + module(text("_parameters") + dict(w)))), "fc.w");
        row("Python 2 OrderedDict", call("collections", "OrderedDict", "](](" + w + "ee"), "w");
        row("unknown class", dict(text("x") + call("some", "Class", tensor())), "x.0");
        row("namesakes", dict(text("a.w") + tensor() + text("a") + dict(w) + text("a.w#2") + tensor()),
            "a.w a.w#3 a.w#2");
        row("doubling without tensors", dict(text("x") + "Nq\1" + repeated("h\1\x86q\1", 100) + w), "w");
    }

    void namesTensorsByTheirPaths()
    {
        QFETCH(QByteArray, body);
        QFETCH(QString, names);
        const std::string bytes = torchZip(body.toStdString());
        QStringList found;
        for (const StoredTensor& tensor : readTorchBytes(bytes).tensors) {
            found.push_back(QString::fromStdString(tensor.name));
            QCOMPARE(torchData(tensor), sixFloats());
        }
        QCOMPARE(found.join(' '), names);
    }

    void listsWhatItDoesNotRead()
    {
        using namespace pkl;
        const test::Scratch scratch;
        const std::string quantized = tensor({6}, {1}, 0, storage("QInt8Storage"), "_rebuild_qtensor");
        const std::string negated =
            tensor({6}, {1}, 0, storage(), "_rebuild_tensor_v2", dict(text("neg") + "\x88"));
        test::writeFile(scratch / "m",
                        torchZip(dict(text("w") + tensor() + text("q") + quantized + text("n") + negated)));
        const auto checkpoint = Checkpoint::open(scratch / "m");
        QCOMPARE(checkpoint->container, "pytorch");
        QCOMPARE(checkpoint->find("w")->info().unreadable, "");
        VERIFY_CONTAINS(QString::fromStdString(checkpoint->find("q")->info().unreadable), "quantized");
        VERIFY_CONTAINS(QString::fromStdString(checkpoint->find("n")->info().unreadable), "negated");
    }

    void namesTheDamage_data()
    {
        using namespace pkl;
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* name, const std::string& bytes, const char* cause) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes) << QString(cause);
        };
        const std::string legacy = torchLegacy(tensor());
        row("zip cut short", torchZip(tensor()).substr(0, 200), "unfinished download");
        row("legacy cut in the data", legacy.substr(0, legacy.size() - 5), "call for 5 more");
        row("legacy cut in the pickle", legacy.substr(0, 60), "ends too soon");
        row("legacy with another key", torchLegacy(tensor(), "1"), "list of storages");
        row("legacy with another count", torchLegacy(tensor(), "0", 5), "has 5 elements");
        row("tar", "sys_info" + std::string(249, '\0') + "ustar", "tar format");
        row("plain pickle", whole("}q\1"), "torch.save did not write");
        row("no tensors", torchZip(call("transformers", "TrainingArguments", "")),
            "no tensors, only a pickled transformers.TrainingArguments");
        row("byte order", torchZip(tensor(), "middle"), "byte order");
        row("absent storage", torchZip(tensor({6}, {1}, 0, storage("FloatStorage", 6, "9"))), "any/data/9");
        row("short storage", torchZip(tensor({6}, {1}, 0, storage("FloatStorage", 7))), "28 are called for");
        row("negative count", torchZip(tensor({6}, {1}, 0, storage("FloatStorage", -1))), "cannot be");
        row("unknown storage", torchZip(tensor({6}, {1}, 0, storage("OddStorage"))), "torch.OddStorage");
        row("no storage", torchZip(tensor({6}, {1}, 0, "N")), "has no storage");
        row("past its storage", torchZip(tensor({6}, {1}, 1)), "outside its data");
        row("negative stride", torchZip(tensor({2}, {-1}, 1)), "impossible size");
        row("too many dimensions", torchZip(tensor(Shape(33, 1), Shape(33, 1))), "up to 32");
        row("expansion", torchZip(tensor({1 << 20, 1 << 20}, {0, 0})), "past the limit");
        row("few arguments", torchZip(call("torch._utils", "_rebuild_tensor_v2", storage())), "too few");
        row("empty stack", torchZip("R"), "not there");
        row("no mark", torchZip("t"), "not open");
        row("below the mark", torchZip("]N(a"), "not there");
        row("odd items", torchZip("}(Nu"), "cannot hold");
        row("append to a number", torchZip("K\1Na"), "cannot hold");
        row("absent memo", torchZip("Nq\2h\1"), "memo entry 1");
        row("huge memo", torchZip("Nr\xFF\xFF\xFF\xFF"), "impossible memo");
        row("huge string", torchZip("\x8D" + std::string(8, '\xFF')), "ends too soon");
        row("text opcode", torchZip("ios\nsystem\n"), "opcode 0x69");
        row("future protocol", torchZip("\x80\x06N"), "protocol 6");
        row("deep", torchZip('N' + std::string(600, '\x85')), "levels of nesting");
        row("many objects", torchZip(std::string(maxPickleObjects + 1, ']')), "5,000,000 objects");
        row("many opcodes", torchZip(std::string(maxPickleOpcodes + 1, 'N')), "20,000,000 opcodes");
        row("doubling", torchZip(tensor() + "q\1" + repeated("h\1\x86q\1", 40)), "150,000 tensors");
        row("long names",
            torchZip(dict(text(std::string(4000, 'k')) + tensor() + "q\1" + repeated("h\1\x86q\1", 14))),
            "bytes of tensor names");
        row("wide and shared",
            torchZip('(' + tensor() + std::string(9999, 'N') + "tq\1" + repeated("h\1\x86q\1", 14)),
            "shared objects");
    }

    void namesTheDamage()
    {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, cause);
        const test::Scratch scratch;
        test::writeFile(scratch / "model.pt", bytes.toStdString());
        const QString message =
            test::refusal(Error::Kind::Input, [&] { Checkpoint::open(scratch / "model.pt"); });
        VERIFY_CONTAINS(message, cause);
        VERIFY_CONTAINS(message, "model.pt");
    }
};

QUANTLOUPE_SUITE(PytorchTest)
#include "pytorch_test.moc"
