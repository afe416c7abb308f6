#include "ui/session/tensor_listing.h"

#include "core/analysis/analyze.h"
#include "core/model/module_names.h"
#include "ui/style/wording.h"

#include <QHash>

#include <set>

namespace quantloupe {

TensorListing::TensorListing(std::shared_ptr<const Checkpoint> listed) : checkpoint(std::move(listed))
{
    QHash<QString, int> groupOfPattern;
    std::set<Shape> shapes;
    tensors.reserve(checkpoint->tensors.size());
    for (const auto& tensor : checkpoint->tensors) {
        const TensorInfo& info = tensor->info();
        const QString name = qt(info.name);
        Entry entry{name.toCaseFolded(), info.elements(), noGroup, skipReason(info).has_value()};
        if (info.role.expert) {
            const QString pattern = qt(nameForExpert(info.name, "*"));
            entry.group = groupOfPattern.value(pattern, static_cast<int>(groups.size()));
            if (entry.group == std::ssize(groups)) {
                groupOfPattern.insert(pattern, entry.group);
                groups.push_back({pattern, static_cast<int>(tensors.size())});
            }
        }
        skippedCount += entry.skipped ? 1 : 0;
        quantizedCount += info.quantized ? 1 : 0;
        tensors.push_back(std::move(entry));
        shapes.insert(info.shape);
    }
    for (const Shape& shape : shapes) {
        if (const QString text = dimensionsText(shape); text.size() > longestShape.size())
            longestShape = text;
    }
}

} // namespace quantloupe
