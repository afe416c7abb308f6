#pragma once

#include "core/results/part.h"

#include <string>

namespace quantloupe::cli {

bool isAutomaticPart(std::string_view typed);
/// "I/N", or "auto" for what Slurm or mpirun has put into the environment. Throws a usage Error.
Part parsePart(std::string_view typed);
/// This process's number among the ranks on this machine, as mpirun or srun gives it; else the part's index.
int localRank(Part part);
/// "part 0/3"
std::string partLabel(Part part);

} // namespace quantloupe::cli
