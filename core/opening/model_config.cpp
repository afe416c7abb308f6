#include "core/opening/model_config.h"

#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "core/containers/diagnosis.h"
#include "core/opening/file_names.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Null if the file is not there.
Config readObjectIfThere(const fs::path& wanted)
{
    const fs::path path = inAnyCase(wanted);
    if (!isTaken(path))
        return nullptr;
    requireDownloadedJson(*openFile(path));
    Config object = readConfig(path);
    if (!object.is_object())
        throw inputError("{} is not a JSON object.", path.string());
    return object;
}

Config withMethod(Config settings, const char* method)
{
    if (!settings.is_object())
        return nullptr;
    settings.emplace("quant_method", method);
    return settings;
}

/// ModelOpt's own file nests its settings.
Config modelOptSettings(const Config& file)
{
    const Config& nested = configMember(file, "quantization");
    return withMethod(nested.is_object() ? nested : file, "modelopt");
}

/// Mistral's own releases have a params.json in place of a config.json. vLLM takes its settings as these.
Config mistralSettings(const Config& params)
{
    const Config& settings = quantizationSettings(params);
    const std::string format = configString(settings, "qformat_weight");
    if (format.empty())
        return declaredConvention(params) == Convention::CompressedTensors ? settings : Config();
    if (format != "fp8_e4m3")
        return {{"quant_method", "Mistral's " + format}};
    const bool isDynamic = isAmong(configString(settings, "qscheme_act"), {"NO_SCALES", "BLOCK"});
    Config fp8{{"quant_method", "fp8"}, {"activation_scheme", isDynamic ? "dynamic" : "static"}};
    if (configString(settings, "qscheme_weight") == "BLOCK") {
        fp8["weight_block_size"] = Config::array(
            {configMember(settings, "block_size_out"), configMember(settings, "block_size_in")});
    }
    return fp8;
}

/// ModelOpt may quantize part of an FP8 model again, and say so only in its own file.
void addModelOptLayers(Config& settings, const fs::path& folder)
{
    const Config modelOpt = modelOptSettings(readObjectIfThere(folder / "hf_quant_config.json"));
    for (const char* key : {"quant_algo", "quantized_layers"}) {
        if (const Config& value = configMember(modelOpt, key); !value.is_null())
            settings.emplace(key, value);
    }
}

Config settingsKeptElsewhere(const Config& config, const fs::path& folder, const Metadata& metadata)
{
    if (const Config& old = configMember(config, "compression_config"); old.is_object())
        return withMethod(old, "compressed-tensors");
    if (const auto text = metadata.find("quantization_config");
        text != metadata.end() && text->second.starts_with('{'))
        return modelOptSettings(
            parseConfig(text->second, "The quantization_config in the metadata of " + folder.string()));
    if (const Config file = readObjectIfThere(folder / "hf_quant_config.json"); !file.is_null())
        return modelOptSettings(file);
    if (Config file = readObjectIfThere(folder / "quantize_config.json"); !file.is_null())
        return withMethod(std::move(file), "gptq");
    if (Config file = readObjectIfThere(folder / "quant_config.json"); !file.is_null())
        return withMethod(std::move(file), "awq");
    return config.empty() ? mistralSettings(readParamsIfAny(folder / "params.json")) : Config();
}

} // namespace

Config readParamsIfAny(const fs::path& file)
{
    try {
        return readObjectIfThere(file);
    } catch (const TransferError&) {
        throw;
    } catch (const Error&) {
        return nullptr;
    }
}

Config readModelConfig(const fs::path& folder, const Metadata& metadata)
{
    Config config = readObjectIfThere(folder / "config.json");
    if (config.is_null())
        config = Config::object();
    if (quantizationSettings(config).is_null()) {
        if (Config settings = settingsKeptElsewhere(config, folder, metadata); !settings.is_null())
            config["quantization_config"] = std::move(settings);
    } else if (declaredConvention(config) == Convention::Fp8 &&
               configMember(config, "quantization_config").is_object()) {
        addModelOptLayers(config["quantization_config"], folder);
    }
    return config;
}

} // namespace quantloupe
