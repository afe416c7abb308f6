// What a conversion of a whole model may lose or get wrong besides rounding.

#include "core/compare/compare.h"
#include "core/compute/backends.h"
#include "tests/support/small_llama.h"
#include "tests/support/suite.h"

#include <QTest>

namespace quantloupe::test {
namespace {

class ConversionsTest : public QObject {
    Q_OBJECT

    /// The warnings and errors.
    QString compared(bool asGguf)
    {
        const Scratch scratch;
        const auto original = m_original.save(scratch / "original");
        const auto copy = asGguf ? m_copy.saveGguf(scratch / "copy.gguf") : m_copy.save(scratch / "copy");
        m_findings = compare(*original, *copy, pairTensors(*original, *copy, {}),
                             {.backend = openBackend({.device = "cpu"})})
                         .findings;
        std::erase_if(m_findings, [](const Finding& finding) { return finding.severity == Severity::Note; });
        return findingLines(m_findings);
    }
    QString withFolder() { return compared(false); }
    QString withGguf() { return compared(true); }
    QString message() const { return QString::fromStdString(m_findings.at(0).message); }

    SmallLlama m_original;
    SmallLlama m_copy;
    std::vector<Finding> m_findings;

private slots:
    void init() { m_original = m_copy = {}; }

    void soundCopiesHaveNoFinding()
    {
        QCOMPARE(withFolder(), "");
        QCOMPARE(withGguf(), "");
    }

    void rowsReorderedForOtherHeadsAreNamed()
    {
        // With 8 heads of two rows each, no row moves.
        for (const std::int64_t heads : {1, 4, 8}) {
            m_copy.permutedKeyHeads = heads;
            QCOMPARE(withGguf(), "error row-order model.layers.0.self_attn.k_proj.weight\n"
                                 "error row-order model.layers.1.self_attn.k_proj.weight");
        }
        m_copy = {};
        m_copy.set("model.layers.0.self_attn.k_proj.weight", {16, 64});
        QCOMPARE(withGguf(), "error other-weights model.layers.0.self_attn.k_proj.weight");
    }

    void specialTokensMustStaySpecial()
    {
        m_copy.types[4] = 1;
        QCOMPARE(withGguf(), "warning tokenizer-changed");
        VERIFY_CONTAINS(message(), "\"<start>\"");
    }

    void aGgufMustCarryRopeScaling()
    {
        m_original.config["rope_scaling"] = {{"rope_type", "llama3"}, {"factor", 8}};
        QCOMPARE(withGguf(), "warning config-changed");
        m_copy.set("factors", {4}, "rope_freqs");
        QCOMPARE(withGguf(), "");

        m_copy = {};
        m_original.config["rope_scaling"]["rope_type"] = "yarn";
        QCOMPARE(withGguf(), "warning config-changed");
        m_copy.ggufCounts["llama.rope.scaling.factor"] = 8;
        QCOMPARE(withGguf(), "");
    }

    void aLengthLimitMustNotStayBehind()
    {
        m_copy.files["tokenizer.json"]["truncation"]["max_length"] = 2048;
        QCOMPARE(withFolder(), "warning tokenizer-changed");
        std::swap(m_original, m_copy);
        QCOMPARE(withFolder(), "");
    }

    void aCopyKeepsTheFilesThatItsModelNeeds()
    {
        m_original.files["preprocessor_config.json"]["size"] = 16;
        QCOMPARE(withFolder(), "warning lost-file");
        m_copy.files["processor_config.json"]["image_processor"]["size"] = 16;
        QCOMPARE(withFolder(), "");

        m_original.config["auto_map"]["AutoModel"] = m_copy.config["auto_map"]["AutoModel"] =
            "modeling_own.Own";
        m_original.files["modeling_own.py"] = "code";
        QCOMPARE(withFolder(), "warning lost-file");
        VERIFY_CONTAINS(message(), "modeling_own.py");
    }

    void mlxAddsOneToQwensNormsOnce()
    {
        m_original.config["model_type"] = m_copy.config["model_type"] = "qwen3_next";
        m_original.dtype = m_copy.dtype = DType::BF16;
        m_copy.isMlx = true;
        const auto shiftNorms = [&] {
            for (auto& [name, weight] : m_copy.weights) {
                if (weight.shape.size() == 1)
                    std::ranges::for_each(weight.values, [](float& value) { value += 1; });
            }
        };
        QCOMPARE(withFolder().count("error shifted-norm"), 5);
        VERIFY_CONTAINS(message(), "1 too low");
        shiftNorms();
        QCOMPARE(withFolder(), "");
        std::swap(m_original, m_copy);
        QCOMPARE(withFolder(), "");
        std::swap(m_original, m_copy);
        shiftNorms();
        QCOMPARE(withFolder().count("error shifted-norm"), 5);
        VERIFY_CONTAINS(message(), "1 too high");
    }
};

} // namespace

QUANTLOUPE_SUITE(ConversionsTest)

} // namespace quantloupe::test

#include "conversions_test.moc"
