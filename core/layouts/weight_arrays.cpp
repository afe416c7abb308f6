#include "core/layouts/weight_arrays.h"

#include "core/base/text.h"
#include "core/formats/dtype_traits.h"

#include <fmt/core.h>

#include <set>

namespace quantloupe {

WeightArrays::WeightArrays(Assembly& assembly, std::string name, std::string prefix, Encoding encoding)
    : m_assembly(assembly), m_prefix(std::move(prefix)), m_info{.name = std::move(name), .quantized = true}
{
    m_info.setEncoding(encoding);
}

void WeightArrays::take(std::initializer_list<std::string_view> arrays)
{
    m_codesName = m_prefix + std::string(*arrays.begin());
    for (const std::string_view array : arrays) {
        const StoredTensor* stored = m_assembly.find(m_prefix + std::string(array));
        if (stored == nullptr)
            continue;
        if (m_taken.empty()) {
            m_info.dtype = dtypeName(stored->dtype);
            m_info.shape = stored->shape;
        }
        m_assembly.take(*stored);
        m_taken.push_back(stored);
        m_info.storedBytes += stored->bytes();
    }
    m_assembly.classify(m_info);
}

const StoredTensor* WeightArrays::find(std::string_view array) const
{
    const auto stored = std::ranges::find(m_taken, m_prefix + std::string(array), &StoredTensor::name);
    return stored == m_taken.end() ? nullptr : *stored;
}

const StoredTensor& WeightArrays::require(std::string_view array) const
{
    const StoredTensor* stored = find(array);
    if (stored == nullptr) {
        const bool lacksCodes = m_taken.empty() || m_taken.front()->name != m_codesName;
        if (lacksCodes && !m_assembly.isLoneShard())
            throw Misfit(FindingCode::OrphanScale,
                         fmt::format("its scales are there, but {} is missing", m_codesName),
                         {m_codesName, "none"});
        throw Misfit(FindingCode::MissingScale,
                     fmt::format("{}{} is {}", m_prefix, array,
                                 m_assembly.isLoneShard() ? "not in this shard" : "missing"),
                     {m_prefix + std::string(array), "none"});
    }
    if (stored->bytes() == 0)
        throw Misfit(FindingCode::ScaleShape, fmt::format("{} is empty", stored->name),
                     {"values", shapeText(stored->shape)});
    if (stored->blocks != nullptr)
        throw Misfit(FindingCode::ScaleType,
                     fmt::format("{} is itself {}", stored->name, stored->blocks->name));
    return *stored;
}

const StoredTensor& WeightArrays::require(std::string_view array, DType dtype) const
{
    const StoredTensor& stored = require(array);
    if (stored.dtype != dtype) {
        throw Misfit(
            FindingCode::ScaleType,
            fmt::format("{} is {}, and not {}", stored.name, dtypeName(stored.dtype), dtypeName(dtype)),
            {std::string(dtypeName(dtype)), std::string(dtypeName(stored.dtype))});
    }
    return stored;
}

const StoredTensor& WeightArrays::requireFloats(std::string_view array) const
{
    const StoredTensor& stored = require(array);
    if (!isFloat(stored.dtype) || !canWiden(stored.dtype))
        throw Misfit(FindingCode::ScaleType,
                     fmt::format("{} is {}, and not a float", stored.name, dtypeName(stored.dtype)),
                     {"a float", std::string(dtypeName(stored.dtype))});
    return stored;
}

void WeightArrays::add(const std::function<Packing(TensorInfo& info)>& describe)
{
    try {
        if (const StoredTensor* twin = m_assembly.find(m_info.name)) {
            m_assembly.take(*twin);
            throw Misfit(FindingCode::OrphanScale, "it is stored both packed and as it is");
        }
        Packing packing = describe(m_info);
        m_assembly.classify(m_info);
        m_assembly.add(std::make_shared<PackedTensor>(std::move(m_info), std::move(packing)));
    } catch (const Misfit& misfit) {
        m_assembly.addUnreadable(std::move(m_info), misfit.code, misfit.what(), misfit.sides);
    }
}

std::vector<std::string> modulesWith(const Assembly& assembly, std::initializer_list<std::string_view> leaves)
{
    std::set<std::string> modules;
    for (const StoredTensor* stored : assembly.remaining()) {
        if (isAmong(leafName(stored->name), leaves))
            modules.insert(modulePrefix(stored->name));
    }
    return {modules.begin(), modules.end()};
}

void requireShape(const StoredTensor& array, const Shape& shape, std::string_view reason)
{
    if (array.shape != shape) {
        throw Misfit(FindingCode::ScaleShape,
                     fmt::format("{} is {}, but {} needs {}", array.name, shapeText(array.shape), reason,
                                 shapeText(shape)),
                     {shapeText(shape), shapeText(array.shape)});
    }
}

Extent requireMatrix(const StoredTensor& array)
{
    if (array.shape.size() != 2)
        throw Misfit(FindingCode::ScaleShape,
                     fmt::format("{} is {}, and not a matrix", array.name, shapeText(array.shape)),
                     {"a matrix", shapeText(array.shape)});
    return {array.shape[0], array.shape[1]};
}

} // namespace quantloupe
