#include "core/analysis/analyze.h"
#include "core/base/transpose.h"
#include "core/compute/backends.h"
#include "core/containers/numpy.h"
#include "core/opening/checkpoint.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

namespace {

std::string npyFile(const std::string& header, const std::string& data)
{
    const std::vector length{static_cast<std::uint16_t>(header.size())};
    return std::string("\x93NUMPY\1\0", 8) + test::bytesOf(length) + header + data;
}

std::string npyOf(const std::string& descr, const std::string& shape, std::size_t bytes)
{
    return npyFile("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n",
                   std::string(bytes, '\0'));
}

} // namespace

class NumpyTest : public QObject {
    Q_OBJECT

private slots:
    /// It is large enough to be analysed in tall panels.
    void fortranOrderIsAnalysedAsRowOrderIs()
    {
        constexpr Extent extent{2100, 2050};
        const std::vector<float> byRows = test::gaussian(extent.area(), 1);
        std::vector<float> byColumns(byRows.size());
        transposeInto(byRows.data(), extent, byColumns.data());
        const test::Scratch folder;
        const auto analysed = [&](const std::string& isFortran, const std::vector<float>& values) {
            const std::string header =
                "{'descr': '<f4', 'shape': (2100, 2050), 'fortran_order': " + isFortran + "}";
            test::writeFile(folder / (isFortran + ".npy"), npyFile(header, test::bytesOf(values)));
            return analyze(*Checkpoint::open(folder / (isFortran + ".npy")),
                           {parseSchemes("fp8,int4:group96,nvfp4,e5m2:tensor")}, {openBackend({"cpu"})})
                .tensors.at(0)
                .results;
        };
        const auto expected = analysed("False", byRows);
        const auto found = analysed("True", byColumns);
        for (std::size_t scheme = 0; scheme < expected.size(); ++scheme) {
            const ErrorStats& truth = expected[scheme].errors;
            const ErrorStats& errors = found[scheme].errors;
            QVERIFY(errors.count == truth.count && errors.octaves == truth.octaves);
            QVERIFY(std::abs(errors.noise - truth.noise) < 1e-6 * truth.noise);
        }
    }

    void readsFortranOrderUnderTheNameOfItsLink()
    {
        if (!test::canMakeLinks())
            QSKIP("No link can be made here.");
        const test::Scratch folder;
        test::writeFile(folder / "blob", npyFile("{\"shape\":(2L,3L),'fortran_order':True,'descr':'>i2'}",
                                                 std::string("\0\1\0\4\0\2\0\5\0\3\1\0", 12)));
        test::makeLink("blob", folder / "layer.0.NPY");
        const auto checkpoint = Checkpoint::open(folder.path());
        const Tensor* tensor = checkpoint->find("layer.0");
        QVERIFY(tensor);
        std::vector<float> values(6);
        DecodeContext context;
        tensor->decode(Rect::whole({2, 3}), values.data(), context);
        QCOMPARE(values, std::vector<float>({1, 2, 3, 4, 5, 256}));
    }

    void namesWhatItRefuses_data()
    {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("cause");
        const auto row = [](const char* name, const std::string& bytes, const char* cause) {
            QTest::newRow(name) << QByteArray::fromStdString(bytes) << QString(cause);
        };
        const std::string sound = npyOf("'<f4'", "(2,)", 8);
        std::string deep = "(";
        for (int axis = 0; axis < 33; ++axis)
            deep += "1,";
        row("only the magic", sound.substr(0, 6), "inside its header");
        row("cut in the header", sound.substr(0, 30), "inside its header");
        row("cut in the data", sound.substr(0, sound.size() - 3), "3 bytes more");
        row("two arrays", sound + sound, "several arrays");
        row("version 4", std::string(sound).replace(6, 1, "\4"), "version 4");
        row("huge header", std::string(sound).replace(6, 1, "\2"), "inside its header");
        row("no shape", npyFile("{'descr': '<f4', 'fortran_order': False}", ""), "not a dict");
        row("open quote", npyFile("{'descr': '<f4", ""), "not a dict");
        row("an expression", npyOf("'<f4'", "(1+1,)", 8), "not a dict");
        row("33 dimensions", npyOf("'<f4'", deep + ")", 4), "32 dimensions");
        row("negative size", npyOf("'<f4'", "(-2,)", 8), "cannot be");
        row("overflowing size", npyOf("'<f4'", "(4294967296, 4294967296)", 0), "cannot be");
        row("objects", npyOf("'|O'", "(2,)", 8), "pickled");
        row("records", npyOf("[('a', '<f4')]", "(2,)", 8), "structured");
        row("text", npyOf("'<U1'", "(2,)", 8), "text");
        row("typeless", npyOf("'<V2'", "(2,)", 4), "bfloat16");
        row("long double", npyOf("'<f16'", "(1,)", 16), "<f16");
    }

    void namesWhatItRefuses()
    {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, cause);
        const auto file = memoryView("w.npy", std::as_bytes(std::span(bytes.constData(), bytes.size())));
        const QString message = test::refusal(Error::Kind::Input, [&] { readNpy(file); });
        VERIFY_CONTAINS(message, cause);
        VERIFY_CONTAINS(message, "w.npy");
    }
};

QUANTLOUPE_SUITE(NumpyTest)
#include "numpy_test.moc"
