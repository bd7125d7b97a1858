#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "decant/backends/cpu/system/function_ref.h"
#include "decant/backends/cpu/system/range.h"

namespace decant::cpu {

// Fork-join threads for loops that last microseconds.
//
// Each thread starts on its own consecutive share of the tasks, so that it meets the data it wrote
// in the loop before, and then steals from the ends of the other shares. A loop waits for its
// tasks and never for a thread, so a sleeping or descheduled worker delays nothing.
class ThreadPool {
 public:
  // `threads` counts the caller. Workers start with the first loop, and anew after a fork.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // Models with one thread count share a pool, so that their workers do not compete.
  static std::shared_ptr<ThreadPool> shared(int threads);

  int threads() const { return threads_; }

  // Calls `task` with each index below `count`, and rethrows the first exception. While the
  // workers serve another loop, the caller does all the tasks itself.
  void for_each(int64_t count, FunctionRef<void(int64_t)> task);

  // Covers `count` items, each of which touches about `item_size` numbers, with ranges that are
  // large enough to be worth a thread.
  void for_ranges(int64_t count, int64_t item_size, FunctionRef<void(Range)> task);

 private:
  class Team;

  int threads_;
  std::atomic<bool> busy_ = false;
  std::unique_ptr<Team> team_;
};

}  // namespace decant::cpu
