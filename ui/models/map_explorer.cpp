#include "ui/models/map_explorer.h"

#include "core/compute/backends.h"
#include "ui/session/session.h"

#include <cmath>

namespace quantloupe {
namespace {

/// More elements than any screen has room to write.
constexpr std::int64_t maxBlockElements = std::int64_t{1} << 14;

std::size_t slotOf(MapKind kind)
{
    return static_cast<std::size_t>(kind);
}

std::shared_ptr<const TileMap> computeMap(const ElementSource& source, MapKind kind,
                                          const MapRequest& request, const Execution& execution)
{
    if (const auto quantity = quantityOf(kind))
        return std::make_shared<TileMap>(elementMap(source, *quantity, request, execution));
    if (!source.scheme && kind == MapKind::Sqnr)
        return std::make_shared<TileMap>(elementSqnrMap(source, request, execution));
    if (!source.scheme)
        return std::make_shared<TileMap>(storedScaleMap(*source.tensor, request, execution));
    const auto compute = kind == MapKind::Sqnr ? tileSqnrMap : schemeScaleMap;
    return std::make_shared<TileMap>(compute(*source.tensor, *source.scheme, request, execution));
}

/// The first with a value that is not finite, else the first with the largest magnitude, or real error.
std::int64_t worstMatrix(const ElementSource& source, const Execution& execution)
{
    const TensorInfo& info = source.tensor->info();
    const Quantity quantity = source.original != nullptr ? Quantity::Error : Quantity::Original;
    std::int64_t worst = 0;
    float largest = 0;
    for (std::int64_t matrix = 0; matrix < info.matrices(); ++matrix) {
        const Element element =
            worstElement(source, quantity, Rect::whole(info.viewExtent(), matrix), execution);
        if (!std::isfinite(element.original) || !std::isfinite(element.decoded))
            return matrix;
        if (std::abs(element.of(quantity)) > largest) {
            largest = std::abs(element.of(quantity));
            worst = matrix;
        }
    }
    return worst;
}

} // namespace

template <typename Compute, typename Adopt>
void MapExplorer::run(JobLane& lane, Compute compute, Adopt adopt)
{
    if (m_scene.mapsOnly)
        return;
    lane.start([compute, adopt, source = m_source, alive = m_detail,
                device = m_session.device()](const std::stop_token& stop) {
        const Execution execution{.backend = openBackend({device}), .stop = stop};
        return [adopt, result = compute(source, execution)] { adopt(result); };
    });
}

MapExplorer::MapExplorer(Session& session, QObject* parent) : QObject(parent), m_session(session)
{
    for (JobLane* lane :
         {&m_overviewLane, &m_windowLane, &m_matchLane, &m_distributionLane, &m_selectionLane, &m_hoverLane})
        session.track(*lane);
    connect(&session, &Session::detailChanged, this, &MapExplorer::follow);
    connect(&session, &Session::checkpointChanged, this, [this] {
        m_zoom.reset();
        m_selection.reset();
        m_brush.reset();
    });
    connect(&session, &Session::selectionChanged, this, [this] { m_place.reset(); });
    connect(&session, &Session::placeRequested, this, [this](const Rect& place) {
        m_place = place;
        goToPlace();
    });
    // Whoever opens an original has come for the error.
    connect(&session, &Session::comparisonChanged, this, [this, comparing = false]() mutable {
        if (!std::exchange(comparing, m_session.mode().showsRealError()) && m_session.mode().showsRealError())
            setKind(MapKind::Sqnr);
    });
}

void MapExplorer::follow()
{
    const TensorDetail* detail = m_session.detail();
    if (detail != nullptr && m_detail && detail->map == m_detail->map)
        return;
    forgetTensor();
    if (detail == nullptr)
        return;

    m_detail = std::make_shared<TensorDetail>(*detail);
    m_source = {.tensor = detail->tensor.get(), .original = detail->original.get()};
    if (detail->mapsOnly) {
        followMapsOnly();
        return;
    }
    if (!detail->storedScales && !detail->original)
        m_source.scheme = m_session.schemes()[m_session.currentScheme()];
    if (detail->tensor->info().matrices() == 1)
        m_source.matrixRange = detail->analysis.values.range();
    m_overviews.at(slotOf(m_source.hasCodes() ? MapKind::Scales : MapKind::Sqnr)) = detail->map;
    m_scene.stored = !m_source.scheme;
    m_scene.compared = m_source.original != nullptr;
    m_scene.hasCodes = m_source.hasCodes();
    m_scene.matrix = detail->tensor->info().viewExtent();
    m_scene.tile = m_source.tile();
    // Another scheme has other codes, and stored codes alone have no error.
    if (m_brush && (m_brush->axis == Brush::Axis::CodePlace ||
                    (m_brush->axis == Brush::Axis::AbsError && !m_scene.hasOriginal())))
        m_brush.reset();

    refresh();
    if (m_selection && covers(Rect::whole(m_scene.matrix), *m_selection))
        select(*m_selection, false);
    goToPlace();
    readDistributions();
    emit distributionsChanged();
}

void MapExplorer::followMapsOnly()
{
    m_overviews.at(slotOf(MapKind::Scales)) = m_detail->map;
    m_overviews.at(slotOf(MapKind::Sqnr)) = m_detail->savedSqnr;
    const auto& any = m_detail->map ? m_detail->map : m_detail->savedSqnr;
    m_scene = {.compared = m_session.mode().showsRealError(),
               .hasCodes = m_detail->map != nullptr,
               .mapsOnly = true,
               .matrix = any ? any->elements().extent() : Extent{1, 1}};
    m_brush.reset();
    refresh();
    goToPlace();
    emit distributionsChanged();
}

MapKind MapExplorer::kindShowing(const Rect& place) const
{
    if (m_scene.mapsOnly)
        return m_scene.compared ? MapKind::Sqnr : MapKind::Scales;
    const bool element = place.area() == 1;
    if (m_scene.compared)
        return element ? MapKind::Error : MapKind::Sqnr;
    if (!m_scene.stored)
        return MapKind::Original;
    return element && m_scene.tile.area() > 1 ? MapKind::Decoded : MapKind::Scales;
}

void MapExplorer::goToPlace()
{
    if (!ready() || !m_place)
        return;
    const Rect place =
        std::exchange(m_place, std::nullopt).value_or(Rect{}).intersected(Rect::whole(m_scene.matrix));
    m_kind = kindShowing(place);
    zoomAround(place);
    select(place, false);
}

void MapExplorer::zoomAround(const Rect& place)
{
    m_zoom.reset();
    // A fault shows only against its neighbours.
    const Extent near = m_scene.mapsOnly ? Extent{4 * m_scene.tile.rows, 4 * m_scene.tile.cols}
                                         : Extent{m_closeExtent.rows / 2, m_closeExtent.cols / 2};
    const Extent margin{std::max(place.rows, near.rows), std::max(place.cols, near.cols)};
    const Rect around = fittedWindow({0, place.row - margin.rows, place.col - margin.cols,
                                      place.rows + (2 * margin.rows), place.cols + (2 * margin.cols)},
                                     m_scene.matrix);
    if (place.area() > 0 && around.extent() != m_scene.matrix)
        m_zoom = around;
    refresh();
}

void MapExplorer::forgetTensor()
{
    for (JobLane* lane :
         {&m_overviewLane, &m_windowLane, &m_matchLane, &m_distributionLane, &m_selectionLane, &m_hoverLane})
        lane->cancel();
    m_source = {};
    m_detail.reset();
    m_scene = {};
    m_overviews = {};
    m_distributions.reset();
    m_hovered.reset();
    m_wantsWorst = false;
}

/// Someone who explores a tensor has chosen it, so the end of the analysis must not select another.
void MapExplorer::keepTensor()
{
    if (const auto selected = m_session.selectedTensor())
        m_session.selector().selectTensor(*selected);
}

bool MapExplorer::pending() const
{
    return m_windowLane.busy() || (!m_scene.mapsOnly && !m_scene.overview && !m_scene.closeUp);
}

bool MapExplorer::offers(MapKind kind) const
{
    if (m_scene.mapsOnly)
        return m_overviews.at(slotOf(kind)) != nullptr;
    if (kind == MapKind::Scales)
        return m_scene.hasCodes;
    return kind == MapKind::Decoded || m_scene.hasOriginal();
}

int MapExplorer::codeBits() const
{
    if (!m_source.hasCodes())
        return 0;
    return m_source.codeBits();
}

void MapExplorer::setKind(MapKind kind)
{
    m_kind = kind;
    refresh();
}

void MapExplorer::flip()
{
    const MapKind first = offers(MapKind::Original) ? MapKind::Original : MapKind::Decoded;
    const MapKind second = offers(MapKind::Original) ? MapKind::Decoded : MapKind::Scales;
    setKind(m_scene.kind == first ? second : first);
}

void MapExplorer::setWindow(const Rect& window)
{
    if (!ready())
        return;
    keepTensor();
    const Rect fitted = fittedWindow(window, m_scene.matrix);
    m_zoom = fitted.extent() == m_scene.matrix ? std::nullopt : std::optional(fitted);
    if (fitted != m_scene.window)
        refresh();
}

void MapExplorer::fit()
{
    m_zoom.reset();
    refresh();
}

void MapExplorer::lockColours(bool locked)
{
    m_locked = locked;
    m_lockedColours = {};
    publish();
}

void MapExplorer::setBrush(std::optional<Brush> brush)
{
    m_brush = m_scene.mapsOnly ? std::nullopt : brush;
    m_scene.matches.reset();
    readMatches();
    publish();
}

void MapExplorer::refresh()
{
    if (!ready())
        return;
    const MapKind ofTiles = m_scene.hasCodes ? MapKind::Scales : MapKind::Sqnr;
    const MapKind substitute = m_kind == MapKind::Original && !m_scene.mapsOnly ? MapKind::Decoded : ofTiles;
    if (const MapKind kind = offers(m_kind) ? m_kind : substitute; kind != m_scene.kind) {
        m_scene.kind = kind;
        m_scene.closeUp.reset();
        m_scene.matches.reset();
        m_overviewLane.cancel();
        m_wantsWorst = false;
    }
    m_scene.window = fittedWindow(m_zoom.value_or(Rect::whole(m_scene.matrix)), m_scene.matrix);
    m_scene.window.matrix = m_detail->matrix;
    m_scene.overview = m_overviews.at(slotOf(m_scene.kind));
    if (m_scene.mapsOnly) {
        m_scene.tile = m_scene.overview ? m_scene.overview->tile() : Extent{1, 1};
        m_scene.stored = m_scene.compared || (m_scene.kind == MapKind::Scales && m_detail->storedScales);
    }
    readWindow();
    readOverview();
    readMatches();
    publish();
}

void MapExplorer::publish()
{
    if (!ready())
        return;
    // Original and decoded share their colours, so that flipping shows only what changed.
    std::optional<ColourRange>& locked =
        m_lockedColours.at(slotOf(m_scene.kind == MapKind::Decoded ? MapKind::Original : m_scene.kind));
    const std::optional<ColourRange> colours = locked ? locked : m_scene.fittedColours();
    if (m_locked && !pending())
        locked = colours;
    m_scene.colours = colours.value_or(quantityOf(m_scene.kind) ? ColourRange{-1, 1} : ColourRange{1, 2});
    emit sceneChanged();
}

MapRequest MapExplorer::requestFor(const Rect& window) const
{
    return {
        .window = window, .flagNonfiniteValues = m_detail->hasNonfinite, .matrixRange = m_source.matrixRange};
}

void MapExplorer::readOverview()
{
    if (m_scene.overview || m_overviewLane.busy())
        return;
    const MapRequest request = requestFor(Rect::whole(m_scene.matrix, m_scene.window.matrix));
    run(
        m_overviewLane,
        [kind = m_scene.kind, request](const ElementSource& source, const Execution& execution) {
            return computeMap(source, kind, request, execution);
        },
        [this](const std::shared_ptr<const TileMap>& map) {
            m_scene.overview = m_overviews.at(slotOf(m_scene.kind)) = map;
            publish();
            if (std::exchange(m_wantsWorst, false))
                goToWorst();
        });
}

void MapExplorer::readWindow()
{
    using Reading = std::pair<std::shared_ptr<const TileMap>, std::shared_ptr<const ElementBlock>>;
    m_windowLane.cancel();
    const Rect window = m_scene.window;
    const bool wantsMap = m_scene.needsCloseUp();
    const bool wantsBlock = window.area() <= maxBlockElements;
    if (!wantsMap)
        m_scene.closeUp.reset();
    if (!wantsMap && !wantsBlock)
        return;
    run(
        m_windowLane,
        [=, kind = m_scene.kind, request = requestFor(window)](const ElementSource& source,
                                                               const Execution& execution) {
            Reading reading;
            if (wantsMap)
                reading.first = computeMap(source, kind, request, execution);
            if (wantsBlock)
                reading.second = std::make_shared<ElementBlock>(
                    ElementBlock{window, readElements(source, window, execution)});
            return reading;
        },
        [this](const Reading& reading) {
            std::tie(m_scene.closeUp, m_scene.block) = reading;
            publish();
        });
}

void MapExplorer::readMatches()
{
    m_matchLane.cancel();
    if (!ready() || !m_brush)
        return;
    const bool byElement = quantityOf(m_scene.kind) || m_scene.window.area() < m_scene.tile.area();
    run(
        m_matchLane,
        [brush = *m_brush, tile = byElement ? Extent{1, 1} : m_scene.tile,
         request = requestFor(m_scene.window)](const ElementSource& source, const Execution& execution) {
            return std::make_shared<const Matches>(findMatches(source, brush, tile, request, execution));
        },
        [this](const std::shared_ptr<const Matches>& matches) {
            m_scene.matches = matches;
            publish();
        });
}

void MapExplorer::wantDistributions(bool wanted)
{
    m_wantsDistributions = wanted;
    readDistributions();
}

void MapExplorer::readDistributions()
{
    m_distributionLane.cancel();
    if (!ready() || !m_wantsDistributions || m_distributions)
        return;
    run(
        m_distributionLane,
        [whole = Rect::whole(m_scene.matrix, m_scene.window.matrix),
         range = m_detail->analysis.values.range()](const ElementSource& source, const Execution& execution) {
            return std::make_shared<const Distributions>(
                measureDistributions(source, whole, range, execution));
        },
        [this](const std::shared_ptr<const Distributions>& distributions) {
            m_distributions = distributions;
            emit distributionsChanged();
        });
}

Quantity MapExplorer::blamedQuantity() const
{
    if (m_scene.compared && m_scene.kind == MapKind::Sqnr)
        return Quantity::Error;
    // A tile's largest value sets its scale, and a poor SQNR comes of the value that crowds out the rest.
    return m_scene.writtenQuantity();
}

void MapExplorer::select(const Rect& region, bool zoom)
{
    Rect within = region.intersected(Rect::whole(m_scene.matrix));
    within.matrix = m_scene.window.matrix;
    if (!ready() || within.area() == 0)
        return;
    keepTensor();
    if (m_scene.mapsOnly && zoom)
        zoomAround(within);
    run(
        m_selectionLane,
        [within, quantity = blamedQuantity()](const ElementSource& source, const Execution& execution) {
            return worstElement(source, quantity, within, execution);
        },
        [this, zoom](const Element& element) {
            m_selection = Rect{0, element.row, element.col, 1, 1};
            m_scene.selected = element;
            if (zoom)
                setWindow({m_scene.window.matrix, element.row - (m_closeExtent.rows / 2),
                           element.col - (m_closeExtent.cols / 2), m_closeExtent.rows, m_closeExtent.cols});
            publish();
        });
}

void MapExplorer::goToWorst()
{
    if (!ready())
        return;
    m_wantsWorst = !m_scene.overview;
    if (m_wantsWorst)
        readOverview();
    else if (const auto tile = m_scene.overview->worstTile())
        select(*tile, true);
}

void MapExplorer::goToWorstMatrix()
{
    if (!ready())
        return;
    keepTensor();
    if (m_session.selector().selectKnownWorstMatrix())
        return;
    run(
        m_selectionLane,
        [](const ElementSource& source, const Execution& execution) {
            return worstMatrix(source, execution);
        },
        [this](std::int64_t matrix) {
            m_session.selector().selectMatrix(m_session.selection()->matrix - m_detail->matrix + matrix);
        });
}

void MapExplorer::hover(std::optional<Rect> region)
{
    m_hoverLane.cancel();
    const auto adopt = [this](const std::optional<Element>& element) {
        m_hovered = element;
        emit hoveredChanged();
    };
    if (!ready() || m_scene.mapsOnly || !region || !covers(m_scene.window, *region)) {
        adopt(std::nullopt);
        return;
    }
    region->matrix = m_scene.window.matrix;
    if (const Element* known =
            m_scene.block && region->area() == 1 ? m_scene.block->find(region->row, region->col) : nullptr) {
        adopt(*known);
        return;
    }
    run(
        m_hoverLane,
        [within = *region, quantity = blamedQuantity()](const ElementSource& source,
                                                        const Execution& execution) {
            return worstElement(source, quantity, within, execution);
        },
        adopt);
}

} // namespace quantloupe
