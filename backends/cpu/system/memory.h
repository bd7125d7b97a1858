#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace decant::cpu {

inline constexpr int64_t kCacheLine = 64;

// Zeroed pages straight from the system, which gets them back at once on destruction.
class Pages {
 public:
  Pages() = default;
  explicit Pages(size_t bytes);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::shared_ptr<void> mapping_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// Hands out zeroed memory that lives as long as the store, from a few large blocks, so that small
// tensors share huge pages. Not thread-safe.
class BumpAllocator {
 public:
  float* allocate(int64_t count);

 private:
  std::vector<Pages> blocks_;
  size_t used_ = 0;
};

// Uninitialized, aligned working memory of the calling thread. Scratches must end in the reverse
// order of their creation. A thread keeps the memory, so a steady run allocates none.
class Scratch {
 public:
  explicit Scratch(int64_t count);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  float* data() const { return data_; }

 private:
  float* data_;
};

}  // namespace decant::cpu
