#include "core/planning/plan_file.h"

#include "core/base/byte_source.h"
#include "core/base/error.h"
#include "core/base/json_walk.h"
#include "core/base/text.h"
#include "core/formats/scheme.h"

#include <set>
#include <unordered_map>
#include <utility>

namespace quantloupe {
namespace {

constexpr std::uint64_t maxPlanBytes = std::uint64_t{256} << 20;
constexpr std::size_t maxPlannedTensors = 1'000'000;

/// A newer plan may differ anywhere, so its schema is looked at before all else.
void requirePlanSchema(std::string_view text, const std::string& source)
{
    walkJson(text, source, [&](const JsonEvent& event) {
        if (event.path.size() != 1 || event.path[0] != "schema")
            return;
        const std::string schema = lowercase(trimmed(event.text));
        if (schema == planSchema)
            return;
        if (schema.starts_with("quantloupe.plan/")) {
            throw inputError("{} is a {}, and this version reads {}: use a newer quantloupe, or plan again.",
                             source, excerpt(schema), planSchema);
        }
        throw inputError(R"({} is not a plan: its schema is "{}", not "{}".)", source, excerpt(schema),
                         planSchema);
    });
}

class PlanReader {
public:
    explicit PlanReader(std::string source) : m_source(std::move(source)) {}

    void visit(const JsonEvent& event)
    {
        const auto& path = event.path;
        if (path.empty())
            return;
        if (path[0] == "tensors")
            visitTensors(event);
        else if (path.size() == 1 && event.kind != JsonEvent::Kind::Null)
            visitSetting(path[0], event);
        else if (path.size() == 2 && path[0] == "importance")
            visitImportance(path[1], event);
    }

    Plan finish()
    {
        if (!m_hasTensors)
            throw notAList();
        // A calibration that was not saved has a hash and no file.
        if (!m_plan.importanceFile.empty() && m_plan.importanceSha256.empty())
            throw wrongImportance();
        return std::move(m_plan);
    }

private:
    Error notAList() const
    {
        return inputError(
            R"({} is not a plan: it needs one "tensors", a list of {{"name": ..., "scheme": ...}}.)",
            m_source);
    }

    void visitSetting(const std::string& key, const JsonEvent& event)
    {
        if (key == "importance" && event.kind != JsonEvent::Kind::Object &&
            event.kind != JsonEvent::Kind::End)
            throw wrongImportance();
        if (!isAmong(key, {"checkpoint", "layout", "target", "measure"}))
            return;
        if (event.kind != JsonEvent::Kind::String)
            throw inputError("{}: \"{}\" must be text.", m_source, key);
        if (key == "checkpoint")
            m_plan.checkpoint = event.text;
        else if (key == "measure")
            m_plan.measure = event.text;
        else
            (key == "layout" ? m_plan.layout : m_plan.target) = lowercase(trimmed(event.text));
    }

    Error wrongImportance() const
    {
        return inputError(R"({}: "importance" must be null, or have "file" and "sha256", both text.)",
                          m_source);
    }

    void visitImportance(const std::string& key, const JsonEvent& event)
    {
        if (!isAmong(key, {"file", "sha256"}))
            return;
        if (event.kind != JsonEvent::Kind::String)
            throw wrongImportance();
        if (key == "file")
            m_plan.importanceFile = event.text;
        else
            m_plan.importanceSha256 = lowercase(trimmed(event.text));
    }

    void visitTensors(const JsonEvent& event)
    {
        const std::size_t depth = event.path.size();
        if (event.kind == JsonEvent::Kind::End) {
            if (depth == 2)
                addEntry();
        } else if (depth == 1) {
            if (event.kind != JsonEvent::Kind::Array || std::exchange(m_hasTensors, true))
                throw notAList();
        } else if (depth == 2) {
            if (event.kind != JsonEvent::Kind::Object)
                throw notAList();
            m_entry = {};
            ++m_entries;
        } else if (depth == 3 && isAmong(event.path[2], {"name", "scheme"})) {
            std::string& field = event.path[2] == "name" ? m_entry.name : m_entry.scheme;
            if (event.kind != JsonEvent::Kind::String || !field.empty())
                throw incompleteEntry();
            field = event.text;
        }
    }

    Error incompleteEntry() const
    {
        return inputError(R"({}: entry {} of "tensors"{} needs one "name" and one "scheme", both text.)",
                          m_source, countText(m_entries),
                          m_entry.name.empty() ? "" : " (" + excerpt(m_entry.name) + ")");
    }

    void addEntry()
    {
        if (m_entry.name.empty() || m_entry.scheme.empty())
            throw incompleteEntry();
        if (m_entries > maxPlannedTensors)
            throw inputError("{} is past the limit of {} tensors.", m_source, countText(maxPlannedTensors));
        m_entry.scheme = lowercase(trimmed(m_entry.scheme));
        requireScheme();
        const auto [known, isNew] = m_indexOf.try_emplace(m_entry.name, m_plan.tensors.size());
        if (isNew) {
            m_plan.tensors.push_back(std::move(m_entry));
        } else if (const std::string& earlier = m_plan.tensors[known->second].scheme;
                   earlier != m_entry.scheme) {
            throw inputError("{} lists {} twice, as {} and as {}.", m_source, excerpt(m_entry.name),
                             excerpt(earlier), excerpt(m_entry.scheme));
        }
    }

    void requireScheme()
    {
        if (m_entry.scheme == keepScheme || !m_schemes.insert(m_entry.scheme).second)
            return;
        try {
            parseScheme(m_entry.scheme);
        } catch (const Error& error) {
            throw inputError("{}, at {}: {}", m_source, excerpt(m_entry.name), error.what());
        }
    }

    std::string m_source;
    Plan m_plan;
    bool m_hasTensors = false;
    PlannedTensor m_entry;
    std::size_t m_entries = 0;
    std::unordered_map<std::string, std::size_t> m_indexOf;
    std::set<std::string> m_schemes;
};

} // namespace

Plan readPlan(const fs::path& path)
{
    const auto file = openFile(path);
    if (file->size() > maxPlanBytes) {
        throw inputError("{} is {}, past the limit of {} for a plan.", file->name(), bytesText(file->size()),
                         bytesText(maxPlanBytes));
    }
    const std::string text = file->readText(0, file->size());
    if (text.starts_with("\x89HDF")) {
        throw inputError("{0} is an HDF5 file, and no plan. If it is a saved plan, `quantloupe report {0} "
                         "--report plan.json` makes one of it.",
                         file->name());
    }
    requirePlanSchema(text, file->name());
    PlanReader reader(file->name());
    walkJson(text, file->name(), [&](const JsonEvent& event) { reader.visit(event); });
    return reader.finish();
}

} // namespace quantloupe
