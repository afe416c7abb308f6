#pragma once

#include "core/maps/tensor_grid.h"
#include "ui/models/overview_metric.h"
#include "ui/models/plot_table.h"
#include "ui/session/job_lane.h"

namespace quantloupe {

class Session;

struct OverviewCell {
    /// The worst of its tensors so far. Severity is infinite for one that holds or decodes to NaN or
    /// infinity.
    std::optional<std::size_t> worst;
    double value = 0;
    double severity = 0;
    bool pending = false; ///< Some of its tensors have no result yet.

    bool nonfinite() const { return severity == std::numeric_limits<double>::infinity(); }
    void pool(const OverviewCell& other);
};

/// Colours a map by scheme, in place of a metric.
struct SchemeColouring {
    using Colour = std::optional<std::size_t>; ///< See Theme::plannedScheme().

    struct Band {
        Colour colour;
        double share = 1;
    };

    struct Cell {
        std::vector<Band> bands;
        bool pinned = false;
    };

    std::vector<Cell> cells;
    std::vector<std::pair<Colour, QString>> legend;
};

struct OverviewMap {
    std::shared_ptr<const TensorGrid> grid = std::make_shared<TensorGrid>();
    const OverviewMetric* metric = overviewMetrics().data();
    std::vector<OverviewCell> cells;
    /// The severities at the ends of the colour bar, never so close that noise would fill it.
    double mildest = 0;
    double gravest = 1;
    std::optional<std::size_t> selected;
    QString summary;
    std::optional<SchemeColouring> schemes;
};

struct SchemeSpread {
    QString name;
    double bitsPerWeight = 0;
    double pooledDb = 0; ///< Infinite if nothing is lost.
    /// The least, the quartiles and the most, over the tensors that lose something.
    std::optional<std::array<double, 5>> spreadDb;

    /// The scheme repeats how tensors are stored, so the weights give it no SQNR.
    bool repeated = false;

    /// Unlike the pooled figure, not swayed by one tensor of large values, such as a mask.
    double medianDb() const { return spreadDb ? (*spreadDb)[2] : pooledDb; }
};

/// What the Overview page shows of a Session.
class OverviewModel : public QObject {
    Q_OBJECT

public:
    explicit OverviewModel(const Session& session);

    void setMetric(std::size_t metric);
    /// Changes to the map of layer against expert, if this cell of the whole has one.
    bool openExperts(std::size_t cell);
    void closeExperts();
    /// Empty while the whole model is shown.
    QString expertRole() const;

    OverviewMap map() const;
    /// One for each scheme or, with an original, for each format of the copy's matrices.
    std::vector<SchemeSpread> spreads() const;
    /// The tensor that stands for a cell, measured or not.
    std::optional<std::size_t> tensorOf(std::size_t cell) const;
    QString describe(std::size_t cell) const;
    PlotTable mapTable() const;
    PlotTable spreadTable() const;
    bool busy() const { return m_arranging.busy(); }

signals:
    void changed();

private:
    struct SchemeSums {
        QString name;
        SchemeResult total;
        std::vector<double> sqnrs;
        bool repeated = false; ///< For some tensor, see repeatsQuantization().

        void add(const SchemeResult& result);
    };

    void arrange();
    void clearResults();
    void addResults(std::size_t begin, std::size_t end);
    void rateAll();
    void rate(std::size_t tensor);
    std::vector<SchemeSums> sumsByFormat() const;
    const TensorGrid& grid() const;
    OverviewCell pooled(std::size_t cell) const;
    QString nameOf(std::size_t tensor) const;
    QString summarise(const OverviewCell& worst, double median) const;

    const Session& m_session;
    const OverviewMetric* m_metric = overviewMetrics().data();
    std::shared_ptr<const ModelGrids> m_grids = std::make_shared<ModelGrids>();
    std::optional<std::size_t> m_expertRow;
    std::vector<OverviewCell> m_ratings; ///< For each tensor.
    std::vector<SchemeSums> m_sums;
    JobLane m_arranging;
};

} // namespace quantloupe
