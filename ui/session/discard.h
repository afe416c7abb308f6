#pragma once

#include <QThreadPool>

#include <memory>
#include <optional>

namespace quantloupe {

/// Destroys an object on another thread: freeing 100,000 results would stall the window.
template <typename Object>
void discard(Object object)
{
    QThreadPool::globalInstance()->start(
        [held = std::make_shared<std::optional<Object>>(std::move(object))] { held->reset(); });
}

} // namespace quantloupe
