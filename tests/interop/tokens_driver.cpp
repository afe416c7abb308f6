// tokens_driver MODEL TEXTS.json: prints the model's BOS, and the ids and the decoding of each text in the
// list.

#include "core/tokens/tokenizer.h"

#include <nlohmann/json.hpp>

#include <iostream>

using namespace quantloupe;

int main(int count, char** arguments)
try {
    if (count != 3)
        throw std::invalid_argument("Usage: tokens_driver MODEL TEXTS.json");
    const auto tokenizer = Tokenizer::open(*Checkpoint::open(arguments[1]));
    Config result;
    result["bos"] = tokenizer->addedBos() ? Config(*tokenizer->addedBos()) : Config();
    for (const Config& text : readConfig(arguments[2])) {
        const std::vector<TokenId> ids = tokenizer->encode(text.get<std::string>());
        result["ids"].push_back(ids);
        result["decoded"].push_back(tokenizer->decode(ids));
    }
    std::cout << result << '\n';
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
