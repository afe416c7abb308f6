#pragma once

// The environment variables of huggingface_hub.

#include "core/platform/file_system.h"

#include <string>

namespace quantloupe {

struct HubSettings {
    /// Throws an Error for a setting that makes no sense. It never quotes the token.
    static HubSettings fromEnvironment();

    std::string endpoint; ///< With no slash at the end.
    std::string token;    ///< Empty if none is to be sent.
    int listingTimeoutSeconds = 0;
    int downloadTimeoutSeconds = 0;

    friend bool operator==(const HubSettings&, const HubSettings&) = default;
};

/// The variable that forbids the network, or "".
std::string variableThatSetsOffline();

/// Empty if the variable is not set. A leading ~ is expanded, as huggingface_hub does.
fs::path pathFromEnvironment(const char* variable);
/// `HF_HOME`, or its default.
fs::path huggingFaceHome();

} // namespace quantloupe
