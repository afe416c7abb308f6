#include "tests/support/files.h"

#include "core/formats/codec.h"

#include <nlohmann/json.hpp>

#include <fstream>
#include <random>
#include <sstream>

namespace quantloupe::test {

RawTensor floatTensor(std::string name, Shape shape, const std::vector<float>& values, DType dtype)
{
    RawTensor tensor{std::move(name), std::string(dtypeName(dtype)), std::move(shape), bytesOf(values)};
    if (dtype != DType::F32) {
        std::vector<std::uint16_t> halves(values.size());
        std::ranges::transform(values, halves.begin(), dtype == DType::BF16 ? encodeBf16 : encodeF16);
        tensor.bytes = bytesOf(halves);
    }
    return tensor;
}

std::vector<float> gaussian(std::int64_t count, unsigned seed, float deviation)
{
    std::mt19937 random(seed);
    std::normal_distribution<float> normal(0, deviation);
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return normal(random); });
    return values;
}

void writeFile(const fs::path& path, const std::string& bytes)
{
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << bytes;
}

std::string readFile(const fs::path& path)
{
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
}

bool canMakeLinks()
{
    const Scratch folder;
    std::error_code error;
    std::filesystem::create_symlink("target", folder / "link", error);
    return !error;
}

void makeLink(const fs::path& target, const fs::path& link)
{
    std::filesystem::create_symlink(target, link);
}

std::string safetensorsBytes(const std::string& header, const std::string& data)
{
    return bytesOf(std::vector<std::uint64_t>{header.size()}) + header + data;
}

std::string safetensorsBytes(const std::vector<RawTensor>& tensors)
{
    auto header = nlohmann::json::object();
    std::string data;
    for (const RawTensor& tensor : tensors) {
        header[tensor.name] = {{"dtype", tensor.dtype},
                               {"shape", tensor.shape},
                               {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
        data += tensor.bytes;
    }
    return safetensorsBytes(header.dump(), data);
}

std::map<std::string, RawTensor> readSafetensors(const fs::path& path)
{
    const std::string file = readFile(path);
    const auto length = RawTensor{.bytes = file.substr(0, 8)}.as<std::uint64_t>().at(0);
    const auto header = nlohmann::json::parse(file.substr(8, length));
    std::map<std::string, RawTensor> tensors;
    for (const auto& [name, entry] : header.items()) {
        if (name == "__metadata__")
            continue;
        const std::vector<std::size_t> span = entry.at("data_offsets");
        tensors[name] = {name, entry.at("dtype"), entry.at("shape"),
                         file.substr(8 + length + span[0], span[1] - span[0])};
    }
    return tensors;
}

fs::path fixture(const std::string& name)
{
    const fs::path root = qEnvironmentVariable("QUANTLOUPE_FIXTURES").toStdString();
    std::error_code absent;
    return fs::is_directory(root, absent) ? root / name : fs::path();
}

} // namespace quantloupe::test
