#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "decant/backends/cpu/system/host.h"
#include "decant/backends/cpu/system/memory.h"
#include "decant/backends/cpu/system/thread_pool.h"

namespace decant::cpu {
namespace {

bool runs_each_task_once(ThreadPool& pool, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    std::vector<int> runs(round % 17);
    pool.for_each(std::ssize(runs), [&](int64_t task) { ++runs[task]; });
    if (std::ranges::count(runs, 1) != std::ssize(runs)) return false;
  }
  return true;
}

// Ends only if two threads work at once.
void meet_a_worker(ThreadPool& pool) {
  std::atomic<int> arrived = 0;
  pool.for_each(2, [&](int64_t) {
    ++arrived;
    while (arrived < 2) {
      std::this_thread::yield();
    }
  });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  ThreadPool pool(4);
  EXPECT_TRUE(runs_each_task_once(pool, 20000));
}

TEST(ThreadPool, ServesSeveralCallers) {
  ThreadPool pool(2);
  std::thread other([&] { EXPECT_TRUE(runs_each_task_once(pool, 5000)); });
  EXPECT_TRUE(runs_each_task_once(pool, 5000));
  other.join();
}

TEST(ThreadPool, RangesCoverAllItems) {
  ThreadPool pool(3);
  for (const int64_t count : {0, 1, 7, 1000, 100003}) {
    std::vector<int> runs(count);
    pool.for_ranges(count, 5000, [&](Range items) {
      std::for_each(runs.begin() + items.begin, runs.begin() + items.end, [](int& n) { ++n; });
    });
    EXPECT_EQ(std::ranges::count(runs, 1), count);
  }
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(2);
  const auto fail_once = [](int64_t task) {
    if (task == 5) throw std::runtime_error("task 5");
  };
  EXPECT_THROW(pool.for_each(8, fail_once), std::runtime_error);
  EXPECT_TRUE(runs_each_task_once(pool, 100));
}

TEST(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  ThreadPool pool(2);
  meet_a_worker(pool);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
  meet_a_worker(pool);
}

TEST(ThreadPool, HasWorkersAfterFork) {
  ThreadPool pool(2);
  meet_a_worker(pool);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    meet_a_worker(pool);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Host, ReadsQuotas) {
  EXPECT_EQ(cores_in_quota("200000 100000"), 2);
  EXPECT_EQ(cores_in_quota("150000 100000"), 2);
  EXPECT_EQ(cores_in_quota("5000 100000"), 1);
  EXPECT_EQ(cores_in_quota("max 100000"), std::nullopt);
  EXPECT_EQ(cores_in_quota("-1 100000"), std::nullopt);
  EXPECT_EQ(cores_in_quota(""), std::nullopt);
}

TEST(Scratch, NestsAndIsReused) {
  const float* first = nullptr;
  {
    const Scratch outer(1000);
    const Scratch inner(1000);
    EXPECT_GE(std::abs(outer.data() - inner.data()), 1000);
    first = outer.data();
  }
  EXPECT_EQ(Scratch(500).data(), first);
}

}  // namespace
}  // namespace decant::cpu
