// Elementwise ops on masks and indices. Their tensors are small, so plain loops serve.
#include <algorithm>
#include <functional>

#include "decant/backends/cpu/compute/loop_nest.h"
#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::cpu {
namespace {

using enum ElementType;

// Array 0 is the result, and the others are the operands.
using PatchFunction = void (*)(const LoopNest&, std::span<const Pointer>, const LoopNest::Patch&);

template <typename T>
struct Cursor {
  Cursor(const LoopNest& nest, std::span<const Pointer> arrays, const LoopNest::Patch& patch,
         size_t array)
      : corner(static_cast<T*>(arrays[array]) + nest.offset(array, patch)),
        down(nest.row_stride(array)),
        across(nest.column_stride(array)) {}

  T& at(int64_t row, int64_t column) const { return corner[row * down + column * across]; }

  T* corner;
  int64_t down;
  int64_t across;
};

template <typename Function, typename Result, typename... Operands>
void map_patch(const LoopNest& nest, std::span<const Pointer> arrays,
               const LoopNest::Patch& patch) {
  const auto map = [extent = patch.extent](Cursor<Result> result, Cursor<Operands>... operands) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      for (int64_t column = 0; column < extent.columns; ++column) {
        result.at(row, column) = static_cast<Result>(Function()(operands.at(row, column)...));
      }
    }
  };
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    map({nest, arrays, patch, 0}, Cursor<Operands>(nest, arrays, patch, kIndex + 1)...);
  }(std::index_sequence_for<Operands...>());
}

struct Choose {
  template <typename T>
  T operator()(uint8_t condition, T if_true, T if_false) const {
    return condition != 0 ? if_true : if_false;
  }
};

struct IsTrue {
  template <typename T>
  bool operator()(T value) const {
    return value != 0;
  }
};

struct OneIsTrue {
  bool operator()(bool a, bool b) const { return a != b; }
};

template <typename Compare>
PatchFunction comparison(ElementType type) {
  if (type == f32) return map_patch<Compare, uint8_t, float, float>;
  if (type == i32) return map_patch<Compare, uint8_t, int32_t, int32_t>;
  return type == i64 ? map_patch<Compare, uint8_t, int64_t, int64_t> : nullptr;
}

// Unsigned, so that it wraps around.
template <typename Operation>
PatchFunction arithmetic(ElementType type) {
  if (type == i32) return map_patch<Operation, uint32_t, uint32_t, uint32_t>;
  return type == i64 ? map_patch<Operation, uint64_t, uint64_t, uint64_t> : nullptr;
}

template <typename From, typename Read = std::identity>
PatchFunction conversion_to(ElementType type) {
  if (type == f32) return map_patch<Read, float, From>;
  if (type == i32) return map_patch<Read, int32_t, From>;
  if (type == i64) return map_patch<Read, int64_t, From>;
  return type == boolean ? map_patch<IsTrue, uint8_t, From> : nullptr;
}

PatchFunction conversion(ElementType from, ElementType to) {
  if (from == boolean) return conversion_to<uint8_t, IsTrue>(to);
  if (from == i32) return conversion_to<int32_t>(to);
  return from == i64 ? conversion_to<int64_t>(to) : nullptr;
}

PatchFunction selection(ElementType type) {
  if (type == f32) return map_patch<Choose, float, uint8_t, float, float>;
  if (type == i32) return map_patch<Choose, int32_t, uint8_t, int32_t, int32_t>;
  return type == i64 ? map_patch<Choose, int64_t, uint8_t, int64_t, int64_t> : nullptr;
}

PatchFunction function_of(const Node& node) {
  const ElementType type = node.input(0)->element();
  if (node.is(ops::Equal)) return comparison<std::equal_to<>>(type);
  if (node.is(ops::NotEqual)) return comparison<std::not_equal_to<>>(type);
  if (node.is(ops::Less)) return comparison<std::less<>>(type);
  if (node.is(ops::LessEqual)) return comparison<std::less_equal<>>(type);
  if (node.is(ops::Greater)) return comparison<std::greater<>>(type);
  if (node.is(ops::GreaterEqual)) return comparison<std::greater_equal<>>(type);
  if (node.is(ops::LogicalNot)) return map_patch<std::logical_not<>, uint8_t, uint8_t>;
  if (node.is(ops::LogicalAnd)) return map_patch<std::logical_and<>, uint8_t, uint8_t, uint8_t>;
  if (node.is(ops::LogicalOr)) return map_patch<std::logical_or<>, uint8_t, uint8_t, uint8_t>;
  if (node.is(ops::LogicalXor)) return map_patch<OneIsTrue, uint8_t, uint8_t, uint8_t>;
  if (node.is(ops::Add)) return arithmetic<std::plus<>>(type);
  if (node.is(ops::Subtract)) return arithmetic<std::minus<>>(type);
  if (node.is(ops::Multiply)) return arithmetic<std::multiplies<>>(type);
  if (node.is(ops::Convert)) return conversion(type, node.output()->element());
  return node.is(ops::Select) ? selection(node.output()->element()) : nullptr;
}

Views plan_map(Planner& planner, const Call& call, PatchFunction function, ElementType type) {
  const View largest =
      std::ranges::max_element(call.inputs, {}, &View::size)->broadcast(call.dims());
  Views arrays{planner.allocate(call.dims(), largest.order(), type)};
  std::vector<Ints> strides{arrays[0].strides};
  for (const View& input : call.inputs) {
    arrays.push_back(input);
    strides.push_back(input.broadcast(call.dims()).strides);
  }
  planner.emit_with({"scalar"}, arrays,
                    [function, nest = LoopNest(call.dims(), strides)](
                        const Machine& machine, std::span<const Pointer> pointers) {
                      nest.for_each_patch(
                          machine.pool, LoopNest::kPatchSize,
                          [&](const LoopNest::Patch& patch) { function(nest, pointers, patch); });
                    });
  return {arrays[0]};
}

}  // namespace

Rule predicate_rule(const Node& node) {
  const PatchFunction function = node.op().traits.elementwise ? function_of(node) : nullptr;
  if (!function) return {};
  return [function, type = node.output()->element()](Planner& planner, const Call& call) {
    return plan_map(planner, call, function, type);
  };
}

}  // namespace decant::cpu
