#include "core/base/assertion.h"
#include "core/containers/strided_source.h"
#include "core/formats/dtype_traits.h"
#include "core/results/colour_map.h"
#include "core/results/list_text.h"
#include "core/results/tile_map.h"
#include "core/scheduling/passes.h"
#include "tests/support/files.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

class AssertionTest : public QObject {
    Q_OBJECT

    static QString failureOf(const std::function<void()>& call)
    {
        try {
            call();
        } catch (const std::logic_error& error) {
            return error.what();
        }
        return "Nothing failed.";
    }

private slots:
    void namesTheConditionAndThePlace()
    {
        int calls = 0;
        QUANTLOUPE_ASSERT(++calls == 1);
        const int line = __LINE__ + 1;
        const QString message = failureOf([&] { QUANTLOUPE_ASSERT(calls == 2); });
        VERIFY_CONTAINS(message, QString("`calls == 2` is false at assertion_test.cpp:%1").arg(line));
    }

    void catchesBrokenPreconditions()
    {
        std::vector<double> none;
        VERIFY_CONTAINS(failureOf([&] { peerSpan(none, 0); }), "colour_map.cpp");
        VERIFY_CONTAINS(failureOf([] { firstFewText({}, 0); }), "list_text.cpp");
        VERIFY_CONTAINS(failureOf([] { TileMap({4, 4}, {0, 1}, Rect::whole({4, 4}), {8, 8}); }),
                        "tile_map.cpp");
        VERIFY_CONTAINS(failureOf([] { planPasses({.shape = {0, 4}}, {}); }), "passes.cpp");
        VERIFY_CONTAINS(failureOf([] { rowMajorStrides({-1, 4}); }), "strided_source.cpp");
        VERIFY_CONTAINS(failureOf([] { widenScalar(DType::C64, nullptr, 0, nullptr); }), "dtype_traits.cpp");
        VERIFY_CONTAINS(failureOf([] { narrowScalar(nullptr, 0, DType::I8, nullptr); }), "dtype_traits.cpp");
    }
};

QUANTLOUPE_SUITE(AssertionTest)
#include "assertion_test.moc"
