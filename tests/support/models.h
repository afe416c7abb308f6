#pragma once

#include "core/opening/checkpoint.h"
#include "tests/support/files.h"

namespace quantloupe::test {

/// `settings` is the config's `quantization_config`, as JSON. Where it is empty, there is no config.
inline std::shared_ptr<const Checkpoint> openQuantized(const std::vector<RawTensor>& arrays,
                                                       const std::string& settings = "null")
{
    const Scratch folder;
    if (!settings.empty())
        writeFile(folder / "config.json", R"({"quantization_config": )" + settings + "}");
    writeFile(folder / "model.safetensors", safetensorsBytes(arrays));
    return Checkpoint::open(folder.path());
}

} // namespace quantloupe::test
