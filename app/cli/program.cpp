#include "app/cli/program.h"

#include "app/cli/batch.h"
#include "app/cli/console.h"
#include "app/cli/manual.h"
#include "app/cli/wording.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/hub/hub_notices.h"
#include "core/platform/interruption.h"
#include "core/platform/this_process.h"

#include <quantloupe/gpu.h>

namespace quantloupe::cli {
namespace {

std::vector<Command> commands()
{
    return {
        inspectCommand(),   analyzeCommand(),  evaluateCommand(), checkCommand(),      compareCommand(),
        calibrateCommand(), planCommand(),     quantizeCommand(), dequantizeCommand(), extractCommand(),
        reportCommand(),    hardwareCommand(), formatsCommand(),  selftestCommand(),   guiCommand(),
    };
}

std::string programHelp()
{
    std::string text = "See what quantization does to a model's weights and predictions.\n\n"
                       "Usage: quantloupe COMMAND [OPTIONS]\n\nCommands:\n";
    for (const Command& command : commands())
        text += fmt::format("  {:12}{}\n", command.name, command.summary);
    return text + R"(
Options:
  -h,--help   Show this help; after a command, that command's
  --version   Show the version
  --generate  Print the man page (man), or completion for bash, zsh or fish

Examples:
  quantloupe analyze demo
  quantloupe inspect openai-community/gpt2
  quantloupe analyze model.safetensors --scheme fp8,nvfp4,int4:group64:asym
  quantloupe evaluate ./model --scheme fp8,int4:group128
  quantloupe plan ./model --bits 4.5 --calibrate -o plan.json
  quantloupe quantize ./model --scheme fp8 -o ./model-fp8
  quantloupe check ./model-fp8
  quantloupe compare ./model ./model-fp8
  quantloupe dequantize ./model-fp8 -o ./model-bf16

Exit status: 0 done; 1 done, and the answer is no; 2 wrong usage;
3 an input, an output or a device failed.
)";
}

/// On standard error, in place of the progress bar if one is there.
void printHubNotice(const std::string& sentence)
{
    Console errors(stderr);
    if (errors.interactive())
        errors.overwrite({});
    errors.line({sentence});
}

ExitStatus dispatch(std::vector<std::string> words)
{
    if (words.empty()) {
        Console(stderr).write(programHelp());
        return WrongUsage;
    }
    if (words.front() == "help") {
        words.erase(words.begin());
        words.emplace_back("--help");
    }

    Console out(stdout);
    if (words.front() == "--help" || words.front() == "-h") {
        out.write(programHelp());
    } else if (words.front() == "--version") {
        out.line({"quantloupe ", version()});
    } else if (words.front() == "--generate") {
        out.write(generatedText(std::span(words).subspan(1), commands()));
    } else {
        const Command command = findCommand(words.front());
        if (auto arguments = parseArguments(command, {words.begin() + 1, words.end()}, out)) {
            if (!arguments->has(Option::Quiet))
                setHubListener(printHubNotice);
            return runOnEachCheckpoint(command, std::move(*arguments), out);
        }
    }
    out.flush();
    return Done;
}

ExitStatus runAndTellFailure(const std::vector<std::string>& words)
{
    try {
        prepareCommandLineProcess();
        gpu::addCudaDevices();
        return dispatch(words);
    } catch (const std::exception&) {
        return Outcome::ofCurrentException().tell();
    }
}

} // namespace

Command findCommand(const std::string& word)
{
    std::vector<std::string> names;
    for (Command& command : commands()) {
        if (command.name == lowercase(word))
            return std::move(command);
        names.emplace_back(command.name);
    }
    throw usageError("\"{}\" is not a command; the first word must be one of {}.", word, joined(names));
}

int runProgram(const std::vector<std::string>& words)
{
    const int status = runAndTellFailure(words);
    resumeInterruption();
    return status;
}

} // namespace quantloupe::cli
