#include "core/containers/strided_source.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

#include <random>

using namespace quantloupe;

namespace {

/// Whether the whole view, and ranges that split elements, equal the element-by-element definition.
bool viewMatchesDefinition(DType dtype, const Shape& shape, const Shape& strides, std::endian order)
{
    constexpr std::int64_t start = 3;
    const std::int64_t width = dtypeBits(dtype) / 8;
    std::int64_t reach = 1;
    for (std::size_t i = 0; i < shape.size(); ++i)
        reach += (shape[i] - 1) * strides[i];
    std::minstd_rand random(reach);
    std::string data(start + (reach * width), '\0');
    std::ranges::generate(data, [&] { return static_cast<char>(random()); });

    const std::int64_t numberBytes = dtype == DType::C64 ? 4 : width;
    const std::int64_t flip = order == std::endian::big ? numberBytes - 1 : 0;
    std::string expected;
    for (std::int64_t element = 0, count = elementCount(shape); element < count; ++element) {
        std::int64_t at = 0;
        for (std::int64_t i = std::ssize(shape), rest = element; i-- > 0; rest /= shape[i])
            at += rest % shape[i] * strides[i];
        for (std::int64_t byte = 0; byte < width; ++byte)
            expected += data[start + (at * width) + (byte ^ flip)];
    }

    const StoredTensor tensor = asRowMajor(
        {"w", dtype, shape, memoryView("f", std::as_bytes(std::span(data))), start}, strides, order);
    bool matches = tensor.source->readText(tensor.offset, expected.size()) == expected;
    for (int i = 0; i < 5; ++i) {
        const std::size_t offset = random() % expected.size();
        const std::string part = expected.substr(offset, random() % 100);
        matches = matches && tensor.source->readText(tensor.offset + offset, part.size()) == part;
    }
    if (shape.size() < 2)
        return matches;
    // A rectangle of full height, and one a row short of that.
    const Extent matrix{shape[shape.size() - 2], shape.back()};
    for (const std::int64_t top : {std::int64_t{0}, std::min<std::int64_t>(1, matrix.rows - 1)}) {
        const Rect rect{(elementCount(shape) / matrix.area()) - 1, top, matrix.cols / 3, matrix.rows - top,
                        ceilDiv(matrix.cols, 3)};
        const std::uint64_t first = ((rect.matrix * matrix.area()) + (top * matrix.cols) + rect.col) * width;
        const SpacedRows rows{tensor.offset + first, static_cast<std::uint64_t>(matrix.cols * width),
                              static_cast<std::uint64_t>(rect.cols * width),
                              static_cast<std::uint64_t>(rect.rows)};
        std::string found(rect.area() * width, '\0');
        tensor.source->readRows(rows, reinterpret_cast<std::byte*>(found.data()));
        for (std::uint64_t row = 0; row < rows.count; ++row)
            matches = matches && found.substr(row * rows.rowBytes, rows.rowBytes) ==
                                     expected.substr(first + (row * rows.stride), rows.rowBytes);
    }
    return matches;
}

StoredTensor viewOfHundredBytes(const Shape& shape, const Shape& strides, std::uint64_t offset = 0)
{
    return asRowMajor({"w", DType::F32, shape, memorySource("f", std::vector<std::byte>(100)), offset},
                      strides);
}

} // namespace

class StridedSourceTest : public QObject {
    Q_OBJECT

private slots:
    void presentsRandomViews()
    {
        std::mt19937 random(5);
        constexpr std::array dtypes{DType::U8, DType::BF16, DType::F32, DType::F64, DType::C64};
        constexpr std::array strideLimits{2, 8, 100, 3000};
        for (int i = 0; i < 300; ++i) {
            Shape shape;
            Shape strides;
            for (auto rank = random() % 5; rank > 0; --rank) {
                shape.push_back(1 + (random() % 9));
                strides.push_back(random() % strideLimits[i % strideLimits.size()]);
            }
            QVERIFY2(viewMatchesDefinition(dtypes[i % dtypes.size()], shape, strides,
                                           i % 3 == 0 ? std::endian::big : std::endian::little),
                     (shapeText(shape) + shapeText(strides)).c_str());
        }
    }

    void presentsViewsOfSeveralBands()
    {
        QVERIFY(viewMatchesDefinition(DType::F64, {1500, 701}, {1, 1500}, std::endian::little));
        QVERIFY(viewMatchesDefinition(DType::F64, {2, 800, 700}, {1, 2, 1600}, std::endian::little));
        QVERIFY(viewMatchesDefinition(DType::F64, {2, 600'000}, {0, 1}, std::endian::big));
    }

    void leavesRowMajorArraysInPlace()
    {
        QCOMPARE(viewOfHundredBytes({2, 1, 3}, {3, 77, 1}, 8).offset, 8U);
        QCOMPARE(viewOfHundredBytes({0, 1000}, {1, 1000}).bytes(), 0U);
        QCOMPARE(rowMajorStrides({2, 3, 4}), (Shape{12, 4, 1}));
        QCOMPARE(columnMajorStrides({2, 3, 4}), (Shape{1, 2, 6}));
    }

    void refusesImpossibleViews()
    {
        const auto refusal = [](const Shape& shape, const Shape& strides, std::uint64_t offset = 0) {
            return test::refusal(Error::Kind::Input, [&] { viewOfHundredBytes(shape, strides, offset); });
        };
        QCOMPARE(refusal({5, 5}, {1, 5}), "(no error)");
        VERIFY_CONTAINS(refusal({5, 5}, {1, 5}, 1), "outside its data");
        VERIFY_CONTAINS(refusal({}, {}, 101), "outside its data");
        VERIFY_CONTAINS(refusal({5}, {INT64_MAX}), "outside its data");
        VERIFY_CONTAINS(refusal({5}, {-1}, 40), "outside its data");
        VERIFY_CONTAINS(refusal({5, 5}, {1}), "cannot be");
        VERIFY_CONTAINS(refusal({INT64_MAX, 2}, {0, 0}), "cannot be");
        VERIFY_CONTAINS(refusal({maxExpandedElements, 2}, {0, 1}), "past the limit");
    }
};

QUANTLOUPE_SUITE(StridedSourceTest)
#include "strided_source_test.moc"
