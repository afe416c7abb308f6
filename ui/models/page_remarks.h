#pragma once

// What a page says beyond the result that it exports. Each becomes the Report::remark of that export.

#include <string>

namespace quantloupe {

class Checker;
class Session;

/// The Findings page gives the comparison's verdict under the check's. Throws a usage Error while the
/// comparison is unfinished, as the page may then lack its errors.
std::string findingsRemark(const Session& session, const Checker& checker);
/// The Overview and Tensor pages say if the check found errors.
std::string analysisRemark(const Checker& checker);

} // namespace quantloupe
