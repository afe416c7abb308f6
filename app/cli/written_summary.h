#pragma once

// What the commands that write a checkpoint say of it.

#include "app/cli/console.h"
#include "core/writing/checkpoint_writer.h"

namespace quantloupe::cli {

/// "Wrote 1.2 GiB to DIR", and what an earlier run had done of it.
void printWrittenHeadline(Console& out, const WriteOptions& options, const WriteResult& written,
                          double seconds);
void printWrittenFiles(Console& out, const WriteResult& written);

} // namespace quantloupe::cli
