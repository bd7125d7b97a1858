#include "decant/backends/cpu/system/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "decant/backends/cpu/system/host.h"

namespace decant::cpu {
namespace {

// Long enough to bridge the serial steps of a model and the gap between two calls from Python.
constexpr std::chrono::microseconds kSpinTime{500};
constexpr int kSpinsPerYield = 256;
constexpr int64_t kLeastNumbersPerTask = 8192;
constexpr int64_t kTasksPerThread = 4;

// Changes in the child of a fork, where the parent's workers do not exist.
int process_generation() {
  static int generation = 0;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

// One turn of a busy wait. Yields now and then, in case the awaited thread needs this core.
void relax(int turn) {
  if (turn % kSpinsPerYield == 0) std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// The unclaimed tasks of one thread.
class alignas(128) TaskQueue {
 public:
  void assign(Range tasks) {
    span_.store({static_cast<uint32_t>(tasks.begin), static_cast<uint32_t>(tasks.end)},
                std::memory_order_release);
  }

  std::optional<int64_t> claim(bool from_front) {
    Span span = span_.load(std::memory_order_relaxed);
    while (span.begin < span.end) {
      const Span rest =
          from_front ? Span{span.begin + 1, span.end} : Span{span.begin, span.end - 1};
      if (span_.compare_exchange_weak(span, rest)) return from_front ? span.begin : rest.end;
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Span {
    uint32_t begin;
    uint32_t end;
  };

  std::atomic<Span> span_{Span{0, 0}};
};

}  // namespace

class ThreadPool::Team {
 public:
  explicit Team(int threads) : queues_(threads) {
    try {
      for (int index = 1; index < threads; ++index) {
        workers_.emplace_back([this, index] { serve(index); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The threads that did start steal the shares of those that the system refused.
    }
  }

  ~Team() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) {
      worker.join();
    }
  }

  bool lost_in_fork() const { return generation_ != process_generation(); }

  std::exception_ptr run(int64_t count, FunctionRef<void(int64_t)> task) {
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    for (size_t index = 0; index < queues_.size(); ++index) {
      queues_[index].assign(share(count, queues_.size(), index));
    }
    avoid_the_caller();
    announce();
    work(0);
    for (int turn = 1; unfinished_.load(std::memory_order_acquire) != 0; ++turn) {
      relax(turn);
    }
    return std::exchange(failure_, nullptr);
  }

 private:
  // Linux likes to wake a thread on its waker's processor, and may leave both there for hundreds
  // of milliseconds while another one idles.
  void avoid_the_caller() {
    const int processor = current_processor();
    if (processor == std::exchange(avoided_, processor)) return;
    for (std::thread& worker : workers_) {
      keep_away_from(processor, worker);
    }
  }

  void announce() {
    ++epoch_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void serve(int index) {
    for (uint64_t seen = 0; true;) {
      await_epoch_after(seen);
      seen = epoch_;
      if (stopping_) return;
      work(index);
    }
  }

  void await_epoch_after(uint64_t seen) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    for (int turn = 1; epoch_ == seen; ++turn) {
      relax(turn);
      if (turn % kSpinsPerYield != 0 || std::chrono::steady_clock::now() < deadline) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, [&] { return epoch_ != seen; });
      --sleepers_;
    }
  }

  // `task_` is read only after a claim, and a loop cannot end while a claim is unreported, so a
  // thread that arrives late joins whichever loop is current.
  void work(size_t self) {
    int64_t finished = 0;
    for (size_t distance = 0; distance < queues_.size(); ++distance) {
      TaskQueue& queue = queues_[(self + distance) % queues_.size()];
      while (const std::optional<int64_t> index = queue.claim(distance == 0)) {
        perform(*index);
        ++finished;
      }
    }
    if (finished != 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  void perform(int64_t index) {
    try {
      (*task_)(index);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  const int generation_ = process_generation();
  std::vector<TaskQueue> queues_;
  std::vector<std::thread> workers_;
  int avoided_ = -1;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> sleepers_ = 0;
  alignas(128) std::atomic<uint64_t> epoch_ = 0;
  const FunctionRef<void(int64_t)>* task_ = nullptr;
  alignas(128) std::atomic<int64_t> unfinished_ = 0;
};

ThreadPool::ThreadPool(int threads) : threads_(threads) {}

ThreadPool::~ThreadPool() {
  // Threads that a fork left behind cannot be joined.
  if (team_ && team_->lost_in_fork()) std::ignore = team_.release();
}

std::shared_ptr<ThreadPool> ThreadPool::shared(int threads) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<ThreadPool>> pools;
  const std::lock_guard lock(mutex);
  std::shared_ptr<ThreadPool> pool = pools[threads].lock();
  if (!pool) pools[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

void ThreadPool::for_each(int64_t count, FunctionRef<void(int64_t)> task) {
  if (count <= 1 || threads_ == 1 || busy_.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) {
      task(index);
    }
    return;
  }
  if (team_ && team_->lost_in_fork()) std::ignore = team_.release();
  if (!team_) team_ = std::make_unique<Team>(threads_);
  const std::exception_ptr failure = team_->run(count, task);
  busy_.store(false, std::memory_order_release);
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::for_ranges(int64_t count, int64_t item_size, FunctionRef<void(Range)> task) {
  int64_t parts =
      std::clamp<int64_t>(count * item_size / kLeastNumbersPerTask, 1, threads_ * kTasksPerThread);
  if (parts > threads_) parts -= parts % threads_;
  parts = std::min(parts, count);
  for_each(parts, [&](int64_t index) { task(share(count, parts, index)); });
}

}  // namespace decant::cpu
