#include "core/inference/run.h"

namespace quantloupe::inference {

Activations::Activations(Workspace& workspace, Workspace::Buffer values)
    : m_shared(std::make_shared<Shared>(Shared{&workspace, std::move(values), {}})),
      m_cols(m_shared->values.view.cols)
{
}

MatrixView Activations::gradient() const
{
    auto& [workspace, values, gradient] = *m_shared;
    if (!gradient.memory)
        gradient = workspace->allocateZeros(values.view.rows, values.view.cols);
    return gradient.view.colRange(m_firstCol, m_cols);
}

Activations Activations::columns(std::int64_t first, std::int64_t count) const
{
    Activations part = *this;
    part.m_firstCol += first;
    part.m_cols = count;
    return part;
}

void Run::backward()
{
    for (; !m_tape.empty(); m_tape.pop_back())
        m_tape.back()();
}

} // namespace quantloupe::inference
