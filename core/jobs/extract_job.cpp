#include "core/jobs/extract_job.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "core/containers/numpy.h"
#include "core/jobs/report_files.h"
#include "core/jobs/transfer.h"
#include "core/report/number_text.h"
#include "core/scheduling/conversion.h"

namespace quantloupe {
namespace {

/// Every run of three bytes in a name, sorted. Letter case is ignored.
std::vector<std::uint32_t> trigramsOf(std::string_view name)
{
    constexpr std::size_t mostBytesCompared = 512;
    std::vector<std::uint32_t> trigrams;
    std::uint32_t recent = 0;
    for (const char letter : lowercase(name.substr(0, mostBytesCompared))) {
        recent = ((recent << 8) | static_cast<unsigned char>(letter)) & 0xffffff;
        trigrams.push_back(recent);
    }
    std::ranges::sort(trigrams);
    return trigrams;
}

/// Up to three names that hold at least half of the typed name's trigrams, the nearest first.
std::vector<std::string> namesNear(const Checkpoint& checkpoint, std::string_view typed)
{
    struct Match {
        std::size_t missing = 0;
        std::size_t extra = 0;
        std::size_t index = 0;
    };
    const std::vector<std::uint32_t> wanted = trigramsOf(typed);
    std::vector<Match> matches;
    for (std::size_t index = 0; index < checkpoint.tensors.size(); ++index) {
        const std::vector<std::uint32_t> present = trigramsOf(checkpoint.tensors[index]->info().name);
        std::vector<std::uint32_t> shared;
        std::ranges::set_intersection(wanted, present, std::back_inserter(shared));
        if (2 * shared.size() >= wanted.size())
            matches.push_back({wanted.size() - shared.size(), present.size() - shared.size(), index});
    }
    std::ranges::stable_sort(matches, {},
                             [](const Match& match) { return std::pair(match.missing, match.extra); });
    matches.resize(std::min<std::size_t>(matches.size(), 3));
    std::vector<std::string> names;
    names.reserve(matches.size());
    for (const Match& match : matches)
        names.push_back(excerpt(checkpoint.tensors[match.index]->info().name));
    return names;
}

/// The largest rectangle of up to `count` elements that follow one another from element `first` on.
Rect runOfElements(Extent matrix, std::int64_t first, std::int64_t count)
{
    const std::int64_t row = first % matrix.area() / matrix.cols;
    const std::int64_t col = first % matrix.cols;
    const std::int64_t rows = col == 0 ? std::max<std::int64_t>(count / matrix.cols, 1) : 1;
    return {first / matrix.area(), row, col, std::min(rows, matrix.rows - row),
            std::min(count, matrix.cols - col)};
}

bool isNpyOfF32(const fs::path& path)
{
    try {
        const auto file = openFile(path);
        return looksLikeNpy(file->readStart(16), file) && readNpy(file).tensors.front().dtype == DType::F32;
    } catch (const Error&) {
        return false;
    }
}

/// Version 1.0, padded so that the values start at a multiple of 64 bytes.
std::string npyHeaderOfF32(const Shape& shape)
{
    std::string sizes;
    for (const std::int64_t size : shape)
        sizes += fmt::format("{}, ", size);
    const std::string fields =
        fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}), }}", sizes);
    std::string header("\x93NUMPY\x01\x00", 8);
    constexpr std::int64_t fieldsStart = 10;
    const std::int64_t length = roundUp(fieldsStart + std::ssize(fields) + 1, 64) - fieldsStart;
    header += static_cast<char>(length & 0xff);
    header += static_cast<char>(length >> 8);
    return header + fmt::format("{:{}}\n", fields, length - 1);
}

} // namespace

const Tensor& readableTensor(const Checkpoint& checkpoint, std::string_view name)
{
    const Tensor* tensor = checkpoint.find(name);
    if (tensor == nullptr) {
        const std::vector<std::string> near = namesNear(checkpoint, name);
        throw usageError("{} has no tensor named \"{}\".{}", checkpoint.title, excerpt(name),
                         near.empty() ? "" : fmt::format(" Did you mean {}?", joined(near, " or ")));
    }
    if (!tensor->info().unreadable.empty())
        throw inputError("Cannot decode {}: {}.", name, tensor->info().unreadable);
    return *tensor;
}

void readElements(const Tensor& tensor, std::int64_t first, std::span<float> values,
                  const std::stop_token& stop)
{
    // Bounds the buffers that decoding needs beside the caller's.
    constexpr std::int64_t elementsPerRead = std::int64_t{1} << 20;
    const TensorInfo& info = tensor.info();
    if (first < 0 || first > info.elements() - std::ssize(values)) {
        throw usageError("{} has {}, so {} cannot be read from element {} on.", info.name,
                         countText(info.elements(), "element"), countText(values.size()), first);
    }
    const ReadScope scope(stop);
    DecodeContext context;
    while (!values.empty()) {
        if (stop.stop_requested())
            throw Cancelled();
        const Rect run = runOfElements(info.storedExtent(), first,
                                       std::min<std::int64_t>(std::ssize(values), elementsPerRead));
        tensor.decode(run, values.data(), context);
        first += run.area();
        values = values.subspan(run.area());
    }
}

ExtractOutcome runJob(const ExtractJob& job, const JobContext& context)
{
    const JobContext onCpu = cpuContext(context);
    if (lowercase(job.output.path.extension().string()) != ".npy")
        throw usageError("The file's name must end in .npy; \"{}\" does not.", job.output.path.string());
    std::vector<fs::path> inUse = inputPaths({job.checkpoint});
    const auto output = requireOptionalDestination(job.output, isNpyOfF32, inUse);

    const auto checkpoint = job.checkpoint.open(context.stop);
    const Tensor& tensor = readableTensor(*checkpoint, job.tensor);
    const WeightReading reading{checkpoint.get(), [&](const Tensor& other) { return &other == &tensor; }};
    const JobTransfer transfer({reading}, context);

    const std::string header = npyHeaderOfF32(tensor.info().shape);
    const std::vector<Conversion> conversions{{&tensor, DType::F32}};
    const double seconds = runStage(JobStage::Working, {}, onCpu, [&](const Execution& execution) {
        writeToDestination(*output, [&](const fs::path& staged) {
            OutputFile file(staged, job.output.path.string());
            file.write(0, header);
            Scheduler scheduler(execution, conversionCost(conversions));
            convertTensors(conversions, scheduler,
                           [&](std::size_t, std::uint64_t offset, std::span<const std::byte> bytes) {
                               file.write(header.size() + offset, bytes);
                           });
            file.finish();
        });
    });
    return {checkpoint->title, tensor.info(), header.size() + (conversionCost(conversions) * sizeof(float)),
            seconds};
}

} // namespace quantloupe
