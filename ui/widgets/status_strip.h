#pragma once

#include <QStatusBar>

namespace quantloupe {

class Session;

/// What the session is doing, with its progress and a button to cancel it or start it again.
class StatusStrip : public QStatusBar {
public:
    explicit StatusStrip(Session& session);
};

} // namespace quantloupe
