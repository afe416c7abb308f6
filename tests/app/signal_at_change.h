#pragma once

#include "tests/app/program.h"

namespace quantloupe::test {

/// The program gets the signal right after that change to the disk, counted from 1.
inline void signalAtChange(Program& program, int signal, int change)
{
    program.setVariable("LD_PRELOAD", QUANTLOUPE_SIGNAL_AT_CHANGE);
    program.setVariable("ASAN_OPTIONS", qEnvironmentVariable("ASAN_OPTIONS") + ":verify_asan_link_order=0");
    program.setVariable("QUANTLOUPE_TEST_SIGNAL", QString::number(signal));
    program.setVariable("QUANTLOUPE_TEST_CHANGE", QString::number(change));
}

} // namespace quantloupe::test
