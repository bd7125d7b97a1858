#include "decant/ir/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace decant {

void parallel_for(size_t count, const std::function<void(size_t)>& task) {
  constexpr size_t max_threads = 4;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) {
        task(index);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  const size_t threads =
      std::min({count, max_threads, size_t{std::thread::hardware_concurrency()}});
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) {
    others.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& other : others) {
    other.get();
  }
}

}  // namespace decant
