#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "decant/ir/graph.h"
#include "decant/ir/output_file.h"

namespace decant::openvino {

/// The layout of a `.bin`: each distinct run of bytes once, on a 64-byte boundary, in the order of
/// the graph. Planning reads little of the weights, and writing streams them.
class WeightsFile {
 public:
  struct Range {
    uint64_t offset;
    uint64_t size;
  };

  /// Takes in the graph's bodies too.
  explicit WeightsFile(const Graph& graph);

  Range range_of(const Node& constant) const { return ranges_.at(&constant); }
  uint64_t size() const { return size_; }

  void write_to(const OutputFile& file, const std::function<void(double)>& progress) const;

 private:
  struct Blob {
    uint64_t offset;
    Constant contents;
  };

  void fill(uint64_t start, std::span<std::byte> block) const;

  std::unordered_map<const Node*, Range> ranges_;
  std::vector<Blob> blobs_;
  uint64_t size_ = 0;
};

}  // namespace decant::openvino
