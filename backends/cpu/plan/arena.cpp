#include "decant/backends/cpu/plan/arena.h"

#include <algorithm>

#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

struct Tenant {
  int buffer;
  Range bytes;
};

// Takes the lowest gap that fits, which keeps the arena small and reuses what is still cached.
// `tenants` is ordered by address.
Range move_in(std::vector<Tenant>& tenants, int buffer, int64_t size) {
  int64_t start = 0;
  auto next = tenants.begin();
  for (; next != tenants.end() && next->bytes.begin - start < size; ++next) {
    start = next->bytes.end;
  }
  return tenants.insert(next, {buffer, {start, start + size}})->bytes;
}

}  // namespace

void lay_out_arena(Plan& plan, std::span<const int> overwritable) {
  const auto in_arena = [&](int buffer) {
    return buffer != View::kNoBuffer && plan.buffers[buffer].kind == Buffer::Kind::arena;
  };
  std::vector<size_t> last_step(plan.buffers.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Step::Place& operand : plan.steps[step].operands) {
      if (in_arena(operand.buffer)) last_step[operand.buffer] = step;
    }
  }

  std::vector<Tenant> tenants;
  std::vector<bool> placed(plan.buffers.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Step::Place& operand : plan.steps[step].operands) {
      if (!in_arena(operand.buffer) || placed[operand.buffer]) continue;
      placed[operand.buffer] = true;
      Buffer& buffer = plan.buffers[operand.buffer];
      const auto predecessor =
          std::ranges::find(tenants, overwritable[operand.buffer], &Tenant::buffer);
      if (predecessor != tenants.end() && last_step[predecessor->buffer] == step) {
        buffer.place = predecessor->bytes.begin;
        predecessor->buffer = operand.buffer;
        continue;
      }
      const Range bytes = move_in(tenants, operand.buffer, round_up(buffer.bytes, kCacheLine));
      buffer.place = bytes.begin;
      plan.arena_bytes = std::max(plan.arena_bytes, bytes.end);
    }
    std::erase_if(tenants, [&](const Tenant& tenant) { return last_step[tenant.buffer] == step; });
  }
}

}  // namespace decant::cpu
