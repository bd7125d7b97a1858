#include "decant/backends/cpu/system/host.h"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "decant/backends/cpu/system/range.h"

#if defined(__linux__)
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#endif

namespace decant::cpu {

std::optional<int> cores_in_quota(const std::string& quota_and_period) {
  std::istringstream fields(quota_and_period);
  int64_t quota = 0;
  int64_t period = 0;
  if (!(fields >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(divide_up(quota, period));
}

#if defined(__linux__)
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

int physical_cores_in_affinity() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
    return static_cast<int>(std::thread::hardware_concurrency());
  }
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const std::string number = std::to_string(cpu);
    const std::string siblings =
        first_line("/sys/devices/system/cpu/cpu" + number + "/topology/thread_siblings_list");
    cores.insert(siblings.empty() ? number : siblings);
  }
  return static_cast<int>(cores.size());
}

int limit_by_cgroups(int cores) {
  const auto apply = [&](const std::string& quota) {
    cores = std::min(cores, cores_in_quota(quota).value_or(cores));
  };
  const std::string root = "/sys/fs/cgroup";
  apply(first_line(root + "/cpu/cpu.cfs_quota_us") + " " +
        first_line(root + "/cpu/cpu.cfs_period_us"));
  apply(first_line(root + "/cpu.max"));

  // In version 2, the process's own group and each of its ancestors may set a limit.
  const std::string membership = first_line("/proc/self/cgroup");
  if (!membership.starts_with("0::/")) return cores;
  for (std::string group = membership.substr(3); group.size() > 1; group.resize(group.rfind('/'))) {
    apply(first_line(root + group + "/cpu.max"));
  }
  return cores;
}

}  // namespace

int usable_cores() { return std::max(1, limit_by_cgroups(physical_cores_in_affinity())); }

int current_processor() { return sched_getcpu(); }

void keep_away_from(int processor, std::thread& thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;
  CPU_CLR(processor, &allowed);
  // This fails, and changes nothing, if no processor is left.
  pthread_setaffinity_np(thread.native_handle(), sizeof(allowed), &allowed);
}

bool has_arm_dot_products() {
#if defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

void prefer_huge_pages(void* address, size_t bytes) { madvise(address, bytes, MADV_HUGEPAGE); }

#else

int usable_cores() { return std::max(1, static_cast<int>(std::thread::hardware_concurrency())); }

int current_processor() { return -1; }

void keep_away_from(int, std::thread&) {}

// All of Apple's have them.
bool has_arm_dot_products() { return true; }

void prefer_huge_pages(void*, size_t) {}

#endif

}  // namespace decant::cpu
