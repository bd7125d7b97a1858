#pragma once

#include <set>
#include <unordered_map>

#include "decant/backends/gpu/device.h"
#include "decant/backends/gpu/kernels.h"
#include "decant/backends/gpu/partition.h"

namespace decant::gpu {

/// The constants that shaders read, and those that the host does.
struct Weights {
  struct Stored {
    /// The value's own, or f16.
    ElementType type;
    Buffer buffer;
  };
  std::unordered_map<const Value*, Stored> on_device;
  std::unordered_map<const Value*, Tensor> on_host;
};

/// A segment's work for one set of input shapes.
struct Plan {
  struct Step {
    std::string name;
    std::string kernel;
    double flops;
  };
  /// Either the contents, if planning found them, or where a run leaves them.
  struct Output {
    std::optional<Tensor> known;
    ElementType type;
    Ints dims;
    Buffer buffer;
  };

  /// An input that no shader reads has no buffer.
  std::vector<Buffer> inputs;
  std::vector<Output> outputs;
  std::vector<Dispatch> dispatches;
  std::vector<Step> steps;
  /// Holds 0, or 1 more than the position in `checked` of a node that met a bad index.
  Buffer fault;
  Strings checked;
};

/// Walks a segment with concrete shapes. It computes shape arithmetic at once, and writes a shader
/// for the rest.
class Planner {
 public:
  static Plan plan(const Segment& segment, const Weights& weights, std::span<const Tensor> inputs);

  // For kernels.

  View view_of(const Value* value);
  View allocate(ElementType type, const Ints& dims);
  View upload(const Tensor& tensor, ElementType type);
  /// The view itself if it is row-major from the start of its buffer, or else a copy that is.
  View dense(const View& view);
  void copy(const View& from, const View& to);

  /// An expression for the element `i` of a value that is broadcast to `dims`.
  std::string element(Shader& shader, const Value* value, const Ints& dims);
  /// A statement that makes the run fail.
  std::string report_bad_index(Shader& shader, const Node& node);

  void launch(Shader& shader, ElementType computed, const View& result, double flops = 0);
  void launch_with_tail(Shader& shader, const Node& node, const Ints& dims, double flops);

 private:
  struct Launch {
    std::string source;
    std::vector<int> buffers;
    int64_t groups;
  };
  struct Slot {
    uint64_t size;
    /// Set from the start for what must keep its contents, and otherwise shared with others later.
    Buffer buffer;
    size_t last_launch = 0;
  };

  Planner(const Segment& segment, const Weights& weights) : segment_(segment), weights_(weights) {}

  void visit(const Node& node);
  const ValueType& type_of(const Value* value);
  View add_slot(ElementType type, const Ints& dims, const Buffer& buffer);
  const Node* next_in_tail(const Value* value, const Ints& dims);
  void share_buffers();

  const Segment& segment_;
  const Weights& weights_;
  Device& device_ = Device::get();
  Plan plan_;
  const Node* current_ = nullptr;
  std::unordered_map<const Value*, ValueType> types_;
  std::unordered_map<const Value*, View> views_;
  std::set<const Node*> pending_;
  std::vector<Slot> slots_;
  std::vector<Launch> launches_;
  View fault_;
};

/// The bytes of a tensor as shaders hold them.
Tensor as_stored(const Tensor& tensor);

}  // namespace decant::gpu
