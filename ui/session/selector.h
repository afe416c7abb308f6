#pragma once

#include "ui/modes/window_mode.h"
#include "ui/session/job_lane.h"

namespace quantloupe {

class Session;

/// Holds the selected tensor, and computes its detail in the background. It reports through the signals of
/// its Session.
class Selector {
public:
    explicit Selector(Session& session) : m_session(session) {}

    // What the user asks for. After any of these, the window no longer selects a tensor by itself.

    void selectTensor(std::size_t tensor);
    /// See TensorSelection::matrix.
    void selectMatrix(std::int64_t matrix);
    /// False if the worst matrix cannot be known without reading the weights.
    bool selectKnownWorstMatrix();
    /// Selects a tensor, and has the Tensor page zoom to a place in it, as the checkpoint stores it.
    void showPlace(std::size_t tensor, const Rect& place);
    /// The same for a finding of the comparison, which has the original's names and places. False if the
    /// checkpoint has no counterpart of that tensor.
    bool showComparedPlace(const std::string& originalName, const std::optional<Rect>& place);

    // What the session asks for.

    /// Starts afresh in a new checkpoint, without a signal. False if it has no tensor of that name. The name
    /// may be empty.
    bool reset(const std::string& tensorName);
    /// Returns to the tensor's first matrix, without a signal.
    void resetMatrix();
    /// Selects the tensor unless the user has chosen one.
    void suggest(std::size_t tensor);
    void forgetDetail() { m_detail.reset(); }
    void startDetail();
    /// Takes the tensor's cause from the whole comparison, which can set the tensor beside its peers.
    void updateCause();

    const std::optional<TensorSelection>& selection() const { return m_selection; }
    /// Null while it is being computed, and for a tensor that is skipped.
    const TensorDetail* detail() const { return m_detail ? &*m_detail : nullptr; }
    JobLane& lane() { return m_lane; }
    const JobLane& lane() const { return m_lane; }

private:
    void moveToTensor(std::size_t tensor);
    void moveTo(const TensorSelection& selection);

    Session& m_session;
    std::optional<TensorSelection> m_selection;
    bool m_chosenByUser = false;
    std::optional<TensorDetail> m_detail;
    JobLane m_lane;
};

} // namespace quantloupe
