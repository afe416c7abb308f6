#include "core/engine/dequantize.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/containers/safetensors.h"
#include "core/containers/shard_index.h"
#include "core/engine/conversion.h"
#include "core/engine/model_folder.h"
#include "core/formats/dtype_traits.h"
#include "core/layouts/layout.h"

#include <nlohmann/json.hpp>

#include <cstring>

namespace quantloupe {
namespace {

struct PlainShard {
    std::vector<Conversion> conversions;
    std::vector<StoredTensor> stored; ///< Where each conversion goes.
    std::string header;
    std::uint64_t tensorBytes = 0;
};

/// A file of the output other than a shard.
struct SmallFile {
    std::string name;
    std::shared_ptr<const ByteSource> content;
};

DType outputType(const Tensor& tensor, std::optional<DType> wanted)
{
    const StoredTensor* stored = tensor.plain();
    if (stored == nullptr || tensor.info().quantized)
        return wanted.value_or(DType::BF16);
    return wanted && isFloat(stored->dtype) ? *wanted : stored->dtype;
}

/// These tools store GPT-2's Conv1D weights with outputs as rows, unlike the plain model.
bool wasTurnedRound(const TensorInfo& info, std::string_view modelType)
{
    const bool turns = info.layout == "gptq" || info.layout == "awq" || info.layout.starts_with("bnb-");
    return turns && holdsInputsFirst(modelType, info) && !info.inputsFirst;
}

std::vector<PlainShard> planShards(const Checkpoint& checkpoint, const DequantizeRequest& request)
{
    // Keeps a shard's header well under the format's limit.
    constexpr std::size_t maxShardTensors = 100'000;
    const std::string modelType = lowercase(configString(*checkpoint.config, "model_type"));
    std::vector<PlainShard> shards(1);
    for (const Tensor* tensor : request.filter.select(checkpoint)) {
        const TensorInfo& info = tensor->info();
        StoredTensor stored{info.name, outputType(*tensor, request.dtype), info.shape};
        const bool transposed = isLoadedTransposed(info) || wasTurnedRound(info, modelType);
        if (transposed)
            std::swap(stored.shape.end()[-2], stored.shape.back());
        if (!info.unreadable.empty() &&
            (tensor->plain() == nullptr || tensor->plain()->dtype != stored.dtype))
            throw inputError("Cannot dequantize {} in {}: {}.", info.name, checkpoint.title, info.unreadable);
        const PlainShard& last = shards.back();
        if (!last.stored.empty() && (last.tensorBytes + stored.bytes() > request.maxShardBytes ||
                                     last.stored.size() == maxShardTensors)) {
            shards.emplace_back();
        }
        shards.back().conversions.push_back({tensor, stored.dtype, transposed});
        shards.back().stored.push_back(stored);
        shards.back().tensorBytes += stored.bytes();
    }
    for (PlainShard& shard : shards)
        shard.header = layOutSafetensors(shard.stored, outputMetadata(checkpoint));
    return shards;
}

/// A config that still declared quantization would make loaders look for scales.
void makePlain(Config& config, std::optional<DType> dtype)
{
    for (const char* key : {"quantization_config", "compression_config", "quantization"})
        config.erase(key);
    for (const char* key : {"torch_dtype", "dtype"}) {
        if (dtype && config.contains(key))
            config[key] = dtype == DType::BF16 ? "bfloat16" : fmt::format("float{}", dtypeBits(*dtype));
    }
    for (const auto& member : config.items()) {
        if (member.key().ends_with("_config") && member.value().is_object())
            makePlain(member.value(), dtype);
    }
}

SmallFile textFile(std::string_view name, const std::string& text)
{
    const auto bytes = std::as_bytes(std::span(text));
    return {std::string(name), memorySource(std::string(name), {bytes.begin(), bytes.end()})};
}

/// The index comes last, as it is what makes a folder of shards a model.
std::vector<SmallFile> planSmallFiles(const Checkpoint& checkpoint, const DequantizeRequest& request,
                                      std::span<const PlainShard> shards)
{
    std::vector<SmallFile> files;
    for (const std::filesystem::path& name : companionFiles(checkpoint, request.output))
        files.push_back({name.string(), openFile(checkpoint.folder / name)});
    Config config = *checkpoint.config;
    makePlain(config, request.dtype);
    if (!config.empty())
        files.push_back(textFile("config.json", configText(config)));
    if (shards.size() > 1) {
        ShardIndex index;
        std::uint64_t bytes = 0;
        for (std::size_t shard = 0; shard < shards.size(); ++shard) {
            bytes += shards[shard].tensorBytes;
            for (const StoredTensor& tensor : shards[shard].stored)
                index[tensor.name] = shardFileName(shard, shards.size());
        }
        files.push_back(textFile(shardIndexFileName, shardIndexText(index, bytes)));
    }
    return files;
}

std::uint64_t countF16Infinities(std::span<const std::byte> bytes)
{
    std::uint64_t count = 0;
    for (std::size_t at = 0; at < bytes.size(); at += 2) {
        std::uint16_t code = 0;
        std::memcpy(&code, &bytes[at], sizeof code);
        count += (code & 0x7FFFU) == 0x7C00U ? 1 : 0;
    }
    return count;
}

void writeShard(const PlainShard& shard, OutputFile file, Scheduler& scheduler,
                std::vector<Finding>& findings)
{
    std::vector<std::atomic<std::uint64_t>> infinities(shard.conversions.size());
    file.write(0, shard.header);
    convertTensors(shard.conversions, scheduler,
                   [&](std::size_t index, std::uint64_t offset, std::span<const std::byte> bytes) {
                       const auto& [tensor, dtype, transposed] = shard.conversions[index];
                       if (dtype == DType::F16 && tensor->info().dtype != dtypeName(dtype))
                           infinities[index] += countF16Infinities(bytes);
                       file.write(shard.stored[index].offset + offset, bytes);
                   });
    file.finish();
    for (std::size_t index = 0; index < infinities.size(); ++index) {
        const std::string& name = shard.stored[index].name;
        if (infinities[index] > 0) {
            findings.push_back(
                {"f16-overflow", Severity::Warning, name,
                 fmt::format("{} has {} in F16, which ends at 65504; BF16 has the range of F32.", name,
                             countText(infinities[index], "infinite value"))});
        }
    }
}

DequantizeResult describeOutput(std::span<const PlainShard> shards, std::span<const SmallFile> smallFiles)
{
    DequantizeResult result;
    for (const PlainShard& shard : shards) {
        result.files.push_back(
            {shardFileName(result.files.size(), shards.size()), shard.header.size() + shard.tensorBytes});
        result.tensors += shard.conversions.size();
        result.dequantized += std::ranges::count_if(shard.conversions, [](const Conversion& conversion) {
            return conversion.tensor->info().quantized;
        });
    }
    for (const SmallFile& file : smallFiles)
        result.files.push_back({file.name, file.content->size()});
    for (const WrittenFile& file : result.files)
        result.bytes += file.bytes;
    return result;
}

} // namespace

DequantizeResult dequantize(const Checkpoint& checkpoint, const DequantizeRequest& request,
                            const Execution& execution)
{
    if (request.dtype && !isComputeType(*request.dtype))
        throw usageError("Cannot dequantize to {}; give bf16, f16 or f32.", dtypeName(*request.dtype));
    const std::vector<PlainShard> shards = planShards(checkpoint, request);
    const auto stale = claimOutputFolder(checkpoint, request.output, request.force);
    const std::vector<SmallFile> smallFiles = planSmallFiles(checkpoint, request, shards);

    DequantizeResult result = describeOutput(shards, smallFiles);
    result.findings = request.filter.select(checkpoint.findings);
    for (const Finding& finding : result.findings) {
        if (finding.severity == Severity::Error)
            throw inputError("Cannot dequantize {}: {}", checkpoint.title, finding.message);
    }
    if (std::optional<Finding> note = noteFoldersLeftOut(checkpoint, request.output))
        result.findings.push_back(std::move(*note));
    result.freeBytes = freeBytesAt(request.output);
    if (result.bytes > result.freeBytes) {
        const std::string shortage =
            fmt::format("{} needs {}, and only {} is free there.", request.output.string(),
                        bytesText(result.bytes), bytesText(result.freeBytes));
        if (!request.dryRun)
            throw outputError("{}", shortage);
        result.findings.push_back({"no-space", Severity::Warning, std::nullopt, shortage});
    }
    if (request.dryRun)
        return result;

    std::uint64_t cost = 0;
    for (const PlainShard& shard : shards)
        cost += conversionCost(shard.conversions);
    Scheduler scheduler(execution, cost);
    StagedFolder folder(request.output);
    for (std::size_t index = 0; index < shards.size(); ++index)
        writeShard(shards[index], folder.create(result.files[index].name), scheduler, result.findings);
    for (const SmallFile& small : smallFiles) {
        OutputFile file = folder.create(small.name);
        copyInto(file, *small.content);
        file.finish();
    }
    scheduler.throwIfStopped();
    folder.commit(stale);
    return result;
}

} // namespace quantloupe
