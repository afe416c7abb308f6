#include "core/opening/model_config.h"

#include "core/base/error.h"
#include "core/base/output.h"
#include "core/containers/diagnosis.h"
#include "core/opening/file_names.h"

#include <nlohmann/json.hpp>

namespace quantloupe {
namespace {

/// Null if the file is not there.
Config readObjectIfThere(const std::filesystem::path& wanted)
{
    const std::filesystem::path path = inAnyCase(wanted);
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

Config settingsKeptElsewhere(const Config& config, const std::filesystem::path& folder,
                             const Metadata& metadata)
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
    return withMethod(readObjectIfThere(folder / "quant_config.json"), "awq");
}

} // namespace

Config readModelConfig(const std::filesystem::path& folder, const Metadata& metadata)
{
    Config config = readObjectIfThere(folder / "config.json");
    if (config.is_null())
        config = Config::object();
    if (quantizationSettings(config).is_null()) {
        if (Config settings = settingsKeptElsewhere(config, folder, metadata); !settings.is_null())
            config["quantization_config"] = std::move(settings);
    }
    return config;
}

} // namespace quantloupe
