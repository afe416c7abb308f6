// worst_tensors CKPT [SCHEME...]: what each scheme would lose, and the tensor that it hurts most.

#include <quantloupe/gpu.h>
#include <quantloupe/model.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <limits>

namespace {

/// A scheme that loses nothing has no finite SQNR.
double decibels(const quantloupe::ModelAnalysis::Loss& loss)
{
    return loss.sqnrDb.value_or(std::numeric_limits<double>::infinity());
}

void printLosses(const quantloupe::ModelAnalysis& analysis)
{
    if (analysis.tensors.empty())
        return;
    std::cout << std::fixed << std::setprecision(2);
    for (std::size_t scheme = 0; scheme < analysis.totals.size(); ++scheme) {
        const auto kept = [&](const auto& tensor) { return decibels(tensor.results[scheme]); };
        const auto worst = std::ranges::min_element(analysis.tensors, {}, kept);
        std::cout << analysis.totals[scheme].scheme << ": " << decibels(analysis.totals[scheme])
                  << " dB; the worst is " << worst->name << ", at " << kept(*worst) << " dB\n";
    }
}

} // namespace

int main(int argc, char** argv)
{
    if (argc < 2) {
        std::cerr << "usage: worst_tensors CKPT [SCHEME...]\n";
        return 2;
    }
    try {
        quantloupe::gpu::addCudaDevices();
        const auto model = quantloupe::Model::open(argv[1]);
        std::cout << model.title() << " has " << model.tensors().size() << " tensors\n";

        quantloupe::AnalysisOptions options;
        options.schemes.assign(argv + 2, argv + argc);
        printLosses(model.analyze(options));
    } catch (const quantloupe::Error& error) {
        std::cerr << error.what() << '\n';
        return 3;
    }
}
