#pragma once

namespace quantloupe {

/// `--part I/N`: one machine's share of a job.
struct Part {
    int index = 0;
    int count = 1;

    bool isWhole() const { return count == 1; }

    friend bool operator==(const Part&, const Part&) = default;
};

} // namespace quantloupe
