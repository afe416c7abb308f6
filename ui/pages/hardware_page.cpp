#include "ui/pages/hardware_page.h"

#include "core/base/text.h"
#include "core/compute/backends.h"
#include "core/compute/hardware.h"
#include "ui/models/wording.h"
#include "ui/style/theme.h"
#include "ui/widgets/parts.h"

#include <QBoxLayout>
#include <QGridLayout>

namespace quantloupe {
namespace {

constexpr int devicePadding = 20;

std::vector<Capability> featureRows(const QuantizationHardwareFeatures& features)
{
    return {{"INT8 SIMD", "vector arithmetic on bytes", features.supportsInt8Simd},
            {"Packed INT4", "4-bit codes unpacked in registers", features.supportsInt4Packed},
            {"VNNI", "a CPU's INT8 dot product", features.supportsVnni},
            {"DP4A", "a GPU's INT8 dot product", features.supportsDp4a},
            {"Tensor cores", "units that multiply whole matrices", features.supportsTensorCores},
            {"Mixed precision", "16-bit floats in, F32 arithmetic", features.supportsMixedPrecision}};
}

void addChecklist(QVBoxLayout& column, const QString& title, const std::vector<Capability>& capabilities)
{
    auto* grid = new QGridLayout;
    grid->setHorizontalSpacing(10);
    grid->setVerticalSpacing(6);
    grid->setColumnMinimumWidth(1, 130);
    grid->setColumnStretch(2, 1);
    int row = 0;
    for (const auto& [name, gives, present] : capabilities) {
        QLabel* mark = plainLabel(present ? "✓" : "–", present ? "yes" : "muted");
        mark->setAccessibleName(present ? "present" : "absent");
        grid->addWidget(mark, row, 0, Qt::AlignTop | Qt::AlignHCenter);
        grid->addWidget(plainLabel(qt(name), present ? "" : "muted"), row, 1, Qt::AlignTop);
        grid->addWidget(paragraph(qt(gives), "muted"), row++, 2);
    }
    column.addSpacing(gutter);
    column.addWidget(plainLabel(title, "heading"));
    column.addLayout(grid);
}

void addConclusion(QVBoxLayout& column, const QString& title, const QString& value, const QString& reason)
{
    column.addSpacing(gutter);
    column.addWidget(plainLabel(title, "heading"));
    column.addWidget(paragraph(value));
    column.addWidget(paragraph(reason, "muted"));
}

Card* createDeviceCard(const DeviceDescription& device)
{
    QStringList facts{qt(deviceText(device.device)), qt(countText(device.features.maxParallelOps, "thread"))};
    if (device.memoryBytes > 0)
        facts << qt(bytesText(device.memoryBytes));
    QStringList types;
    for (const DType type : device.efficientTypes)
        types << qt(dtypeName(type));
    QStringList ranking;
    for (const std::string& scheme : device.ranking)
        ranking << qt(scheme);

    auto* found = new QVBoxLayout;
    addChecklist(*found, "Features", featureRows(device.features));
    addChecklist(*found, "Instructions", device.capabilities);
    found->addStretch();
    auto* concluded = new QVBoxLayout;
    addConclusion(*concluded, "Efficient types", types.join(", "), "These have instructions of their own.");
    addConclusion(*concluded, "Block size", qt(countText(device.blockSize, "element")),
                  qt(device.blockSizeReason));
    addConclusion(*concluded, "Schemes, fastest first", ranking.join("  ›  "), qt(device.rankingReason));
    concluded->addStretch();
    auto* columns = new QHBoxLayout;
    columns->addLayout(found, 1);
    columns->addSpacing(2 * devicePadding);
    columns->addLayout(concluded, 1);

    auto* card = new Card(devicePadding);
    card->body()->addWidget(paragraph(qt(device.name), "title"));
    card->body()->addWidget(plainLabel(facts.join("  ·  "), "muted"));
    card->body()->addLayout(columns);
    return card;
}

} // namespace

HardwarePage::HardwarePage()
{
    setWidgetResizable(true);
    QLabel* waiting = plainLabel("Looking for devices…", "muted");
    waiting->setAlignment(Qt::AlignCenter);
    setWidget(waiting);
}

void HardwarePage::showHardware(const HardwareDescription& hardware)
{
    auto* content = new QWidget;
    auto* layout = new QVBoxLayout(content);
    layout->setContentsMargins({});
    layout->setSpacing(gutter);
    for (const DeviceDescription& device : hardware.devices)
        layout->addWidget(createDeviceCard(device));
    if (!hardware.whyNoGpu.empty()) {
        auto* card = new Card(devicePadding);
        card->body()->addWidget(plainLabel("No GPU", "title"));
        card->body()->addWidget(paragraph(qt(hardware.whyNoGpu), "muted"));
        layout->addWidget(card);
    }
    layout->addStretch();
    setWidget(content);
}

} // namespace quantloupe
