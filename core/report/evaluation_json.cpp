#include "core/report/evaluation_json.h"

#include "core/report/json_stream.h"
#include "core/results/evaluation_verdict.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

template <typename Item>
Json jsonArrayOf(const std::vector<Item>& items, Json (*toJson)(const Item&))
{
    Json array = Json::array();
    for (const Item& item : items)
        array.push_back(toJson(item));
    return array;
}

Json divergenceJson(const Divergence& kl)
{
    return {{"mean", kl.mean},
            {"standard_error", kl.standardError},
            {"median", kl.median},
            {"p99", kl.p99},
            {"max", kl.max}};
}

Json layerErrorJson(const LayerError& layer)
{
    return {
        {"layer", layer.layer}, {"relative_error", layer.relativeError}, {"token_error", layer.tokenError}};
}

Json hurtTokenJson(const HurtToken& token)
{
    return {{"window", token.window},
            {"position", token.position},
            {"kl", token.kl},
            {"context", token.context},
            {"original_choice", token.originalChoice},
            {"candidate_choice", token.candidateChoice}};
}

Json staticClippingJson(const StaticClipping& clipping)
{
    return {{"tensor", clipping.tensor},
            {"limit", clipping.limit},
            {"largest", clipping.largest},
            {"clipped_share", clipping.clippedShare}};
}

Json outlierChannelJson(const OutlierChannel& outlier)
{
    return {{"channel", outlier.channel}, {"largest", outlier.largest}};
}

Json activationRangeJson(const ActivationRange& range)
{
    return {{"tensor", range.tensor},
            {"layer", range.layer ? Json(*range.layer) : Json()},
            {"largest", range.largest},
            {"rms", range.rms},
            {"usual_channel", range.usualChannel},
            {"outliers", jsonArrayOf(range.outliers, outlierChannelJson)},
            {"static_clipped_tokens", range.staticClippedTokens}};
}

Json candidateJson(const RankedCandidate& ranked)
{
    const CandidateResult& candidate = *ranked.candidate;
    return {{"name", candidate.name},
            {"kind", candidateKindName(candidate.kind)},
            {"bytes", candidate.bytes},
            {"bits_per_weight", candidate.bitsPerWeight},
            {"activations", candidate.activations},
            {"kv_cache", candidate.kvCache},
            {"kl", candidate.kl ? divergenceJson(*candidate.kl) : Json()},
            {"top1_agreement", candidate.kl ? Json(candidate.top1Agreement) : Json()},
            {"perplexity", candidate.kl ? Json(candidate.perplexity) : Json()},
            {"tied_with", candidate.tiedWith},
            {"beaten_by", ranked.beatenBy != nullptr ? Json(ranked.beatenBy->name) : Json()},
            {"layers", jsonArrayOf(candidate.layers, layerErrorJson)},
            {"hurt_tokens", jsonArrayOf(candidate.hurtTokens, hurtTokenJson)},
            {"static_clipping", jsonArrayOf(candidate.clippings, staticClippingJson)}};
}

} // namespace

void addEvaluationMembers(JsonStream& json, const Evaluation& evaluation)
{
    json.member("checkpoint", evaluation.checkpoint);
    json.member("backend", evaluation.backend);
    json.member("text", evaluation.text);
    json.member("tokens", evaluation.tokens());
    json.member("windows", evaluation.windows);
    json.member("context", evaluation.context);
    json.member("reference", {{"bytes", evaluation.referenceBytes},
                              {"bits_per_weight", evaluation.referenceBitsPerWeight},
                              {"perplexity", evaluation.referencePerplexity}});
    json.rows("verdict", evaluationVerdict(evaluation),
              [](const std::string& sentence) { return Json(sentence); });
    std::vector<RankedCandidate> asGiven = rankCandidates(evaluation);
    std::ranges::sort(asGiven, {}, &RankedCandidate::candidate);
    json.rows("results", asGiven, candidateJson);
    json.rows("activation_ranges", evaluation.activations, activationRangeJson);
    json.findings(evaluation.findings);
}

void writeEvaluationJson(const Evaluation& evaluation, const TextSink& sink)
{
    JsonStream json(sink, evaluationSchema);
    addEvaluationMembers(json, evaluation);
    json.finish();
}

} // namespace quantloupe
