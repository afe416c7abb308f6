#include "core/tokens/token_windows.h"

#include "core/base/error.h"
#include "core/base/file_tree.h"
#include "core/base/text.h"
#include "core/tokens/built_in_text.h"
#include "core/tokens/token_files.h"

namespace quantloupe {
namespace {

constexpr std::int64_t usualContext = 512;
/// The context shrinks by itself to fit a short text, but not below this.
constexpr std::int64_t shortestFittedContext = 32;

using TokenizedTexts = std::vector<std::vector<TokenId>>;

void requireSoundTextOptions(const TextOptions& options, TokenLimits limits)
{
    if (!options.tokenIds.empty() && (!options.texts.empty() || options.tokens || options.context))
        throw usageError(
            "--token-ids gives the windows as they are, so it takes no --text, --tokens or --context.");
    if (options.tokens && *options.tokens < 1)
        throw usageError("--tokens must be at least 1.");
    if (options.context && *options.context < 2)
        throw usageError("--context must be at least 2.");
    if (options.context && limits.context > 0 && *options.context > limits.context) {
        throw usageError("--context is {}, but the model reads at most {}.", countText(*options.context),
                         countText(limits.context, "token"));
    }
}

std::shared_ptr<const Tokenizer> tokenizerIfItOpens(const Checkpoint& checkpoint)
{
    try {
        return Tokenizer::open(checkpoint);
    } catch (const TransferError&) {
        throw;
    } catch (const Error&) {
        return nullptr; // With ids given, it would only spell the tokens in reports.
    }
}

std::string nameOfTexts(const TextOptions& options)
{
    std::string names;
    for (const fs::path& path : options.texts)
        names += (names.empty() ? "" : ", ") + path.filename().string();
    return options.texts.empty() ? "the built-in text" : names;
}

TokenizedTexts tokenizeTexts(const Tokenizer& tokenizer, const TextOptions& options, TextUse use)
{
    if (options.texts.empty())
        return {tokenizer.encode(builtInText(use))};
    TokenizedTexts texts;
    for (const std::string& text : readTextFiles(options.texts))
        texts.push_back(tokenizer.encode(text));
    return texts;
}

/// The length of a window, which at least one of the texts fills.
std::int64_t chooseContext(const TextOptions& options, TokenLimits limits, const TokenizedTexts& texts,
                           std::int64_t bosCount)
{
    std::int64_t longest = 0;
    for (const std::vector<TokenId>& ids : texts)
        longest = std::max<std::int64_t>(longest, std::ssize(ids));
    std::int64_t context = limits.context > 0 ? std::min(usualContext, limits.context) : usualContext;
    if (options.tokens && *options.tokens >= shortestFittedContext)
        context = std::min(context, *options.tokens);
    if (longest >= shortestFittedContext)
        context = std::min(context, longest + bosCount);
    context = options.context.value_or(context);
    if (context < 2)
        throw inputError("The model reads only one token at a time, and measuring it takes two.");
    if (longest + bosCount >= context)
        return context;

    const std::string subject = options.texts.empty() ? "The built-in text"
                                : texts.size() > 1    ? "The longest of " + nameOfTexts(options)
                                                      : nameOfTexts(options);
    const std::int64_t needed =
        options.context ? context - bosCount : std::min(context - bosCount, shortestFittedContext);
    const std::string otherWay =
        longest + bosCount < 2 ? "" : fmt::format(", or --context {}", longest + bosCount);
    throw inputError("{} has {}, and a window needs {}. Give a longer --text{}.", subject,
                     countText(longest, "token"), countText(needed), otherWay);
}

/// Takes `wanted` whole windows evenly from all over the texts, or as many as there are.
void takeWindows(const TokenizedTexts& texts, std::int64_t wanted, TokenWindows& windows)
{
    const std::optional<TokenId> bos = windows.tokenizer->addedBos();
    const std::int64_t step = windows.context - (bos ? 1 : 0);
    std::vector<std::span<const TokenId>> pieces;
    for (const std::vector<TokenId>& ids : texts) {
        for (std::int64_t at = 0; at + step <= std::ssize(ids); at += step)
            pieces.push_back(std::span(ids).subspan(at, step));
    }
    windows.count = std::min<std::int64_t>(wanted, std::ssize(pieces));
    for (std::int64_t index = 0; index < windows.count; ++index) {
        if (bos)
            windows.ids.push_back(*bos);
        std::ranges::copy(pieces[index * std::ssize(pieces) / windows.count],
                          std::back_inserter(windows.ids));
    }
}

} // namespace

std::vector<fs::path> TextOptions::paths() const
{
    std::vector<fs::path> files = texts;
    if (!tokenIds.empty())
        files.push_back(tokenIds);
    return files;
}

TokenWindows makeTokenWindows(const Checkpoint& checkpoint, const TextOptions& options, TextUse use,
                              TokenLimits limits)
{
    requireSoundTextOptions(options, limits);
    if (!options.tokenIds.empty()) {
        TokenWindows windows = readTokenIds(options.tokenIds, limits);
        windows.tokenizer = tokenizerIfItOpens(checkpoint);
        return windows;
    }
    TokenWindows windows;
    windows.source = nameOfTexts(options);
    windows.tokenizer = Tokenizer::open(checkpoint);
    const TokenizedTexts texts = tokenizeTexts(*windows.tokenizer, options, use);
    windows.context = chooseContext(options, limits, texts, windows.tokenizer->addedBos() ? 1 : 0);
    const std::int64_t tokens = options.tokens.value_or(defaultTokens(use));
    takeWindows(texts, ((tokens - 1) / windows.context) + 1, windows);
    TextOptions tooShort;
    for (std::size_t index = 0; index < options.texts.size(); ++index) {
        if (std::ssize(texts[index]) + (windows.tokenizer->addedBos() ? 1 : 0) < windows.context)
            tooShort.texts.push_back(options.texts[index]);
    }
    if (!tooShort.texts.empty())
        windows.source += fmt::format(" (too short for a window: {})", nameOfTexts(tooShort));
    if (const TokenId largest = std::ranges::max(windows.ids); largest >= limits.vocabulary) {
        throw inputError("The tokenizer of {} gives the id {} for \"{}\", but the model's ids are 0 to {}.",
                         checkpoint.title, largest, excerpt(windows.tokenizer->decode({&largest, 1})),
                         limits.vocabulary - 1);
    }
    return windows;
}

} // namespace quantloupe
