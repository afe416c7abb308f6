#include "ui/pages/finding_card.h"

#include "core/base/text.h"
#include "core/checks/finding_text.h"
#include "core/results/finding_code.h"
#include "ui/models/findings_model.h"
#include "ui/style/theme.h"
#include "ui/style/wording.h"

#include <QGridLayout>
#include <QPushButton>

namespace quantloupe {
namespace {

constexpr std::size_t foldedNamesShown = 12;

QString foldedNamesText(const FindingGroup& group)
{
    QStringList lines;
    for (const FoldedName& name :
         std::span(group.tensors).first(std::min(foldedNamesShown, group.tensors.size())))
        lines << qt(name.text);
    if (group.tensors.size() > foldedNamesShown)
        lines << "and others";
    return lines.join('\n');
}

QLabel* selectableParagraph(const char* name, const char* look = "")
{
    QLabel* label = paragraph({}, look);
    label->setObjectName(name);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setAlignment(Qt::AlignTop);
    return label;
}

} // namespace

FindingCard::FindingCard()
    : Card(gutter + 4), m_title(selectableParagraph("findingTitle", "title")),
      m_code(selectableParagraph("findingCode", "caption")), m_message(selectableParagraph("findingMessage")),
      m_show(new QPushButton)
{
    auto* grid = new QGridLayout;
    grid->setHorizontalSpacing(gutter);
    grid->setVerticalSpacing(8);
    grid->setColumnStretch(1, 1);
    m_tensor = addField(*grid, "Tensor", "findingTensor");
    m_place = addField(*grid, "Where", "findingPlace");
    m_expected = addField(*grid, "Expected", "findingExpected");
    m_found = addField(*grid, "Found", "findingFound");
    m_remedy = addField(*grid, "Remedy", "findingRemedy");
    m_show->setObjectName("showFinding");
    m_show->setProperty("look", "primary");
    m_show->setToolTip("Open the Tensor page there (Enter)");

    auto* column = new QVBoxLayout;
    column->setSpacing(2);
    column->addWidget(m_title);
    column->addWidget(m_code);
    column->addSpacing(8);
    column->addWidget(m_message);
    column->addSpacing(8);
    column->addLayout(grid);
    column->addSpacing(gutter);
    column->addWidget(m_show, 0, Qt::AlignLeft);
    body()->addWidget(scrolling(column));
}

FindingCard::Field FindingCard::addField(QGridLayout& grid, const char* caption, const char* name)
{
    const Field field{plainLabel(caption, "muted"), selectableParagraph(name)};
    const int row = grid.rowCount();
    grid.addWidget(field.caption, row, 0, Qt::AlignTop);
    grid.addWidget(field.value, row, 1);
    return field;
}

void FindingCard::Field::setText(const QString& text) const
{
    value->setText(text);
    for (QLabel* label : {caption, value})
        label->setVisible(!text.isEmpty());
}

void FindingCard::showRow(const FindingsModel& model, const QModelIndex& row)
{
    const FindingGroup& group = model.groupAt(row);
    const bool isOfMany = !model.findingAt(row) && group.members.size() > 1;
    const std::size_t index = model.findingAt(row).value_or(group.members.front());
    const Finding& finding = model.list().findings()[index];
    const std::string_view severity = severityName(group.severity);

    m_title->setText(qt(kindOf(group.code).title));
    m_code->setText(qt(isOfMany ? countText(group.members.size(), severity) : std::string(severity)) +
                    "  ·  " + qt(spellingOf(group.code)));
    m_message->setText((isOfMany ? "The first: " : "") + qt(finding.message));
    m_tensor.caption->setText(isOfMany ? "Tensors" : "Tensor");
    m_tensor.setText(isOfMany ? foldedNamesText(group) : qt(finding.tensor.value_or("")));
    m_place.setText(isOfMany ? QString() : model.placeOf(index));
    m_expected.setText(isOfMany ? QString() : qt(finding.expected));
    m_found.setText(isOfMany ? QString() : qt(finding.found));
    m_remedy.setText(qt(kindOf(group.code).remedy));
    m_show->setText(isOfMany ? "Show the first" : "Show in the tensor");
    m_show->setVisible(model.list().tensorOf[index].has_value());
}

} // namespace quantloupe
