#pragma once

#include "core/checks/gates.h"

namespace quantloupe::cli {

/// From the best to the worst.
enum ExitStatus : std::uint8_t { Done = 0, AnswerIsNo = 1, WrongUsage = 2, CouldNot = 3 };

/// How a command ended.
struct Outcome {
    ExitStatus status = Done;
    std::string complaint; ///< A sentence; empty if it is done.

    static Outcome ofFindings(std::vector<Finding> findings, const Gates& gates);
    /// To be called while a std::exception is being handled.
    static Outcome ofCurrentException();

    /// Prints the complaint, if there is one, on standard error.
    ExitStatus tell(const std::string& subject = {}) const;
};

} // namespace quantloupe::cli
