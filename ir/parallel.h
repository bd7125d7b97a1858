#pragma once

#include <cstddef>
#include <functional>

namespace decant {

/// Calls `task` on each index below `count`, from a few threads that last only as long as the
/// call. It is for streaming weights, where memory is the limit; inference has its own threads.
/// After a task throws, no more are started, and the exception is rethrown.
void parallel_for(size_t count, const std::function<void(size_t)>& task);

}  // namespace decant
