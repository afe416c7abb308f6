#include "core/containers/keras.h"

#include "core/base/error.h"
#include "core/base/parse_integer.h"
#include "core/base/text.h"
#include "core/containers/hdf5_file.h"
#include "core/containers/numpy.h"
#include "core/containers/zip_archive.h"
#include "core/formats/dtype_traits.h"

namespace quantloupe {
namespace {

constexpr std::string_view kerasHdf5Member = "model.weights.h5";
constexpr std::string_view kerasNpzMember = "model.weights.npz";

/// A layer's variables by their numbers.
using KerasVariables = std::map<int, StoredTensor*>;

/// Keras 3 stores int8, int4 and ternary kernels alike, and only the model's config tells them apart.
Error quantizedByKeras(const std::string& file, const StoredTensor& sign)
{
    return inputError("{} holds layers that Keras has quantized (int8, int4 or float8), as \"{}\" shows; "
                      "quantloupe does not read those.",
                      file, excerpt(sign.name));
}

std::string_view lastPart(std::string_view path)
{
    return path.substr(path.rfind('/') + 1);
}

void markNamedKernel(StoredTensor& tensor, const std::string& file)
{
    // TensorFlow ends a variable's name with ":0".
    const std::string_view leaf = lastPart(tensor.name).substr(0, lastPart(tensor.name).find(':'));
    if (leaf == "kernel_scale" || leaf == "embeddings_scale")
        throw quantizedByKeras(file, tensor);
    tensor.inputsFirst = tensor.shape.size() >= 2 && (leaf == "kernel" || leaf.ends_with("_kernel"));
}

void refuseQuantizedLayer(const KerasVariables& variables, const std::string& file)
{
    // A float8 layer has three pairs of a scale and its history after the kernel and bias.
    const auto isScalar = [](const auto& entry) { return entry.second->shape.empty(); };
    const StoredTensor& first = *variables.begin()->second;
    if ((variables.size() == 7 || variables.size() == 8) && first.shape.size() >= 2 &&
        std::ranges::count_if(variables, isScalar) == 3)
        throw quantizedByKeras(file, first);
    for (const auto& [number, tensor] : variables) {
        const bool holdsCodes = tensor->dtype == DType::I8 || tensor->dtype == DType::U8;
        if (holdsCodes && tensor->shape.size() >= 2)
            throw quantizedByKeras(file, *tensor);
    }
}

/// `layer` is its class's name with a counter, or the name of the attribute that holds it.
void markNumberedKernels(std::string_view layer, const KerasVariables& variables)
{
    const bool hasTwoKernels = contains(layer, "cell") || contains(layer, "separable");
    for (const auto& [number, tensor] : variables) {
        // A layer named for embedding may be a projection, which a bias or a convolution's rank shows.
        const bool isTable = contains(layer, "embed") && variables.size() == 1 && tensor->shape.size() < 4;
        tensor->inputsFirst = tensor->shape.size() >= 2 && isFloat(tensor->dtype) && !isTable &&
                              (number == 0 || (number == 1 && hasTwoKernels));
    }
}

} // namespace

void markKerasKernels(std::vector<StoredTensor>& tensors, bool isLegacy, const std::string& file)
{
    std::map<std::string_view, KerasVariables> layers;
    for (StoredTensor& tensor : tensors) {
        const std::string_view path = tensor.name;
        if (path.starts_with("optimizer/") || path.starts_with("optimizer_weights/"))
            continue;
        const std::string_view leaf = lastPart(path);
        const std::size_t vars = path.rfind("/vars/");
        const std::optional<int> number = parseInteger<int>(leaf);
        if (isLegacy)
            markNamedKernel(tensor, file);
        else if (vars != path.npos && path.substr(vars + 6) == leaf && number)
            layers[path.substr(0, vars)][*number] = &tensor;
    }
    for (const auto& [path, variables] : layers) {
        refuseQuantizedLayer(variables, file);
        markNumberedKernels(lastPart(path), variables);
    }
}

bool looksLikeKeras(std::string_view start, const std::shared_ptr<const ByteSource>& file)
{
    if (!looksLikeZip(start))
        return false;
    const ZipArchive archive(file);
    return archive.contains(kerasHdf5Member) || archive.contains(kerasNpzMember);
}

ContainerContents readKeras(const std::shared_ptr<const ByteSource>& file)
{
    const ZipArchive archive(file);
    archive.requireIntactNames();
    if (archive.contains(kerasHdf5Member))
        return readHdf5(archive.open(kerasHdf5Member));
    ContainerContents contents = readNpz(archive.open(kerasNpzMember));
    markKerasKernels(contents.tensors, false, file->name());
    return contents;
}

} // namespace quantloupe
