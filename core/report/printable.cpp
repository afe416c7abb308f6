#include "core/report/printable.h"

#include "core/base/utf8.h"

#include <algorithm>

namespace quantloupe {

std::string printableText(std::string_view text)
{
    if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
        return std::string(text);
    std::string printable;
    while (!text.empty()) {
        const Utf8Character character = firstCharacter(text);
        if (!character.isValid())
            printable += "\uFFFD";
        else if (character.isControl() && character.bytes != "\t" && character.bytes != "\n")
            printable += hexEscapes(character.bytes);
        else
            printable += character.bytes;
        text.remove_prefix(character.bytes.size());
    }
    return printable;
}

} // namespace quantloupe
