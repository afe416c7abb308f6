#include "ui/style/theme.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QIcon>
#include <QLabel>
#include <QPainter>

namespace quantloupe {

Theme lightTheme()
{
    return {.dark = false,
            .window = 0xF3F4F7,
            .surface = 0xFFFFFF,
            .border = 0xDDE0E7,
            .text = 0x1B2030,
            .muted = 0x636B7E,
            .accent = 0x3659D9,
            .selection = 0xE4EAFD,
            .good = 0x14805A,
            .warning = 0xB45F06,
            .danger = 0xC62843,
            .schemes = {0x3672E0, 0x0E9F7A, 0xE07B12, 0xA24BCF, 0xD6406A, 0x1596B8, 0x84901A, 0x7A6A5C}};
}

namespace {

Theme darkTheme()
{
    return {.dark = true,
            .window = 0x12151C,
            .surface = 0x1A1E28,
            .border = 0x2C3240,
            .text = 0xE5E8F0,
            .muted = 0x949CB0,
            .accent = 0x7C9CFF,
            .selection = 0x273252,
            .good = 0x4CCB98,
            .warning = 0xF2AE4C,
            .danger = 0xFF7388,
            .schemes = {0x6C9EFF, 0x3DD0A4, 0xF7A541, 0xC88BF0, 0xFF7A9E, 0x53C8E8, 0xC2CE50, 0xBBA998}};
}

Theme& activeTheme()
{
    static Theme active = lightTheme();
    return active;
}

QPalette paletteOf(const Theme& colours)
{
    QPalette palette(colours.surface, colours.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText,
                            QPalette::HighlightedText, QPalette::ToolTipText}) {
        palette.setColor(role, colours.text);
        palette.setColor(QPalette::Disabled, role, colours.muted);
    }
    palette.setColor(QPalette::Base, colours.surface);
    palette.setColor(QPalette::Highlight, colours.selection);
    palette.setColor(QPalette::PlaceholderText, colours.muted);
    return palette;
}

QString styleSheetOf(const Theme& colours)
{
    QFile file(":/style.qss");
    QString sheet = file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
    const std::initializer_list<std::pair<const char*, QColor>> names{
        {"@window", colours.window},       {"@surface", colours.surface}, {"@border", colours.border},
        {"@text", colours.text},           {"@muted", colours.muted},     {"@accent", colours.accent},
        {"@selection", colours.selection}, {"@good", colours.good},       {"@warning", colours.warning},
        {"@danger", colours.danger}};
    for (const auto& [name, colour] : names)
        sheet.replace(name, colour.name());
    return sheet;
}

} // namespace

QColor Theme::plannedScheme(std::optional<std::size_t> index) const
{
    if (!index)
        return muted;
    const float share = static_cast<float>(std::min<std::size_t>(*index, 100)) / 100;
    const float hue = (275 - (260 * share)) / 360;
    return dark ? QColor::fromHsvF(hue, 0.55F, 0.95F).toRgb() : QColor::fromHsvF(hue, 0.8F, 0.7F).toRgb();
}

const Theme& theme()
{
    return activeTheme();
}

void applyTheme(bool dark)
{
    activeTheme() = dark ? darkTheme() : lightTheme();
    const bool isFirst = qApp->styleSheet().isEmpty();
    if (isFirst) {
        QApplication::setStyle("Fusion");
        QApplication::setWindowIcon(QIcon(":/icons/quantloupe.svg"));
    }
    QApplication::setPalette(paletteOf(theme()));
    qApp->setStyleSheet(styleSheetOf(theme()));
    // After the first style sheet, which brings back the desktop's own fonts for menus and lists.
    if (isFirst) {
        QFont font = QFontDatabase::hasFamily("Inter") ? QFont("Inter") : QApplication::font();
        font.setPixelSize(13);
        // Shaping would take a third of the time of a repaint. Qt still shapes the scripts that need it.
        font.setStyleStrategy(QFont::PreferNoShaping);
        QApplication::setFont(font);
    }
}

QStringList themeNames()
{
    return {"auto", "light", "dark"};
}

void applyThemeNamed(const QString& name)
{
    // Asked once, before a theme replaces the desktop's palette.
    static const bool desktopIsDark = QApplication::palette().window().color().lightnessF() < 0.5F;
    qApp->setProperty("themeName", name);
    applyTheme(name == "auto" ? desktopIsDark : name == "dark");
}

QString themeName()
{
    return qApp->property("themeName").toString();
}

QColor withAlpha(QColor colour, float alpha)
{
    colour.setAlphaF(alpha);
    return colour;
}

QIcon colourDot(const QColor& colour)
{
    QPixmap dot(40, 40);
    dot.fill(Qt::transparent);
    QPainter painter(&dot);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(colour);
    painter.drawEllipse(dot.rect().adjusted(2, 2, -2, -2));
    return dot;
}

QLabel* plainLabel(const QString& text, const char* look)
{
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    label->setProperty("look", look);
    return label;
}

} // namespace quantloupe
