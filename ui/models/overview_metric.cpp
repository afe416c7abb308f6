#include "ui/models/overview_metric.h"

#include "core/results/verdict.h"
#include "ui/style/wording.h"

#include <cmath>

namespace quantloupe {

double OverviewMetric::severityOf(double value) const
{
    if (std::isnan(value) || (scale == Scale::Decibels && value > roundingOnlyDb))
        return -std::numeric_limits<double>::infinity();
    if (scale == Scale::Logarithmic)
        return 10 * std::log10(value);
    return scale == Scale::Decibels ? -value : value;
}

double OverviewMetric::valueAt(double severity) const
{
    if (scale == Scale::Logarithmic)
        return std::pow(10.0, severity / 10);
    return scale == Scale::Decibels ? -severity : severity;
}

QString OverviewMetric::numberText(double value) const
{
    if (!std::isfinite(value))
        return sqnrText(value);
    if (scale == Scale::Percent && value > 0 && value < 0.1)
        return "<0.1";
    if (scale == Scale::Logarithmic && value < 1)
        return QString::number(value, 'g', 2);
    return value < 1e5 ? QString::number(value, 'f', value < 100 || scale == Scale::Decibels ? 1 : 0)
                       : magnitudeText(value);
}

QString OverviewMetric::text(double value) const
{
    return numberText(value) + (std::isfinite(value) ? unit : "");
}

std::span<const OverviewMetric> overviewMetrics()
{
    using enum OverviewMetric::Scale;
    static constexpr std::array<OverviewMetric, 6> metrics{{
        {"SQNR", "sqnr_db",
         "The power of the weights over that of their error. 6 dB less is twice the error.", Decibels, true,
         " dB", [](const ValueStats&, const ErrorStats& errors) { return sqnrOf(errors); }},
        {"Peak/RMS", "peak_over_rms",
         "The largest magnitude over the RMS. Normal weights give about 5; outliers stretch their scales.",
         Logarithmic, false, "×",
         [](const ValueStats& values, const ErrorStats&) {
             return values.peakRatio().value_or(std::nan(""));
         }},
        {"Flushed", "flushed_percent", "The share of the weights that are not zero, and become zero.",
         Percent, true, "%",
         [](const ValueStats&, const ErrorStats& errors) {
             return 100 * static_cast<double>(errors.flushed) / static_cast<double>(errors.count);
         }},
        {"Max error", "max_abs_error", "The most that any one weight changes.", Logarithmic, true, "",
         [](const ValueStats&, const ErrorStats& errors) { return errors.maxAbsError; }},
        {"RMS error", "rms_error", "How much a weight typically changes. It grows with the weights.",
         Logarithmic, true, "",
         [](const ValueStats&, const ErrorStats& errors) { return std::sqrt(errors.mse().value_or(0)); }},
        {"Weighted error", "weighted_error",
         "The squared error, weighted by an importance file. Open one on the Plan page.", Logarithmic, true,
         "",
         [](const ValueStats&, const ErrorStats& errors) {
             return errors.weightedNoise.value_or(std::nan(""));
         },
         true},
    }};
    return metrics;
}

} // namespace quantloupe
