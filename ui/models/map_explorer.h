#pragma once

#include "ui/models/map_scene.h"
#include "ui/session/job_lane.h"

namespace quantloupe {

class Session;
struct TensorDetail;

/// The state of the Tensor page, and the jobs that read what it shows. No call touches a file. The kind of
/// map, the zoom, the selected element and locked colours outlive a change of tensor or scheme.
class MapExplorer : public QObject {
    Q_OBJECT

public:
    explicit MapExplorer(Session& session, QObject* parent = nullptr);

    /// False while the session has no detail of a tensor. Nothing is computed then.
    bool ready() const { return m_source.tensor != nullptr; }
    const MapScene& scene() const { return m_scene; }
    /// Whether some of the visible map is still to come.
    bool pending() const;
    /// A stored tensor has no error without its original, and a mere cast has no scales. A saved
    /// report offers the maps that it holds.
    bool offers(MapKind kind) const;

    /// The width of a code, or 0 without codes. Only when ready().
    int codeBits() const;

    void setKind(MapKind kind);
    /// Between original and decoded.
    void flip();
    void setWindow(const Rect& window);
    void fit();
    void lockColours(bool locked);
    void setBrush(std::optional<Brush> brush);
    const std::optional<Brush>& brush() const { return m_brush; }

    /// How many elements to show when zooming to one.
    void setCloseExtent(Extent extent) { m_closeExtent = extent; }
    /// Selects the worst element of `region`, and zooms to it if asked.
    void select(const Rect& region, bool zoom);
    void goToWorst();
    /// In a stack of experts, selects the one that holds the largest magnitude, or error against the
    /// original.
    void goToWorstMatrix();

    /// Looks up the worst element of `region`, or forgets the last.
    void hover(std::optional<Rect> region);
    const std::optional<Element>& hovered() const { return m_hovered; }

    /// They take a pass over the matrix, so are computed only while wanted.
    void wantDistributions(bool wanted);
    /// Null until they are there.
    const Distributions* distributions() const { return m_distributions.get(); }

signals:
    void sceneChanged();
    void hoveredChanged();
    void distributionsChanged();

private:
    void follow();
    void followMapsOnly();
    void forgetTensor();
    void goToPlace();
    void zoomAround(const Rect& place);
    MapKind kindShowing(const Rect& place) const;
    void keepTensor();
    void refresh();
    void publish();
    void readOverview();
    void readWindow();
    void readMatches();
    void readDistributions();
    MapRequest requestFor(const Rect& window) const;
    Quantity blamedQuantity() const;
    /// Runs `compute(source, execution)` on the lane, and gives its result to `adopt`.
    template <typename Compute, typename Adopt>
    void run(JobLane& lane, Compute compute, Adopt adopt);

    Session& m_session;
    std::shared_ptr<const TensorDetail> m_detail; ///< Keeps m_source's tensors alive.
    ElementSource m_source;
    MapScene m_scene;
    std::array<std::shared_ptr<const TileMap>, mapKindCount> m_overviews;
    std::shared_ptr<const Distributions> m_distributions;
    std::optional<Element> m_hovered;

    // What the user asked for, which the scene follows as far as the tensor allows.
    MapKind m_kind = MapKind::Scales;
    std::optional<Rect> m_zoom;
    std::optional<Rect> m_selection;
    std::optional<Rect> m_place; ///< To go to, once the tensor is ready.
    std::optional<Brush> m_brush;
    bool m_locked = false;
    std::array<std::optional<ColourRange>, mapKindCount> m_lockedColours;
    bool m_wantsWorst = false;
    bool m_wantsDistributions = false;
    Extent m_closeExtent{9, 9};

    JobLane m_overviewLane;
    JobLane m_windowLane;
    JobLane m_matchLane;
    JobLane m_distributionLane;
    JobLane m_selectionLane;
    JobLane m_hoverLane;
};

} // namespace quantloupe
