// logits_driver CKPT IDS.npy OUT: writes the logits of every token to OUT, as rows of F32.

#include "core/base/output.h"
#include "core/compute/backends.h"
#include "core/inference/head.h"
#include "core/inference/layers.h"

#include <fmt/core.h>

using namespace quantloupe;
using namespace quantloupe::inference;

int main(int argc, char** argv)
try {
    if (argc != 4)
        return 2;
    const auto checkpoint = Checkpoint::open(argv[1]);
    const ModelWeights weights = ModelWeights::bind(*checkpoint);
    const TokenWindows windows =
        makeTokenWindows(*checkpoint, {.tokenIds = argv[2]}, TextUse::Evaluation,
                         {weights.vocabulary(), weights.architecture.longestContext});

    Workspace workspace({.backend = openBackend({.device = "cpu"})}, 0);
    const RunnableModel model{&weights};
    const Workspace::Buffer state = embed(workspace, model, windows);
    for (std::int64_t layer = 0; layer < std::ssize(weights.layers); ++layer)
        advanceState(workspace, model, layer, state.view, windows.context);
    Run run(workspace, model, {.context = windows.context});
    const Workspace::Buffer logits = Head(run, {workspace, state.view}).slice(0, weights.vocabulary()).logits;
    writeWholeFile(argv[3], {reinterpret_cast<const char*>(logits.view.data),
                             logits.view.rows * logits.view.cols * sizeof(float)});
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}
