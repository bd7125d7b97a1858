// Ops that read or write elements of any type by index.
#include "decant/ir/ops/indexing.h"

#include <cstring>

#include "decant/backends/cpu/compute/loop_nest.h"
#include "decant/backends/cpu/lowering/lowering.h"
#include "decant/ir/strided.h"

namespace decant::cpu {
namespace {

int64_t checked_index(int64_t index, int64_t length) {
  require(index >= -length && index < length, "the index {} is out of range for an axis of size {}",
          index, length);
  return index < 0 ? index + length : index;
}

struct Indices {
  // The one at `position`, counted from the front of an axis of this length.
  int64_t at(int64_t position, int64_t length) const {
    return checked_index(is_wide ? static_cast<const int64_t*>(data)[position]
                                 : static_cast<const int32_t*>(data)[position],
                         length);
  }

  // The row-major offset of the `position`-th tuple of coordinates within `dims`.
  int64_t offset(int64_t position, const Ints& dims) const {
    int64_t sum = 0;
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      sum = sum * dims[axis] + at(position * std::ssize(dims) + axis, dims[axis]);
    }
    return sum;
  }

  const void* data;
  bool is_wide;
};

// The result is slices of the dense data, each of `inner` elements. `locate(indices, slice)` tells
// which of the data's slices one is.
template <typename Locate>
Views plan_slices(Planner& planner, const Call& call, int64_t inner, Locate locate) {
  const View source = planner.dense(call.inputs[0]);
  const View picks = planner.dense(call.inputs[1]);
  const View result =
      planner.allocate(call.dims(), row_major(std::ssize(call.dims())), source.type);
  const auto bytes = static_cast<int64_t>(inner * element_size(source.type));
  planner.emit(
      {"gather"},
      [=, count = result.size() / inner, is_wide = picks.type == ElementType::i64](
          const Machine& machine, const std::byte* from, const void* numbers, std::byte* to) {
        machine.pool.for_ranges(count, inner + 8, [&](Range slices) {
          for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
            std::memcpy(to + slice * bytes, from + locate({numbers, is_wide}, slice) * bytes,
                        bytes);
          }
        });
      },
      source, picks, result);
  return {result};
}

std::optional<Views> plan_gather(Planner& planner, const Call& call) {
  const View& data = call.inputs[0];
  const int64_t count = call.inputs[1].size();
  const std::optional<int64_t> given_axis = call.known.integer(2);
  if (!given_axis || call.attrs()[attr::batch_dims] != 0) return std::nullopt;
  const int64_t axis = normalize_axis(*given_axis, data.rank());
  if (count == 1 && call.known[1].constant) {
    const int64_t index = checked_index(call.known.integer(1).value(), data.dims[axis]);
    return Views{planner.reshape(data.sliced(axis, index, 1), call.dims())};
  }
  const AroundAxis around(data.dims, axis);
  return plan_slices(planner, call, around.inner, [=](Indices indices, int64_t slice) {
    return slice / count * around.length + indices.at(slice % count, around.length);
  });
}

std::optional<Views> plan_gather_elements(Planner& planner, const Call& call) {
  const Ints& dims = call.inputs[0].dims;
  const int64_t rank = std::ssize(dims);
  const int64_t axis = normalize_axis(call.attrs()[attr::axis], rank);
  for (int64_t other = 0; other < rank; ++other) {
    if (other != axis && call.dims()[other] > dims[other]) return std::nullopt;
  }
  Ints strides = dense_strides(dims, row_major(rank));
  const int64_t step = std::exchange(strides[axis], 0);
  return plan_slices(planner, call, 1,
                     [=, own = call.dims(), length = dims[axis]](Indices indices, int64_t element) {
                       return leading_offset(own, strides, rank, element) +
                              indices.at(element, length) * step;
                     });
}

// The axes that the coordinates in the last axis of the indices run along, and what is left.
struct Addressing {
  explicit Addressing(const Call& call)
      : axes(call.inputs[0].dims.begin(), call.inputs[0].dims.begin() + call.inputs[1].dims.back()),
        inner(element_count(std::span(call.inputs[0].dims).subspan(axes.size()))) {}

  Ints axes;
  int64_t inner;
};

std::optional<Views> plan_gather_nd(Planner& planner, const Call& call) {
  if (call.attrs()[attr::batch_dims] != 0) return std::nullopt;
  const Addressing addressing(call);
  return plan_slices(planner, call, addressing.inner, [=](Indices indices, int64_t slice) {
    return indices.offset(slice, addressing.axes);
  });
}

std::optional<Views> plan_scatter_nd(Planner& planner, const Call& call) {
  const Addressing addressing(call);
  const View picks = planner.dense(call.inputs[1]);
  const View updates = planner.dense(call.inputs[2]);
  const int64_t count = element_count(std::span(picks.dims).first(picks.rank() - 1));
  if (updates.size() != count * addressing.inner) return std::nullopt;
  const View result =
      planner.allocate(call.dims(), row_major(std::ssize(call.dims())), updates.type);
  planner.copy(call.inputs[0], result);
  const auto bytes = static_cast<int64_t>(addressing.inner * element_size(updates.type));
  planner.emit(
      {"scatter"},
      [=, is_wide = picks.type == ElementType::i64](const Machine&, const void* numbers,
                                                    const std::byte* from, std::byte* to) {
        const Indices indices{numbers, is_wide};
        for (int64_t slice = 0; slice < count; ++slice) {
          std::memcpy(to + indices.offset(slice, addressing.axes) * bytes, from + slice * bytes,
                      bytes);
        }
      },
      picks, updates, result);
  return Views{result};
}

}  // namespace

Rule indexing_rule(const Node& node) {
  if (node.inputs().size() < 2) return {};
  const ElementType type = node.input(1)->element();
  if (type != ElementType::i64 && type != ElementType::i32) return {};
  if (node.is(ops::Gather)) return plan_gather;
  if (node.is(ops::GatherElements)) return plan_gather_elements;
  if (node.is(ops::GatherND)) return plan_gather_nd;
  if (node.is(ops::ScatterNDUpdate) && node[attr::reduction] == ScatterReduction::none)
    return plan_scatter_nd;
  return {};
}

}  // namespace decant::cpu
