#include "core/containers/pytorch_names.h"

#include "core/base/read_obstacle.h"
#include "core/base/text.h"
#include "core/containers/pytorch_tensor.h"

namespace quantloupe {
namespace {

class TorchTensorSearch {
public:
    TorchTensorSearch(const Pickle& pickle, const ByteSource& file)
        : m_pickle(pickle), m_file(file), m_limitFactor(1 + (pickle.objectCount() / torchLimitObjects)),
          m_isClosed(pickle.objectCount())
    {
    }

    std::vector<NamedPickleValue> run()
    {
        visit(m_pickle.root(), 0, false);
        return std::move(m_found);
    }

private:
    using Value = Pickle::Value;

    /// A key that is no scalar is named by its position.
    struct Step {
        Value key;
        std::size_t position = 0;
    };

    [[noreturn]] void refuse(std::uint64_t limit, std::string_view what) const
    {
        throw readObstacle("{} has a pickle past the limit of {} {}.", m_file.name(), countText(limit), what);
    }

    void visit(Value value, std::size_t depth, bool isState)
    {
        if (++m_visits > m_limitFactor * maxTorchVisits)
            refuse(m_limitFactor * maxTorchVisits, "references to shared objects");
        if (!value.isObject() || m_isClosed[value.bits])
            return;
        if (isTorchTensor(m_pickle, value)) {
            record(value);
            return;
        }
        if (depth == maxTorchNesting)
            refuse(maxTorchNesting, "levels of nesting");

        const std::size_t before = m_found.size();
        m_isClosed[value.bits] = true;
        const Pickle::Object& object = m_pickle.object(value);
        visitArguments(object, depth + 1);
        visitItems(object, depth + 1, isState);
        visit(object.state, depth + 1, true);
        m_isClosed[value.bits] = m_found.size() == before;
    }

    void visitUnder(Step step, Value value, std::size_t depth)
    {
        m_path.push_back(step);
        visit(value, depth, false);
        m_path.pop_back();
    }

    void visitArguments(const Pickle::Object& call, std::size_t depth)
    {
        const std::string_view function = m_pickle.global(call.callee);
        const std::span<const Value> arguments = m_pickle.sequence(call.arguments);
        if (function == "collections.OrderedDict" && arguments.size() == 1) {
            // Python 2 gives it a list of pairs.
            for (const Value item : m_pickle.sequence(arguments.front())) {
                const std::span<const Value> pair = m_pickle.sequence(item);
                if (pair.size() == 2)
                    visitUnder({pair.front()}, pair.back(), depth);
                else
                    visit(item, depth, false);
            }
        } else if (function.starts_with("torch.jit._pickle.") && !arguments.empty()) {
            visit(arguments.front(), depth, false);
        } else {
            visit(call.arguments, depth, false);
        }
    }

    void visitItems(const Pickle::Object& object, std::size_t depth, bool isState)
    {
        for (std::size_t i = 0; !object.isMap && i < object.items.size(); ++i)
            visitUnder({{Pickle::Kind::Opaque}, i}, object.items[i], depth);
        for (std::size_t i = 0; object.isMap && i < object.items.size(); i += 2) {
            const std::string_view key = m_pickle.text(object.items[i]);
            if (isState && (key == "_modules" || key == "_parameters" || key == "_buffers"))
                visit(object.items[i + 1], depth, false);
            else
                visitUnder({object.items[i], i / 2}, object.items[i + 1], depth);
        }
    }

    void record(Value tensor)
    {
        if (m_found.size() == m_limitFactor * maxTorchTensors)
            refuse(m_limitFactor * maxTorchTensors, "tensors");
        std::string name;
        for (const Step& step : m_path) {
            const std::optional<std::string> key = m_pickle.scalarText(step.key);
            name.append(&step == m_path.data() ? "" : ".").append(key ? *key : std::to_string(step.position));
        }
        m_nameBytes += name.size();
        if (m_nameBytes > m_limitFactor * maxTorchNameBytes)
            refuse(m_limitFactor * maxTorchNameBytes, "bytes of tensor names");
        m_found.push_back({std::move(name), tensor});
    }

    const Pickle& m_pickle;
    const ByteSource& m_file;
    std::size_t m_limitFactor;
    /// The objects on the path, which ends cycles, and those that hold no tensor, which need no second look.
    std::vector<bool> m_isClosed;
    std::vector<Step> m_path;
    std::vector<NamedPickleValue> m_found;
    std::uint64_t m_visits = 0;
    std::size_t m_nameBytes = 0;
};

} // namespace

std::vector<NamedPickleValue> findTorchTensors(const Pickle& pickle, const ByteSource& file)
{
    return TorchTensorSearch(pickle, file).run();
}

} // namespace quantloupe
