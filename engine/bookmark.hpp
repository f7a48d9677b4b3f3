#pragma once

#include <functional>

namespace lockstep {

/// Calls `body` with some state of this thread as it was when the bookmark was made, and then puts the state back.
using Bookmark = std::function<void(const std::function<void()>& body)>;

}  // namespace lockstep
