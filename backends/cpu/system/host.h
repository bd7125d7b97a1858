// What the plugin asks of the operating system. Every Linux-only call is behind this header.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace decant::cpu {

// The cores that this process may keep busy: one per physical core within its affinity mask, and
// no more than its control group's quota.
int usable_cores();

// The cores that the text of a cgroup's `cpu.max` grants, rounded up; none if it sets no limit.
std::optional<int> cores_in_quota(const std::string& quota_and_period);

// Asks for huge pages, which cut page faults at start-up and TLB misses in every run.
void prefer_huge_pages(void* address, size_t bytes);

}  // namespace decant::cpu
