// What the plugin asks of the operating system. Every Linux-only call is behind this header.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <thread>

namespace decant::cpu {

// The cores that this process may keep busy: one per physical core within its affinity mask, and
// no more than its control group's quota.
int usable_cores();

// The cores that the text of a cgroup's `cpu.max` grants, rounded up; none if it sets no limit.
std::optional<int> cores_in_quota(const std::string& quota_and_period);

// The processor that runs the calling thread at this moment; negative where that is not known.
int current_processor();

// Lets a thread run wherever the calling one may, except on `processor`.
void keep_away_from(int processor, std::thread& thread);

// Whether this Arm processor has the dot products of bytes.
bool has_arm_dot_products();

// Asks for huge pages, which cut page faults at start-up and TLB misses in every run.
void prefer_huge_pages(void* address, size_t bytes);

}  // namespace decant::cpu
