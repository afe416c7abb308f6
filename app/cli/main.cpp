#include "app/cli/program.h"
#include "core/platform/this_process.h"

int main(int argc, char** argv)
{
    return quantloupe::cli::runProgram(quantloupe::startProgram(argc, argv));
}
