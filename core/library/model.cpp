// Opening a Model and reading its tensors. Its jobs are in model_jobs.cpp.

#include "core/base/output.h"
#include "core/base/text.h"
#include "core/hub/hub_name.h"
#include "core/jobs/extract_job.h"
#include "core/jobs/inspect_job.h"
#include "core/library/model_state.h"

namespace quantloupe {

Model::Model(std::shared_ptr<const State> state) : m_state(std::move(state)) {}

Model Model::open(const std::string& name, const std::stop_token& stop)
{
    auto state = std::make_shared<State>();
    const InspectOutcome inspected = runJob(InspectJob{.checkpoint = {name}}, {.stop = stop});
    // The caller may change its working folder, and later jobs must still know which files to protect.
    state->input = {isTaken(name) && !isHubName(name) ? fs::absolute(name).string() : name,
                    inspected.checkpoint};
    for (const Tensor* tensor : inspected.tensors) {
        const TensorInfo& info = tensor->info();
        state->tensors.push_back({info.name, info.shape, info.dtype, info.layout, info.elements(),
                                  info.storedBytes, info.bitsPerWeight()});
    }
    return Model(std::move(state));
}

const std::string& Model::title() const
{
    return m_state->input.opened->title;
}

const std::vector<ModelTensor>& Model::tensors() const
{
    return m_state->tensors;
}

const ModelTensor* Model::find(std::string_view name) const
{
    const auto found = std::ranges::lower_bound(tensors(), name, naturalLess, &ModelTensor::name);
    return found != tensors().end() && found->name == name ? &*found : nullptr;
}

std::vector<float> Model::read(std::string_view name) const
{
    std::vector<float> values(readableTensor(*m_state->input.opened, name).info().elements());
    read(name, 0, values);
    return values;
}

void Model::read(std::string_view name, std::int64_t first, std::span<float> values) const
{
    readElements(readableTensor(*m_state->input.opened, name), first, values);
}

} // namespace quantloupe
