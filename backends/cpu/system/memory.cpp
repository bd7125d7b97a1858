#include "decant/backends/cpu/system/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>

#include "decant/backends/cpu/system/host.h"
#include "decant/backends/cpu/system/range.h"

namespace decant::cpu {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kFirstBlock = size_t{256} << 10;
constexpr size_t kLaterBlocks = size_t{64} << 20;

// One buffer for each depth of nesting.
struct ScratchStack {
  std::vector<Pages> buffers;
  size_t depth = 0;
};

thread_local ScratchStack scratch_stack;

}  // namespace

Pages::Pages(size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  const bool huge = bytes >= kHugePage / 2;
  const size_t length = huge ? round_up(bytes, kHugePage) + kHugePage : bytes;
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(start, [length](void* address) { munmap(address, length); });
  if (huge) {
    prefer_huge_pages(start, length);
    size_t space = length;
    std::align(kHugePage, bytes, start, space);
  }
  data_ = static_cast<std::byte*>(start);
}

float* BumpAllocator::allocate(int64_t count) {
  const size_t bytes = round_up(count * sizeof(float), kCacheLine);
  if (blocks_.empty() || used_ + bytes > blocks_.back().size()) {
    // Pages that are never touched cost nothing, but a tiny model should not touch a huge one.
    blocks_.emplace_back(std::max(bytes, blocks_.empty() ? kFirstBlock : kLaterBlocks));
    used_ = 0;
  }
  std::byte* start = blocks_.back().data() + used_;
  used_ += bytes;
  return reinterpret_cast<float*>(start);
}

Scratch::Scratch(int64_t count) {
  ScratchStack& stack = scratch_stack;
  if (stack.depth == stack.buffers.size()) stack.buffers.emplace_back();
  Pages& buffer = stack.buffers[stack.depth];
  const size_t bytes = count * sizeof(float);
  if (buffer.size() < bytes) buffer = Pages(std::bit_ceil(std::max(bytes, kFirstBlock)));
  data_ = reinterpret_cast<float*>(buffer.data());
  ++stack.depth;
}

Scratch::~Scratch() { --scratch_stack.depth; }

}  // namespace decant::cpu
