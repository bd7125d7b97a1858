#include "decant/backends/gpu/planner.h"

#include <algorithm>

#include "decant/backends/gpu/formulas.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/shapes.h"

namespace decant::gpu {
namespace {

/// What WebGPU promises on every adapter. A tail's node may add two, and the result one.
constexpr size_t max_bindings = 8;

uint64_t stored_bytes(ElementType type, const Ints& dims) {
  return element_count(dims) * element_size(stored_type(type));
}

}  // namespace

Tensor as_stored(const Tensor& tensor) { return convert(tensor, stored_type(tensor.type())); }

Plan Planner::plan(const Segment& segment, const Weights& weights, std::span<const Tensor> inputs) {
  Planner planner(segment, weights);
  Plan& plan = planner.plan_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& given = inputs[i];
    const Value* input = segment.inputs[i];
    const bool is_known = segment.shape_arithmetic->contains(input);
    planner.types_[input] =
        is_known ? ValueType::of(given.clone()) : ValueType{given.type(), given.dims()};
    plan.inputs.emplace_back();
    if (is_known || !is_held(given.type())) continue;
    plan.inputs[i] = planner.device_.allocate(stored_bytes(given.type(), given.dims()));
    planner.views_[input] = planner.add_slot(given.type(), given.dims(), plan.inputs[i]);
  }

  planner.pending_ = {segment.nodes.begin(), segment.nodes.end()};
  for (const Node* node : segment.nodes) {
    planner.current_ = node;
    if (planner.pending_.erase(node) > 0) with_context([&] { planner.visit(*node); }, "{}", *node);
  }

  std::vector<int> output_slots;
  for (const Value* output : segment.outputs) {
    const ValueType& type = planner.type_of(output);
    plan.outputs.push_back({type.constant ? std::optional(type.constant->load()) : std::nullopt,
                            type.element, type.shape.to_ints()});
    output_slots.push_back(type.constant ? View::kNoBuffer
                                         : planner.dense(planner.view_of(output)).buffer);
  }
  for (const int slot : output_slots) {
    if (slot != View::kNoBuffer) planner.slots_[slot].last_launch = SIZE_MAX;
  }
  planner.share_buffers();
  for (size_t i = 0; i < output_slots.size(); ++i) {
    if (output_slots[i] != View::kNoBuffer)
      plan.outputs[i].buffer = planner.slots_[output_slots[i]].buffer;
  }
  return std::move(plan);
}

void Planner::visit(const Node& node) {
  std::vector<const ValueType*> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(&type_of(input));
  }
  const ValueTypes outputs = infer(node.op(), node.attrs(), inputs);
  if (segment_.shape_arithmetic->contains(node.output())) {
    Tensors operands;
    for (size_t i = 0; i < inputs.size() && !node.is(ops::ShapeOf); ++i) {
      operands.push_back(inputs[i]->constant->load());
    }
    const Tensors results = node.is(ops::ShapeOf) ? Tensors{outputs[0].constant->load()}
                                                  : evaluate(node.op(), operands, node.attrs());
    for (const Value* output : node.outputs()) {
      types_[output] = ValueType::of(results[output->index()]);
    }
    return;
  }

  for (const Value* output : node.outputs()) {
    types_[output] = outputs[output->index()].with_shape(outputs[output->index()].shape);
  }
  const Ints dims = outputs[0].shape.to_ints();
  const Inference known{node.attrs(), inputs};
  const bool is_empty = element_count(dims) == 0 && !node.is(ops::VariadicSplit);
  const Views views = is_empty ? Views{allocate(outputs[0].element, dims)}
                               : find_kernel(node)->plan({*this, node, known, outputs});
  for (size_t i = 0; i < views.size(); ++i) {
    views_[node.output(i)] = views[i];
  }
}

const ValueType& Planner::type_of(const Value* value) {
  if (const auto found = types_.find(value); found != types_.end()) return found->second;
  const auto loaded = weights_.on_host.find(value);
  return types_[value] = loaded != weights_.on_host.end()
                             ? ValueType::of(loaded->second)
                             : value->type().with_shape(value->shape());
}

View Planner::add_slot(ElementType type, const Ints& dims, const Buffer& buffer) {
  slots_.push_back({stored_bytes(type, dims), buffer});
  return {static_cast<int>(slots_.size() - 1), 0, type, dims,
          dense_strides(dims, row_major(std::ssize(dims)))};
}

View Planner::allocate(ElementType type, const Ints& dims) { return add_slot(type, dims, {}); }

View Planner::upload(const Tensor& tensor, ElementType type) {
  const Tensor stored = as_stored(convert(tensor, type));
  const Buffer buffer = device_.allocate(stored.byte_size());
  device_.write(buffer, 0, stored.bytes());
  return add_slot(type, tensor.dims(), buffer);
}

View Planner::view_of(const Value* value) {
  if (const auto found = views_.find(value); found != views_.end()) return found->second;
  const ValueType& type = type_of(value);
  const auto weight = weights_.on_device.find(value);
  if (weight == weights_.on_device.end())
    return views_[value] = upload(type.constant->load(), type.element);
  return views_[value] = add_slot(weight->second.type, type.shape.to_ints(), weight->second.buffer);
}

void Planner::copy(const View& from, const View& to) {
  if (from.size() == 0) return;
  Shader shader;
  shader.set_elements(from.size(), concat("store(i, {});", shader.at(from, "i")));
  launch(shader, from.type, to);
}

View Planner::dense(const View& view) {
  if (view.offset == 0 && view.is_dense(row_major(view.rank()))) return view;
  const View result = allocate(view.type, view.dims);
  copy(view, result);
  return result;
}

std::string Planner::element(Shader& shader, const Value* value, const Ints& dims) {
  const ValueType& type = type_of(value);
  if (type.element == ElementType::f32 && type.constant && type.constant->size() == 1) {
    return concat("from_bits({}u)", *type.constant->load().data<uint32_t>());
  }
  return shader.at(view_of(value).broadcast(dims), "i");
}

std::string Planner::report_bad_index(Shader& shader, const Node& node) {
  if (!fault_) {
    plan_.fault = device_.allocate(sizeof(int32_t));
    fault_ = add_slot(ElementType::i32, {1}, plan_.fault);
  }
  plan_.checked.push_back(to_string(node));
  return shader.write(fault_, "0", std::to_string(plan_.checked.size()));
}

void Planner::launch(Shader& shader, ElementType computed, const View& result, double flops) {
  const std::string source =
      shader.finish(computed, result, [&](int slot) { return slots_[slot].size; });
  for (const int slot : shader.buffers()) {
    slots_[slot].last_launch = launches_.size();
  }
  launches_.push_back({source, shader.buffers(), shader.groups()});
  plan_.steps.push_back({current_->name, concat("GPU {}", current_->op().name), flops});
}

/// The one node that reads a value, if it is elementwise, keeps the shape and needs nothing later.
const Node* Planner::next_in_tail(const Value* value, const Ints& dims) {
  if (value->uses().empty()) return nullptr;
  const Node* node = value->uses()[0].node;
  const auto is_own = [&](const Use& use) { return use.node == node; };
  if (!std::ranges::all_of(value->uses(), is_own) || !pending_.contains(node) ||
      !has_formula(*node))
    return nullptr;
  for (const Value* input : node->inputs()) {
    if (input == value) continue;
    if (pending_.contains(input->producer())) return nullptr;
    const Ints own = type_of(input).shape.to_ints();
    const auto stretches = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
    if (own.size() > dims.size() || !std::equal(own.rbegin(), own.rend(), dims.rbegin(), stretches))
      return nullptr;
  }
  return node;
}

void Planner::launch_with_tail(Shader& shader, const Node& node, const Ints& dims, double flops) {
  const Value* last = node.output();
  while (shader.buffers().size() + 3 <= max_bindings) {
    const Node* next = next_in_tail(last, dims);
    if (!next) break;
    const int link = shader.tail_length++;
    Strings operands;
    for (const Value* input : next->inputs()) {
      operands.push_back(input == last ? concat("v{}", link) : element(shader, input, dims));
    }
    shader.tail += concat("let v{} = {};\n", link + 1, formula(*next, operands));
    pending_.erase(next);
    last = next->output();
  }
  types_[last] = {last->element(), dims};
  views_[last] = allocate(last->element(), dims);
  launch(shader, node.output()->element(), views_[last], flops);
}

// A slot takes the smallest free buffer that is large enough, and frees it after its last launch.
void Planner::share_buffers() {
  std::multimap<uint64_t, Buffer> free;
  std::set<int> borrowed;
  for (size_t index = 0; index < launches_.size(); ++index) {
    const Launch& launch = launches_[index];
    std::vector<Piece> pieces;
    for (const int id : launch.buffers) {
      Slot& slot = slots_[id];
      if (!slot.buffer) {
        const auto found = free.lower_bound(slot.size);
        slot.buffer =
            found == free.end() ? device_.allocate(slot.size) : free.extract(found).mapped();
        borrowed.insert(id);
      }
      std::copy_n(slot.buffer.pieces.begin(), device_.pieces_for(slot.size),
                  std::back_inserter(pieces));
    }
    plan_.dispatches.push_back(
        with_context([&] { return device_.prepare(launch.source, pieces, launch.groups); },
                     "node '{}'", plan_.steps[index].name));
    for (const int id : launch.buffers) {
      if (slots_[id].last_launch == index && borrowed.contains(id))
        free.emplace(slots_[id].buffer.size, slots_[id].buffer);
    }
  }
}

}  // namespace decant::gpu
