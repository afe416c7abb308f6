#include "core/containers/pytorch_tensor.h"
#include "core/layouts/layout.h"
#include "core/layouts/plain.h"

namespace quantloupe {

void assemblePytorchUnread(Assembly& assembly)
{
    for (const StoredTensor* stored : assembly.remaining()) {
        if (!isUnreadTorchTensor(*stored))
            continue;
        TensorInfo info = assembly.describe(*stored);
        info.dtype = "unknown";
        info.setEncoding({Convention::Unread});
        info.unreadable = "it is " + std::string(stored->blocks->name) + ", which is not read";
        assembly.take(*stored);
        assembly.add(std::make_shared<UnreadableTensor>(std::move(info)));
    }
}

} // namespace quantloupe
