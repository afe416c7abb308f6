#include "ui/pages/start_page.h"

#include "core/base/text.h"
#include "ui/models/wording.h"
#include "ui/style/theme.h"
#include "ui/widgets/parts.h"

#include <QAction>
#include <QBoxLayout>
#include <QListWidget>
#include <QPushButton>

namespace quantloupe {

StartPage::StartPage(const QList<QAction*>& ways)
    : m_cacheHeading(plainLabel("In your Hugging Face cache", "caption")), m_cache(new QListWidget)
{
    auto* buttons = new QHBoxLayout;
    buttons->setSpacing(8);
    for (QAction* way : ways) {
        auto* button = new QPushButton(way->iconText());
        button->setObjectName(way->objectName());
        button->setProperty("look", way == ways.front() ? "primary" : "");
        connect(button, &QPushButton::clicked, way, &QAction::trigger);
        buttons->addWidget(button);
    }
    buttons->addStretch();

    m_cache->setAccessibleName(m_cacheHeading->text());
    m_cache->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    const auto choose = [this](const QListWidgetItem* item) {
        emit modelChosen(item->data(Qt::UserRole).toString());
    };
    connect(m_cache, &QListWidget::itemClicked, this, choose);
    connect(m_cache, &QListWidget::itemActivated, this, choose);

    auto* card = new Card(36);
    card->setFixedWidth(580);
    card->body()->setSpacing(gutter);
    card->body()->addWidget(plainLabel("See what quantization loses", "display"));
    card->body()->addWidget(
        plainLabel("Open a checkpoint, or drop its file or folder on this window.", "muted"));
    card->body()->addSpacing(4);
    card->body()->addLayout(buttons);
    card->body()->addSpacing(4);
    card->body()->addWidget(m_cacheHeading);
    card->body()->addWidget(m_cache);
    (new QVBoxLayout(this))->addWidget(card, 0, Qt::AlignCenter);
    showCachedModels({});
}

void StartPage::showCachedModels(const std::vector<CachedModel>& models)
{
    constexpr int mostRows = 6;
    m_cache->clear();
    for (const CachedModel& model : models) {
        auto* item = new QListWidgetItem(qt(model.name) + "  ·  " + qt(bytesText(model.bytes)), m_cache);
        item->setData(Qt::UserRole, qt(model.name));
    }
    m_cacheHeading->setVisible(!models.empty());
    m_cache->setVisible(!models.empty());
    m_cache->setFixedHeight((std::min(m_cache->count(), mostRows) * m_cache->sizeHintForRow(0)) + 2);
}

} // namespace quantloupe
