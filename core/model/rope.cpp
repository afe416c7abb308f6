#include "core/model/rope.h"

#include "core/model/model_settings.h"

#include <cmath>
#include <numbers>

namespace quantloupe {
namespace {

constexpr double fullTurn = 2 * std::numbers::pi;

/// Divides the share `stretched` of a frequency by `factor`, and leaves the rest.
float partlyStretched(float frequency, double factor, double stretched)
{
    stretched = std::clamp(stretched, 0.0, 1.0);
    return static_cast<float>((frequency / factor * stretched) + (frequency * (1 - stretched)));
}

double originalContextOf(const ModelSettings& parameters)
{
    return static_cast<double>(parameters.size("original_max_position_embeddings"));
}

double stretchOf(const ModelSettings& parameters)
{
    return parameters.number("factor",
                             parameters.number("max_position_embeddings") / originalContextOf(parameters));
}

void scaleAsLlama3(Rope& rope, const ModelSettings& parameters)
{
    const double low = parameters.number("low_freq_factor");
    const double high = parameters.number("high_freq_factor");
    for (float& frequency : rope.frequencies) {
        const double turns = originalContextOf(parameters) * frequency / fullTurn;
        frequency = partlyStretched(frequency, parameters.number("factor"), (high - turns) / (high - low));
    }
}

void scaleAsYarn(Rope& rope, const ModelSettings& parameters)
{
    const double factor = stretchOf(parameters);
    rope.stretch = factor;
    rope.shortContext = parameters.size("original_max_position_embeddings");
    const auto size = static_cast<double>(rope.size());
    // The pair of channels that turns so many times over the original context.
    const auto pairWithTurns = [&](std::string_view key, double usual) {
        const double turns = parameters.number(key, 0) > 0 ? parameters.number(key) : usual;
        return size * std::log(originalContextOf(parameters) / (turns * fullTurn)) /
               (2 * std::log(parameters.number("rope_theta")));
    };
    double first = pairWithTurns("beta_fast", 32);
    double last = pairWithTurns("beta_slow", 1);
    if (parameters.flag("truncate", true)) {
        first = std::floor(first);
        last = std::ceil(last);
    }
    first = std::max(first, 0.0);
    last = std::min(last, size - 1);
    const double span = first == last ? 0.001 : last - first;
    for (double pair = 0; float& frequency : rope.frequencies)
        frequency = partlyStretched(frequency, factor, (pair++ - first) / span);

    const double weight = parameters.number("mscale", 0);
    const double weightOfAll = parameters.number("mscale_all_dim", 0);
    const double usualGain = weight > 0 && weightOfAll > 0
                                 ? yarnGain(factor, weight) / yarnGain(factor, weightOfAll)
                                 : yarnGain(factor);
    rope.magnitude = static_cast<float>(parameters.number("attention_factor", usualGain));
}

void scaleAsLongRope(Rope& rope, const ModelSettings& parameters)
{
    const std::vector<float> plain = rope.frequencies;
    const auto dividedBy = [&](std::string_view key) {
        std::vector<float> divided = parameters.numbers(key, plain.size());
        std::ranges::transform(plain, divided, divided.begin(), std::divides());
        return divided;
    };
    rope.frequencies = dividedBy("short_factor");
    rope.longFrequencies = dividedBy("long_factor");
    rope.shortContext = parameters.size("original_max_position_embeddings");
    const double factor = std::max(stretchOf(parameters), 1.0);
    const double usualGain = std::sqrt(1 + (std::log(factor) / std::log(originalContextOf(parameters))));
    rope.magnitude = static_cast<float>(parameters.number("attention_factor", usualGain));
}

} // namespace

Rope Rope::read(const ModelSettings& parameters, std::int64_t size)
{
    constexpr std::int64_t largestSize = 1 << 16;
    if (size < 2 || size % 2 != 0 || size > largestSize)
        throw parameters.refusal("its config gives no even number of channels to rotate in each head");
    Rope rope;
    // In F32, as transformers computes them: a last bit of a frequency shows in the angles of late positions.
    rope.base = parameters.number("rope_theta");
    const auto theta = static_cast<float>(rope.base);
    for (std::int64_t channel = 0; channel < size; channel += 2)
        rope.frequencies.push_back(1 /
                                   std::pow(theta, static_cast<float>(channel) / static_cast<float>(size)));

    const std::string_view typeKey = parameters.has("rope_type") ? "rope_type" : "type";
    const Config& type = parameters[typeKey];
    if (type == "linear") {
        rope.scaling = Scaling::Linear;
        rope.stretch = parameters.number("factor");
        for (float& frequency : rope.frequencies)
            frequency /= static_cast<float>(rope.stretch);
    } else if (type == "llama3") {
        rope.scaling = Scaling::Llama3;
        scaleAsLlama3(rope, parameters);
    } else if (type == "yarn") {
        rope.scaling = Scaling::Yarn;
        scaleAsYarn(rope, parameters);
    } else if (type == "longrope") {
        rope.scaling = Scaling::LongRope;
        scaleAsLongRope(rope, parameters);
    } else if (!type.is_null() && type != "default" && type != "dynamic") {
        // "dynamic" changes nothing within max_position_embeddings, and no window is longer than that.
        throw parameters.unimplemented(typeKey);
    }
    const auto isFinite = [](float value) { return std::isfinite(value); };
    if (!std::ranges::all_of(rope.frequencies, isFinite) ||
        !std::ranges::all_of(rope.longFrequencies, isFinite) || !isFinite(rope.magnitude))
        throw parameters.refusal("its settings of the rotary embedding divide by zero");
    return rope;
}

double yarnGain(double factor, double weight)
{
    return factor <= 1 ? 1 : (0.1 * weight * std::log(factor)) + 1;
}

} // namespace quantloupe
