#include "decant/backends/cpu/plan/planner.h"

#include <algorithm>

#include "decant/backends/cpu/compute/loop_nest.h"
#include "decant/backends/cpu/plan/arena.h"

namespace decant::cpu {
namespace {

int64_t byte_size(const View& view) {
  return view.size() * static_cast<int64_t>(element_size(view.type));
}

}  // namespace

View Planner::add_buffer(Buffer buffer, ElementType type, const Ints& dims, const Ints& order) {
  View view{static_cast<int>(plan_.buffers.size()), 0, type, dims};
  buffer.bytes = byte_size(view);
  view.strides = dense_strides(dims, order);
  plan_.buffers.push_back(std::move(buffer));
  overwritable_.push_back(View::kNoBuffer);
  return view;
}

View Planner::allocate(const Ints& dims, const Ints& order, ElementType type) {
  return add_buffer({}, type, dims, order);
}

View Planner::allocate_images(const Ints& dims) {
  const Ints order = channels_last(std::ssize(dims));
  const std::optional<Placement>& placement = operation_->placement;
  if (!placement) return allocate(dims, order);
  Ints whole_dims = dims;
  whole_dims[1] = placement->all_channels;
  View& whole = concatenations_[placement->whole];
  if (!whole) whole = allocate(whole_dims, order);
  if (whole.dims != whole_dims) return allocate(dims, order);
  return whole.sliced(1, placement->first_channel, dims[1]);
}

bool Planner::has_placed_parts() const {
  return operation_->placement && concatenations_.contains(operation_->placement->whole);
}

View Planner::constant(std::shared_ptr<const Known> contents) {
  const Tensor& tensor = contents->tensor;
  return add_buffer({.kind = Buffer::Kind::constant, .contents = std::move(contents)},
                    tensor.type(), tensor.dims(), row_major(tensor.rank()));
}

View Planner::input(int64_t index, const Tensor& tensor) {
  return add_buffer({.kind = Buffer::Kind::input, .place = index}, tensor.type(), tensor.dims(),
                    row_major(tensor.rank()));
}

View Planner::dense(const View& view, const Ints& order) {
  if (view.is_dense(order)) return view;
  View result = allocate(view.dims, order, view.type);
  copy(view, result);
  return result;
}

View Planner::reshape(const View& view, const Ints& dims) {
  if (std::optional<View> reshaped = view.reshaped(dims)) return std::move(*reshaped);
  return dense(view, view.order_for_reshape(dims)).reshaped(dims).value();
}

MatrixView Planner::matrix(const View& view, const Ints& order, int64_t inner) {
  if (!view) return {};
  if (const std::optional<int64_t> stride = view.row_stride(order, inner)) return {view, *stride};
  const View copied = dense(view, order);
  return {copied, copied.row_stride(order, inner).value()};
}

void Planner::copy(const View& from, const View& to) {
  if (to.size() == 0 || from.lies_at(to)) return;
  const StridedCopy copy(to.dims, to.strides, from.strides, element_size(to.type));
  emit(
      {"copy"},
      [copy](const Machine& machine, const std::byte* source, std::byte* target) {
        copy.run(machine, source, target);
      },
      from, to);
}

void Planner::emit_with(const Work& work, const Views& operands, decltype(Step::run) run) {
  Step step{operation_, work, {}, std::move(run)};
  step.operands.reserve(operands.size());
  for (const View& view : operands) {
    step.operands.push_back(
        {view.buffer, view.offset * static_cast<int64_t>(element_size(view.type))});
    if (view) step.work.bytes += std::min(byte_size(view), plan_.buffers[view.buffer].bytes);
  }
  plan_.steps.push_back(std::move(step));
}

bool Planner::fills_buffer(const View& view) const {
  return view.offset == 0 && byte_size(view) == plan_.buffers[view.buffer].bytes;
}

void Planner::allow_overwrite(const View& input, const View& output) {
  if (!input || input.type != output.type || input.dims != output.dims ||
      !input.is_dense(output.order()))
    return;
  if (!fills_buffer(input) || !fills_buffer(output)) return;
  const auto readers =
      std::ranges::count(plan_.steps.back().operands, input.buffer, &Step::Place::buffer);
  if (readers == 1) overwritable_[output.buffer] = input.buffer;
}

void Planner::output(ValueId id, const View& view, bool is_known) {
  const Ints order = row_major(view.rank());
  int buffer = view.buffer;
  if (!view.is_dense(order) || !fills_buffer(view) ||
      plan_.buffers[buffer].kind == Buffer::Kind::output) {
    const View own = allocate(view.dims, order, view.type);
    copy(view, own);
    buffer = own.buffer;
  }
  if (plan_.buffers[buffer].kind == Buffer::Kind::arena) {
    plan_.buffers[buffer].kind = Buffer::Kind::output;
    plan_.buffers[buffer].place = std::ssize(plan_.outputs);
  }
  plan_.outputs.push_back({id, buffer, view.type, view.dims, is_known});
}

Plan Planner::finish(size_t end) && {
  plan_.end = end;
  lay_out_arena(plan_, overwritable_);
  return std::move(plan_);
}

}  // namespace decant::cpu
