#include "core/base/shell_word.h"
#include "core/base/text.h"
#include "core/base/utf8.h"
#include "core/report/printable.h"
#include "tests/support/suite.h"

#include <QTest>

using namespace quantloupe;

class Utf8Test : public QObject {
    Q_OBJECT

private slots:
    void readsWhatQtEncodes()
    {
        for (const char32_t code : {0x00, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0x10000, 0x10FFFF}) {
            const std::string bytes = QString::fromUcs4(&code, 1).toStdString();
            const std::string text = bytes + "x";
            QCOMPARE(firstCharacter(text).codePoint, static_cast<std::int32_t>(code));
            QVERIFY(firstCharacter(text).bytes == bytes);
        }
    }

    void takesInvalidTextByteByByte()
    {
        // A lone continuation, two overlong forms, a surrogate, a code past U+10FFFF, and two cut sequences.
        for (const char* text :
             {"\x80", "\xC0\xAF", "\xE0\x80\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82", "\xC3z"}) {
            const Utf8Character character = firstCharacter(text);
            QVERIFY(!character.isValid() && !character.isControl() && !character.isPrintable());
            QCOMPARE(character.bytes.size(), 1U);
        }
    }

    void knowsTheColumnsOfATerminal()
    {
        const std::map<std::string, int> widths{{"a", 1},      {"\u00E9", 1}, {"\u0301", 0},    {"\u093F", 1},
                                                {"\u1161", 0}, {"\u6A21", 2}, {"\U0001F600", 2}};
        for (const auto& [text, columns] : widths) {
            QVERIFY(firstCharacter(text).isPrintable());
            QCOMPARE(firstCharacter(text).columns(), columns);
        }
        for (const char* text : {"\x1B", "\x7F", "\u009B", "\u2028", "\u202C", "\u2069", "\uFFFF"})
            QVERIFY(!firstCharacter(text).isPrintable());
    }

    void cutsBetweenCharacters()
    {
        QVERIFY(startWithinBytes("a\u6A21b", 3) == "a");
        QVERIFY(startWithinBytes("a\u6A21b", 4) == "a\u6A21");
        QVERIFY(excerpt(std::string(199, 'a') + "\u6A21") == std::string(199, 'a') + "...");
    }

    void spellsOutWhatAViewerWouldObey()
    {
        QVERIFY(printableText("\u6A21\t\xFF\u009B\u202C") == "\u6A21\t\uFFFD\\xc2\\x9b\\xe2\\x80\\xac");
        QVERIFY(shellWord("\u6A21\u200B\xFF", ShellKind::Posix) == "'\u6A21'$'\\342\\200\\213\\377'");
    }
};

QUANTLOUPE_SUITE(Utf8Test)
#include "utf8_test.moc"
