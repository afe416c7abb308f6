#include "core/compare/line_up.h"

#include "core/model/gguf_names.h"
#include "core/model/tensor_key.h"

namespace quantloupe {
namespace {

/// Far above any model's experts or heads; a header alone must not cost unbounded memory.
constexpr std::int64_t mostMatricesToCut = 1 << 14;

std::int64_t rowsOfRuns(std::span<const RowRun> runs)
{
    std::int64_t rows = 0;
    for (const RowRun& run : runs)
        rows += run.count;
    return rows;
}

/// In the order that transformers has them.
std::vector<RowRun> rowsInOrder(const MatrixStack& stack, std::int64_t permutedHeads)
{
    std::vector<RowRun> runs;
    const std::int64_t rows = stack.extent().rows;
    if (permutedHeads > 0 && permutedHeads <= mostMatricesToCut && stack.count == 1 &&
        rows % (2 * permutedHeads) == 0) {
        const std::int64_t head = rows / permutedHeads;
        for (std::int64_t top = 0; top < rows; top += head)
            runs.insert(runs.end(), {{0, top, head / 2, 2}, {0, top + 1, head / 2, 2}});
        return runs;
    }
    for (std::int64_t matrix = 0; matrix < stack.count; ++matrix)
        runs.push_back({matrix, 0, rows});
    return runs;
}

/// Both lists have as many rows.
void addCopies(ViewPlan& plan, std::size_t source, std::vector<RowRun> from, std::vector<RowRun> to)
{
    const auto take = [](auto& run, std::int64_t count) {
        const RowRun taken{run->matrix, run->first, count, run->step};
        run->first += count * run->step;
        run->count -= count;
        if (run->count == 0)
            ++run;
        return taken;
    };
    for (auto in = from.begin(), out = to.begin(); in != from.end() && out != to.end();) {
        const std::int64_t count = std::min(in->count, out->count);
        plan.copies.push_back({source, take(in, count), take(out, count)});
    }
}

std::shared_ptr<const Tensor> firstRows(const Candidate& candidate, std::int64_t rows)
{
    TensorInfo info = candidate.info();
    if (info.shape[0] == rows)
        return candidate.tensor;
    info.shape[0] = rows;
    return makeView(
        info,
        {MatrixStack::of(info), {{candidate.tensor, candidate.stack}}, {{0, {0, 0, rows}, {0, 0, rows}}}});
}

bool isInRotaryOrder(const Candidate& candidate)
{
    return candidate.permutedHeads > 0 || isBornInGgufOrder(candidate.info().name);
}

bool isSameStack(const MatrixStack& left, const MatrixStack& right)
{
    return left.count == right.count && left.extent() == right.extent();
}

/// The rows of each member within one matrix; none if the sizes are unknown or do not add up.
std::vector<std::vector<RowRun>> memberRows(const Candidate& fused, std::span<const std::string> keys,
                                            const PairingSide& opposite)
{
    const std::int64_t rows = fused.stack.extent().rows;
    if (fused.role.projection == Projection::GateUp) {
        if (rows % 2 != 0)
            return {};
        const std::int64_t step = fused.isInterleaved ? 2 : 1;
        return {{{0, 0, rows / 2, step}}, {{0, fused.isInterleaved ? 1 : rows / 2, rows / 2, step}}};
    }
    // The members follow each other within each head, if they are stored by head.
    std::vector<MatrixStack> members;
    std::int64_t headRows = 0;
    for (const std::string& key : keys) {
        const Candidate* member = opposite.find(key);
        if (member == nullptr || member->info().elements() == 0)
            return {};
        headRows += members.emplace_back(member->stack).extent().rows;
    }
    const std::int64_t heads = members.front().count;
    if (heads > mostMatricesToCut || heads * headRows != rows)
        return {};
    std::vector<std::vector<RowRun>> runs(members.size());
    for (std::int64_t top = 0; top < rows;) {
        for (std::size_t member = 0; member < members.size(); ++member)
            top += runs[member].emplace_back(RowRun{0, top, members[member].extent().rows}).count;
    }
    return runs;
}

std::vector<LayerPiece> fusedPieces(Candidate& candidate, const PairingSide& opposite)
{
    const std::vector<std::string> keys = keysOfFusedMembers(candidate.key);
    if (keys.empty())
        return {};
    std::vector<LayerPiece> pieces;
    for (std::vector<RowRun>& rows : memberRows(candidate, keys, opposite))
        pieces.push_back({keys[pieces.size()], &candidate, std::move(rows)});
    return pieces;
}

} // namespace

TensorPair lineUp(const Candidate& original, const Candidate& other, bool trimsVocabulary)
{
    const TensorInfo& ours = original.info();
    const TensorInfo& theirs = other.info();
    TensorPair pair{original.tensor, other.tensor, {theirs.name}};
    if (ours.elements() == 0 || original.stack.count > mostMatricesToCut)
        return pair;
    if (trimsVocabulary) {
        const std::int64_t rows = std::min(ours.shape[0], theirs.shape[0]);
        return {firstRows(original, rows), firstRows(other, rows), {theirs.name}};
    }

    if (original.isGainInMlx != other.isGainInMlx && original.offset != other.offset &&
        ours.shape == theirs.shape) {
        // MLX rounds 1 + w to 16 bits, so the gains are compared. Taking 1 away would magnify that rounding.
        const Candidate& plain = original.isGainInMlx ? other : original;
        ViewPlan gains{plain.stack, {{plain.tensor, plain.stack}}, {}, 1};
        addCopies(gains, 0, rowsInOrder(plain.stack, 0), rowsInOrder(plain.stack, 0));
        (original.isGainInMlx ? pair.other : pair.original) = makeView(plain.info(), std::move(gains));
        return pair;
    }

    // Under one name, both are as the converter left them.
    const bool isConverted = ours.name != theirs.name;
    const bool permutes = isConverted && (original.permutedHeads > 0 || other.permutedHeads > 0) &&
                          isInRotaryOrder(original) != isInRotaryOrder(other);
    const float offset = isConverted ? original.offset - other.offset : 0;
    const bool turns =
        original.stack.isTurned != other.stack.isTurned &&
        (ours.shape != theirs.shape || (original.isOrientationKnown && other.isOrientationKnown));
    ViewPlan plan{original.stack, {{other.tensor, other.stack}}, {}, offset};
    if ((permutes || turns || offset != 0 || original.stack.isFolded != other.stack.isFolded) &&
        isSameStack(original.stack, other.stack)) {
        addCopies(plan, 0, rowsInOrder(other.stack, permutes ? other.permutedHeads : 0),
                  rowsInOrder(original.stack, permutes ? original.permutedHeads : 0));
    } else if ((ours.shape != theirs.shape || ours.inputsFirst != theirs.inputsFirst) &&
               haveSameMatrices(ours, theirs)) {
        // Only the labels differ.
        plan.stack = plan.sources.front().stack = MatrixStack::of(ours);
        addCopies(plan, 0, rowsInOrder(plan.stack, 0), rowsInOrder(plan.stack, 0));
    } else {
        return pair;
    }
    pair.other = makeView(ours, std::move(plan));
    return pair;
}

std::vector<LayerPiece> layerPieces(Candidate& candidate, const PairingSide& opposite)
{
    const MatrixStack& stack = candidate.stack;
    if (candidate.info().elements() == 0 || stack.count > mostMatricesToCut)
        return {};
    const bool isExperts =
        keyOfExpert(candidate.key, 0) &&
        candidate.info().shape.size() == (candidate.role.kind == TensorKind::Bias ? 2U : 3U);

    std::vector<LayerPiece> pieces =
        isExperts || stack.count == 1 ? fusedPieces(candidate, opposite) : std::vector<LayerPiece>();
    if (pieces.empty()) {
        pieces.push_back({candidate.key, &candidate,
                          isExperts ? std::vector{RowRun{0, 0, stack.extent().rows}}
                                    : rowsInOrder(stack, candidate.permutedHeads)});
    }
    if (!isExperts)
        return pieces;

    std::vector<LayerPiece> ofExperts;
    for (std::int64_t expert = 0; expert < stack.count; ++expert) {
        for (LayerPiece piece : pieces) {
            piece.key = *keyOfExpert(piece.key, expert);
            for (RowRun& run : piece.rows)
                run.matrix = expert;
            ofExperts.push_back(std::move(piece));
        }
    }
    return ofExperts;
}

std::optional<TensorPair> lineUpPieces(std::span<const LayerPiece> wanted,
                                       std::span<const LayerPiece* const> found)
{
    const Candidate& original = *wanted.front().owner;
    TensorPair pair{original.tensor};
    ViewPlan plan{original.stack};
    std::unordered_map<const Candidate*, std::size_t> sources;
    for (std::size_t index = 0; index < wanted.size(); ++index) {
        const Candidate& owner = *found[index]->owner;
        if (rowsOfRuns(found[index]->rows) != rowsOfRuns(wanted[index].rows) ||
            owner.stack.extent().cols != original.stack.extent().cols)
            return std::nullopt;
        const auto [source, isNew] = sources.try_emplace(&owner, sources.size());
        if (isNew) {
            plan.sources.push_back({owner.tensor, owner.stack});
            pair.otherNames.push_back(owner.info().name);
        }
        addCopies(plan, source->second, found[index]->rows, wanted[index].rows);
    }
    pair.other = makeView(original.info(), std::move(plan));
    return pair;
}

} // namespace quantloupe
