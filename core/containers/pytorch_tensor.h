#pragma once

#include "core/containers/pickle.h"
#include "core/containers/stored_tensor.h"

#include <bit>
#include <functional>

namespace quantloupe {

/// What a persistent id says of a storage, which is the data that tensors are views of.
struct TorchStorage {
    std::string_view key;
    std::string_view dtype; ///< "float32"
    std::int64_t elementBytes = 1;
    std::int64_t elements = 0;
    /// Files from before PyTorch 0.4 may refer to the part of a storage from this element on.
    std::int64_t viewStart = 0;

    std::uint64_t bytes() const { return elements * elementBytes; }
};

/// Nothing if the id is not that of a storage. Throws Error if it is an impossible one.
std::optional<TorchStorage> parseTorchStorage(const Pickle& pickle, Pickle::Value id, const ByteSource& file);

/// A pickle that torch.save wrote, and where its storages are.
struct TorchPickle {
    std::shared_ptr<const ByteSource> file;
    const Pickle& pickle;
    std::function<std::shared_ptr<const ByteSource>(std::string_view key)> storage;
    std::endian order = std::endian::little;
};

bool isTorchTensor(const Pickle& pickle, Pickle::Value value);
/// A kind of tensor that is not read, such as a sparse one, has no bytes, and `blocks` that name the kind.
StoredTensor rebuildTorchTensor(const TorchPickle& saved, Pickle::Value value, std::string name);
bool isUnreadTorchTensor(const StoredTensor& tensor);

} // namespace quantloupe
