#pragma once

#include <map>
#include <utility>

#include "decant/backends/cpu/plan/plan.h"

namespace decant::cpu {

// A view as the matrix that a kernel takes.
struct MatrixView {
  View view;
  int64_t stride = 0;
};

// Collects the buffers and steps of one plan.
class Planner {
 public:
  explicit Planner(const Machine& machine) : machine_(machine) {}

  const Machine& machine() const { return machine_; }

  // A new dense tensor whose axes are nested in `order`.
  View allocate(const Ints& dims, const Ints& order, ElementType type = ElementType::f32);
  // The channels-last result of the current operation. If the operation has a placement, it is a
  // slice of wider images.
  View allocate_images(const Ints& dims);
  // Whether earlier results have their places in the whole that the current one belongs to.
  bool has_placed_parts() const;
  View constant(std::shared_ptr<const Known> contents);

  // These give the view itself if it has the layout, and otherwise a copy.
  View dense(const View& view, const Ints& order);
  View dense(const View& view) { return dense(view, row_major(view.rank())); }
  View reshape(const View& view, const Ints& dims);
  // The last `inner` axes of `order` make a row. An absent view stays absent.
  MatrixView matrix(const View& view, const Ints& order, int64_t inner = 1);

  void copy(const View& from, const View& to);

  // Adds a step that calls `run(machine, pointers...)`, with a pointer for each view: null for an
  // absent one.
  template <typename Run, typename... Operands>
  void emit(const Work& work, Run run, const Operands&... operands) {
    emit_with(work, {operands...},
              [run = std::move(run)](const Machine& machine, std::span<const Pointer> pointers) {
                [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
                  run(machine, pointers[kIndex]...);
                }(std::index_sequence_for<Operands...>());
              });
  }
  void emit_with(const Work& work, const Views& operands, decltype(Step::run) run);

  // Lets the last step write `output` over `input`, if no later step reads that.
  void allow_overwrite(const View& input, const View& output);

  // For the code that walks the program.
  void start(const Operation* operation) { operation_ = operation; }
  View input(int64_t index, const Tensor& tensor);
  void output(ValueId id, const View& view, bool is_known);
  Plan finish(size_t end) &&;

 private:
  View add_buffer(Buffer buffer, ElementType type, const Ints& dims, const Ints& order);
  bool fills_buffer(const View& view) const;

  const Machine& machine_;
  const Operation* operation_ = nullptr;
  Plan plan_;
  std::map<ValueId, View> concatenations_;
  std::vector<int> overwritable_;  // for each buffer, another whose memory it may take over
};

}  // namespace decant::cpu
