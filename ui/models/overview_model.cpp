#include "ui/models/overview_model.h"

#include "core/analysis/analyze.h"
#include "core/base/text.h"
#include "core/results/colour_map.h"
#include "core/results/quantile.h"
#include "ui/models/kept_wording.h"
#include "ui/models/quantized_wording.h"
#include "ui/session/session.h"
#include "ui/style/wording.h"

#include <cmath>

namespace quantloupe {
namespace {

constexpr double negligibleSeverity = 1;

QVariant finiteOrBlank(double value)
{
    return std::isfinite(value) ? value : QVariant();
}

const char* stateOf(const OverviewCell& cell)
{
    if (cell.nonfinite())
        return "nonfinite";
    if (cell.pending)
        return "pending";
    return cell.worst ? "measured" : "unpaired";
}

} // namespace

void OverviewCell::pool(const OverviewCell& other)
{
    const bool waiting = pending || other.pending;
    if (other.worst && (!worst || other.severity > severity))
        *this = other;
    pending = waiting;
}

void OverviewModel::SchemeSums::add(const SchemeResult& result)
{
    total.merge(result);
    if (const auto db = result.errors.sqnrDb())
        sqnrs.push_back(*db);
}

OverviewModel::OverviewModel(const Session& session) : m_session(session)
{
    connect(&session, &Session::checkpointChanged, this, &OverviewModel::arrange);
    connect(&session, &Session::resultsCleared, this, &OverviewModel::clearResults);
    connect(&session, &Session::resultsArrived, this, &OverviewModel::addResults);
    connect(&session, &Session::settingsChanged, this, &OverviewModel::rateAll);
    connect(&session, &Session::selectionChanged, this, &OverviewModel::changed);
    connect(&m_arranging, &JobLane::finished, this, &OverviewModel::changed);
}

void OverviewModel::arrange()
{
    m_grids = std::make_shared<ModelGrids>();
    m_expertRow.reset();
    m_arranging.start([this, checkpoint = m_session.checkpoint()](const std::stop_token&) {
        std::vector<NumberedName> names;
        for (std::size_t index = 0; checkpoint && index < checkpoint->tensors.size(); ++index) {
            if (const TensorInfo& info = checkpoint->tensors[index]->info(); !skipReason(info))
                names.push_back({index, info.name});
        }
        return [this, grids = std::make_shared<ModelGrids>(arrangeTensors(names))] { m_grids = grids; };
    });
    clearResults();
}

void OverviewModel::clearResults()
{
    m_ratings.assign(m_session.checkpoint() ? m_session.checkpoint()->tensors.size() : 0, {.pending = true});
    m_sums.clear();
    emit changed();
}

void OverviewModel::addResults(std::size_t begin, std::size_t end)
{
    for (std::size_t tensor = begin; tensor < end; ++tensor) {
        const TensorAnalysis* result = m_session.resultOf(tensor);
        if (m_session.mode().showsRealError()) {
            // Another of its pairs may be worse, and what is not compared never gets a result.
            if (m_session.analysisState() == AnalysisState::Done)
                m_ratings[tensor].pending = false;
            rate(tensor);
            continue;
        }
        if (result == nullptr || !m_ratings[tensor].pending)
            continue;
        rate(tensor);
        m_sums.resize(result->results.size());
        for (std::size_t scheme = 0; scheme < m_sums.size(); ++scheme) {
            m_sums[scheme].name = qt(m_session.analysis().schemes.at(scheme));
            m_sums[scheme].add(result->results[scheme]);
            if (repeatsQuantization(m_session, tensor, result->results[scheme].errors))
                m_sums[scheme].repeated = true;
        }
    }
    emit changed();
}

void OverviewModel::rateAll()
{
    for (std::size_t tensor = 0; tensor < m_ratings.size(); ++tensor) {
        if (!m_ratings[tensor].pending)
            rate(tensor);
    }
    emit changed();
}

void OverviewModel::rate(std::size_t tensor)
{
    const TensorAnalysis* result = m_session.resultOf(tensor);
    if (result == nullptr)
        return;
    const ErrorStats& errors = result->results.at(m_session.currentResult()).errors;
    const bool nonfinite =
        result->values.nonfinite > 0 || (m_metric->ofScheme && errors.nonfiniteDecoded > 0);
    const double value = m_metric->ofScheme && repeatsQuantization(m_session, tensor, errors)
                             ? std::nan("")
                             : m_metric->valueOf(result->values, errors);
    m_ratings[tensor] = {tensor, value,
                         nonfinite ? std::numeric_limits<double>::infinity() : m_metric->severityOf(value)};
}

void OverviewModel::setMetric(std::size_t metric)
{
    m_metric = &overviewMetrics()[metric];
    rateAll();
}

bool OverviewModel::openExperts(std::size_t cell)
{
    if (m_expertRow || grid().cells.at(cell).size() < 2)
        return false;
    const std::size_t row = cell / grid().columns.size();
    if (!m_grids->expertsOfRow.contains(row))
        return false;
    m_expertRow = row;
    emit changed();
    return true;
}

void OverviewModel::closeExperts()
{
    m_expertRow.reset();
    emit changed();
}

QString OverviewModel::expertRole() const
{
    return m_expertRow ? qt(m_grids->whole.rows[*m_expertRow]) : QString();
}

const TensorGrid& OverviewModel::grid() const
{
    return m_expertRow ? m_grids->expertsOfRow.at(*m_expertRow) : m_grids->whole;
}

OverviewCell OverviewModel::pooled(std::size_t cell) const
{
    OverviewCell pool;
    for (const std::size_t tensor : grid().cells[cell])
        pool.pool(m_ratings[tensor]);
    return pool;
}

QString OverviewModel::nameOf(std::size_t tensor) const
{
    return qt(m_session.checkpoint()->tensors[tensor]->info().name);
}

OverviewMap OverviewModel::map() const
{
    OverviewMap map{.grid = {m_grids, &grid()}, .metric = m_metric};
    std::vector<double> severities;
    OverviewCell worst;
    for (std::size_t cell = 0; cell < grid().cells.size(); ++cell) {
        worst.pool(map.cells.emplace_back(pooled(cell)));
        for (const std::size_t tensor : grid().cells[cell]) {
            if (m_ratings[tensor].worst && std::isfinite(m_ratings[tensor].severity))
                severities.push_back(m_ratings[tensor].severity);
            if (tensor == m_session.selectedTensor())
                map.selected = cell;
        }
    }
    double median = std::nan("");
    if (!severities.empty()) {
        median = interpolatedQuantile(severities, 0.5);
        // Below 0 dB all is lost.
        const bool inDecibels = m_metric->scale == OverviewMetric::Scale::Decibels;
        std::tie(map.mildest, map.gravest) = peerSpan(severities, inDecibels ? 0 : HUGE_VAL);
        if (m_metric->scale == OverviewMetric::Scale::Percent)
            map.mildest = std::max(map.mildest, 0.0);
    }
    map.summary = summarise(worst, median);
    return map;
}

QString OverviewModel::summarise(const OverviewCell& worst, double median) const
{
    if (grid().cells.empty())
        return busy() ? "Reading the names…" : "There is no matrix here for a scheme to apply to.";
    if (!worst.worst && !worst.pending)
        return "No matrix here has a counterpart in the original.";
    if (!worst.worst)
        return "Hatched cells have not been measured yet.";
    const QString name = nameOf(*worst.worst);
    if (worst.nonfinite())
        return "Pink marks NaN or infinity, stored or decoded, as in " + name + '.';
    if (m_metric->ofScheme && repeatsAnyQuantization(m_session))
        return "A dash marks a tensor that is quantized already in this scheme. Its loss needs the original.";
    if (std::isnan(median) && m_metric->needsImportance && std::isnan(worst.value))
        return "This needs an importance file that covers these tensors. Open one on the Plan page.";
    if (std::isnan(median))
        return m_metric->ofScheme ? "Nothing is lost beyond the rounding of F32." : "All weights are zero.";
    const QString value = m_metric->text(worst.value);
    if (grid().cells.size() == 1 && grid().cells.front().size() == 1)
        return QString("%1 has %2.").arg(name, value);

    const QString lead = worst.pending ? "So far, the" : "The";
    const QString usual = m_metric->text(m_metric->valueAt(median));
    const bool bySqnr = m_metric->scale == OverviewMetric::Scale::Decibels;
    // The verdict knows how far chance moves the SQNR of a small tensor.
    const bool chance = bySqnr && keptReason(m_session, *worst.worst).isEmpty() &&
                        !m_session.mode().showsRealError() && m_session.verdict().standouts.empty();
    if (worst.severity - median < negligibleSeverity) {
        const QStringList nouns{"layers", "experts", "tensors"};
        return QString("%1 %2 do not differ: the worst has %3, and the median %4.")
            .arg(lead, nouns[static_cast<int>(grid().kind)], value, usual);
    }
    const bool kept = m_metric->ofScheme && !keptReason(m_session, *worst.worst).isEmpty();
    return QString("%1 worst is %2, with %3 against a median of %4%5.%6")
        .arg(lead, name, value, usual, chance ? ", which is no clear difference" : "",
             kept ? " Writing would leave it unquantized." : "");
}

std::vector<OverviewModel::SchemeSums> OverviewModel::sumsByFormat() const
{
    std::vector<SchemeSums> sums;
    std::vector<std::string_view> formats;
    for (const TensorAnalysis& tensor : m_session.analysis().tensors) {
        if (tensor.shape.size() < 2 || tensor.results.front().errors.count == 0 || !tensor.counterpart)
            continue;
        const std::string_view name = m_session.mode().storedFormat(tensor);
        const std::size_t format = std::ranges::find(formats, name) - formats.begin();
        if (format == formats.size()) {
            formats.emplace_back(name);
            sums.push_back({qt(formats.back())});
        }
        sums[format].add(tensor.results.front());
    }
    return sums;
}

std::vector<SchemeSpread> OverviewModel::spreads() const
{
    std::vector<SchemeSpread> spreads;
    for (auto& [name, total, sqnrs, repeated] :
         m_session.mode().showsRealError() ? sumsByFormat() : std::vector(m_sums)) {
        spreads.push_back({name, total.bitsPerWeight().value_or(0), sqnrOf(total.errors)});
        if (repeated) {
            spreads.back().pooledDb = std::nan("");
            spreads.back().repeated = true;
        } else if (!sqnrs.empty()) {
            const auto [least, most] = std::ranges::minmax(sqnrs);
            spreads.back().spreadDb = {least, interpolatedQuantile(sqnrs, 0.25),
                                       interpolatedQuantile(sqnrs, 0.5), interpolatedQuantile(sqnrs, 0.75),
                                       most};
        }
    }
    return spreads;
}

std::optional<std::size_t> OverviewModel::tensorOf(std::size_t cell) const
{
    if (cell >= grid().cells.size() || grid().cells[cell].empty())
        return std::nullopt;
    return pooled(cell).worst.value_or(grid().cells[cell].front());
}

QString OverviewModel::describe(std::size_t cell) const
{
    const auto tensor = tensorOf(cell);
    if (!tensor)
        return {};
    QStringList lines{nameOf(*tensor),
                      dimensionsText(m_session.checkpoint()->tensors[*tensor]->info().shape)};
    if (const std::size_t count = grid().cells[cell].size(); count > 1)
        lines.back() += ", the worst of " + qt(countText(count, "tensor"));
    const TensorAnalysis* result = m_session.resultOf(*tensor);
    if (result == nullptr)
        return lines.front() +
               (m_ratings[*tensor].pending ? "\nNot measured yet" : "\nNot compared with the original");
    const ErrorStats& errors = result->results.at(m_session.currentResult()).errors;
    const bool repeated = repeatsQuantization(m_session, *tensor, errors);
    if (repeated)
        lines << "Quantized already. Open the original to measure what it lost.";
    if (const QString kept = keptText(m_session, *tensor); !kept.isEmpty())
        lines << kept;
    for (const OverviewMetric& metric : overviewMetrics()) {
        if ((!metric.needsImportance || errors.weightedNoise) && !(repeated && metric.ofScheme))
            lines << QString("%1: %2").arg(metric.title, metric.text(metric.valueOf(result->values, errors)));
    }
    if (result->values.nonfinite > 0)
        lines << "NaN or infinity: " + qt(countText(result->values.nonfinite, "value"));
    if (errors.nonfiniteDecoded > 0)
        lines << "Decoded to NaN or infinity: " + qt(countText(errors.nonfiniteDecoded, "value"));
    return lines.join('\n');
}

PlotTable OverviewModel::mapTable() const
{
    PlotTable table{
        {"layer", m_expertRow ? "expert" : "role", "tensors", "worst_tensor", m_metric->key, "state"}};
    const std::size_t width = grid().columns.size();
    for (std::size_t cell = 0; cell < grid().cells.size(); ++cell) {
        const auto tensor = tensorOf(cell);
        if (!tensor)
            continue;
        const OverviewCell pool = pooled(cell);
        const bool named = grid().kind != TensorGrid::Kind::Names;
        table.rows.push_back({qt(grid().columns[cell % width]), named ? qt(grid().rows[cell / width]) : "",
                              static_cast<qulonglong>(grid().cells[cell].size()), nameOf(*tensor),
                              pool.worst ? finiteOrBlank(pool.value) : QVariant(), stateOf(pool)});
    }
    return table;
}

PlotTable OverviewModel::spreadTable() const
{
    PlotTable table{{"scheme", "bits_per_weight", "sqnr_db", "worst_db", "lower_quartile_db", "median_db",
                     "upper_quartile_db", "best_db"}};
    for (const SchemeSpread& scheme : spreads()) {
        QVariantList row{scheme.name, scheme.bitsPerWeight, finiteOrBlank(scheme.pooledDb)};
        if (scheme.spreadDb)
            std::ranges::copy(*scheme.spreadDb, std::back_inserter(row));
        row.resize(table.columns.size());
        table.rows.push_back(row);
    }
    return table;
}

} // namespace quantloupe
