#include "decant/ir/ops/indexing.h"

#include <algorithm>
#include <utility>

#include "decant/ir/ops/elementwise_kit.h"
#include "decant/ir/ops/shapes.h"

namespace decant::ops {
namespace {

int64_t checked_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "the index {} is outside an axis of size {}", index,
          size);
  return index < 0 ? index + size : index;
}

void require_same_batch(const Shape& data, const Shape& indices, int64_t batch_dims) {
  require(batch_dims >= 0 && batch_dims <= std::min(data.rank(), indices.rank()),
          "batch_dims is {}", batch_dims);
  for (int64_t axis = 0; axis < batch_dims; ++axis) {
    require(may_equal(data[axis], indices[axis]), "data and indices differ on batch axis {}", axis);
  }
}

int64_t gather_batch_dims(const Attributes& attrs, int64_t indices_rank) {
  const int64_t given = attrs[attr::batch_dims];
  return given < 0 ? given + indices_rank : given;
}

ValueTypes infer_gather(const Inference& in) {
  in.require_integer(1);
  if (!in.ranked()) return {in[0].with_shape(Shape::unranked())};
  const Dims& data = in.shape(0).dims();
  const Dims& indices = in.shape(1).dims();
  const int64_t batch_dims = gather_batch_dims(in.attrs, std::ssize(indices));
  require_same_batch(data, indices, batch_dims);
  const std::optional<int64_t> given_axis = in.integer(2);
  if (!given_axis) {
    const int64_t rank = std::ssize(data) + std::ssize(indices) - 1 - batch_dims;
    return {in[0].with_shape(Shape::unknown_of_rank(rank))};
  }
  const int64_t axis = normalize_axis(*given_axis, std::ssize(data));
  require(batch_dims <= axis, "axis {} is one of the {} batch axes", axis, batch_dims);
  Dims dims(data.begin(), data.begin() + axis);
  dims.insert(dims.end(), indices.begin() + batch_dims, indices.end());
  dims.insert(dims.end(), data.begin() + axis + 1, data.end());
  return {in[0].with_shape(dims)};
}

void evaluate_gather(const Evaluation& run) {
  const Tensor& data = run.inputs[0];
  const Ints indices = run.ints(1);
  const AroundAxis around(data.dims(), to_integer(run.inputs[2]));
  const int64_t batch_dims = gather_batch_dims(run.attrs, run.inputs[1].rank());
  const int64_t batches = element_count(std::span(data.dims()).first(batch_dims));
  const int64_t per_batch = std::ssize(indices) / batches;
  int64_t position = 0;
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    const int64_t batch = outer / (around.outer / batches);
    for (const int64_t index : std::span(indices).subspan(batch * per_batch, per_batch)) {
      const int64_t row = outer * around.length + checked_index(index, around.length);
      copy_elements(data, row * around.inner, run.outputs[0], position, around.inner);
      position += around.inner;
    }
  }
}

/// The runs of `data` that some indices address, one after another. A gather reads them and a
/// scatter writes them.
struct Places {
  Ints offsets;
  int64_t run = 1;
};

Places element_places(const Evaluation& run, int64_t given_axis) {
  const Tensor& data = run.inputs[0];
  const Ints& dims = run.inputs[1].dims();
  const int64_t axis = normalize_axis(given_axis, data.rank());
  Ints strides = strides_of(data.dims());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  Places places{run.ints(1)};
  Ints index(dims.size());
  for (int64_t& offset : places.offsets) {
    offset = offset_of(index, strides) + checked_index(offset, data.dim(axis)) * axis_stride;
    advance(index, dims);
  }
  return places;
}

Places coordinate_places(const Evaluation& run, int64_t batch_dims) {
  const Tensor& data = run.inputs[0];
  const Tensor& indices = run.inputs[1];
  const int64_t depth = indices.dim(-1);
  const std::span dims(data.dims());
  const int64_t count = element_count(std::span(indices.dims()).first(indices.rank() - 1));
  const int64_t batches = element_count(dims.first(batch_dims));
  const Ints coordinates = run.ints(1);
  Places places{Ints(count), element_count(dims.subspan(batch_dims + depth))};
  for (int64_t i = 0; i < count; ++i) {
    int64_t row = i / (count / batches);
    for (int64_t level = 0; level < depth; ++level) {
      const int64_t size = dims[batch_dims + level];
      row = row * size + checked_index(coordinates[i * depth + level], size);
    }
    places.offsets[i] = row * places.run;
  }
  return places;
}

void gather_places(const Evaluation& run, const Places& places) {
  int64_t position = 0;
  for (const int64_t offset : places.offsets) {
    copy_elements(run.inputs[0], offset, run.outputs[0], position, places.run);
    position += places.run;
  }
}

template <class T>
T combine(ScatterReduction reduction, T old, T update) {
  using Safe = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  switch (reduction) {
    case ScatterReduction::sum:
      return static_cast<T>(static_cast<Safe>(old) + static_cast<Safe>(update));
    case ScatterReduction::prod:
      return static_cast<T>(static_cast<Safe>(old) * static_cast<Safe>(update));
    case ScatterReduction::min:
      return std::min(old, update);
    default:
      return std::max(old, update);
  }
}

void scatter_places(const Evaluation& run, const Places& places) {
  const Tensor& data = run.inputs[0];
  const ScatterReduction reduction = run.attrs[attr::reduction];
  if (reduction == ScatterReduction::none) {
    copy_elements(data, 0, run.outputs[0], 0, data.size());
    int64_t position = 0;
    for (const int64_t offset : places.offsets) {
      copy_elements(run.inputs[2], position, run.outputs[0], offset, places.run);
      position += places.run;
    }
    return;
  }
  elementwise::with_wide_type<elementwise::Domain::numbers>(data.type(), [&]<class T>(T) {
    const Tensor result = convert(data, element_type_of<T>()).clone();
    const std::vector<T> updates = to_vector<T>(run.inputs[2]);
    auto update = updates.begin();
    for (const int64_t offset : places.offsets) {
      for (T& element : result.elements<T>().subspan(offset, places.run)) {
        element = combine(reduction, element, *update++);
      }
    }
    run.store(result);
  });
}

/// The shape of what GatherElements reads and ScatterElementsUpdate writes.
Shape elements_shape(const Inference& in, std::optional<int64_t> given_axis) {
  in.require_integer(1);
  const Shape& data = in.shape(0);
  const Shape& indices = in.shape(1);
  if (!data.has_rank() || !indices.has_rank() || !given_axis) return indices;
  require(data.rank() == indices.rank(), "data and indices differ in rank");
  const int64_t axis = normalize_axis(*given_axis, data.rank());
  for (int64_t other = 0; other < data.rank(); ++other) {
    require(other == axis || is_less(data[other], indices[other]) != true,
            "the indices are longer than the data on axis {}", other);
  }
  return indices;
}

/// The shape of what GatherND reads and ScatterNDUpdate writes.
Shape coordinates_shape(const Inference& in, int64_t batch_dims) {
  in.require_integer(1);
  const Shape& data = in.shape(0);
  const Shape& indices = in.shape(1);
  if (!data.has_rank() || !indices.has_rank() || !indices[-1].is_static()) return Shape::unranked();
  require_same_batch(data, indices, batch_dims);
  const int64_t addressed = batch_dims + indices[-1].value();
  require(batch_dims < indices.rank() && addressed <= data.rank(),
          "the indices address {} axes of {}", addressed, data.rank());
  Dims dims(indices.dims().begin(), indices.dims().end() - 1);
  dims.insert(dims.end(), data.dims().begin() + addressed, data.dims().end());
  return dims;
}

ValueTypes infer_scatter(const Inference& in, const Shape& addressed) {
  require(in[2].element == in[0].element, "the updates must have the data's type");
  const Shape& updates = in.shape(2);
  require(!addressed.has_rank() || !updates.has_rank() ||
              std::ranges::equal(addressed.dims(), updates.dims(), may_equal),
          "the updates must have the shape {}", addressed);
  return {in[0].with_shape(in.shape(0))};
}

ValueTypes infer_one_hot(const Inference& in) {
  in.require_integer(0);
  const ElementType element = in.common_element(2);
  if (!in.shape(0).has_rank()) return {{element, Shape::unranked()}};
  const std::optional<Dims> depth = in.dims(1);
  require(!depth || depth->size() == 1, "the depth must be a scalar");
  Dims dims = in.shape(0).dims();
  const int64_t axis = normalize_axis(in.attrs[attr::axis], std::ssize(dims) + 1);
  dims.insert(dims.begin() + axis, depth ? as_size(depth->front()) : Dim::unknown());
  return {{element, dims}};
}

void evaluate_one_hot(const Evaluation& run) {
  const Ints dims = run.outputs[0].dims();
  const AroundAxis around(dims, run.attrs[attr::axis]);
  const Tensor on = run.inputs[2].reshaped({});
  run.outputs[0] = broadcast_to(run.inputs[3].reshaped({}), dims).clone();
  const Ints indices = run.ints(0);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < 0 || indices[i] >= around.length) continue;
    const int64_t row = i / around.inner * around.length + indices[i];
    copy_elements(on, 0, run.outputs[0], row * around.inner + i % around.inner);
  }
}

ValueTypes infer_non_zero(const Inference& in) {
  const Dim rank = in.ranked() ? std::max<int64_t>(in.shape(0).rank(), 1) : Dim::unknown();
  return {{in.attrs[attr::output_type], {rank, Dim::unknown()}}};
}

void evaluate_non_zero(const Evaluation& run) {
  const Tensor truths = convert(run.inputs[0], ElementType::boolean);
  const Ints dims = truths.rank() == 0 ? Ints{1} : truths.dims();
  Ints found;
  Ints index(dims.size());
  for (const uint8_t truth : truths.elements<uint8_t>()) {
    if (truth != 0) found.insert(found.end(), index.begin(), index.end());
    advance(index, dims);
  }
  const int64_t rank = std::ssize(dims);
  run.store(transposed(Tensor::of({std::ssize(found) / rank, rank}, found), {1, 0}));
}

}  // namespace

const OpDef& Gather = define({
    .name = "Gather",
    .opset = 8,
    .inputs = {3},
    .backend_attrs = {{attr::batch_dims, 0}},
    .traits = {.moves_data = true},
    .infer = infer_gather,
    .evaluate = evaluate_gather,
});

const OpDef& GatherElements = define({
    .name = "GatherElements",
    .opset = 6,
    .inputs = {2},
    .backend_attrs = {{attr::axis, 0}},
    .traits = {.moves_data = true},
    .infer = [](const Inference& in) -> ValueTypes {
      return {in[0].with_shape(elements_shape(in, in.attrs[attr::axis]))};
    },
    .evaluate =
        [](const Evaluation& run) {
          gather_places(run, element_places(run, run.attrs[attr::axis]));
        },
});

const OpDef& GatherND = define({
    .name = "GatherND",
    .opset = 8,
    .inputs = {2},
    .backend_attrs = {{attr::batch_dims, 0}},
    .traits = {.moves_data = true},
    .infer = [](const Inference& in) -> ValueTypes {
      return {in[0].with_shape(coordinates_shape(in, in.attrs[attr::batch_dims]))};
    },
    .evaluate =
        [](const Evaluation& run) {
          gather_places(run, coordinate_places(run, run.attrs[attr::batch_dims]));
        },
});

const OpDef& ScatterElementsUpdate = define({
    .name = "ScatterElementsUpdate",
    .opset = 12,
    .inputs = {4},
    .backend_attrs = {{attr::reduction, ScatterReduction::none}},
    .infer =
        [](const Inference& in) { return infer_scatter(in, elements_shape(in, in.integer(3))); },
    .evaluate =
        [](const Evaluation& run) {
          scatter_places(run, element_places(run, to_integer(run.inputs[3])));
        },
});

const OpDef& ScatterNDUpdate = define({
    .name = "ScatterNDUpdate",
    .opset = 4,
    .inputs = {3},
    .backend_attrs = {AttrSpec(attr::reduction, ScatterReduction::none).since(15)},
    .infer = [](const Inference& in) { return infer_scatter(in, coordinates_shape(in, 0)); },
    .evaluate = [](const Evaluation& run) { scatter_places(run, coordinate_places(run, 0)); },
});

const OpDef& OneHot = define({
    .name = "OneHot",
    .opset = 1,
    .inputs = {4},
    .backend_attrs = {attr::axis},
    .infer = infer_one_hot,
    .evaluate = evaluate_one_hot,
});

const OpDef& NonZero = define({
    .name = "NonZero",
    .opset = 3,
    .backend_attrs = {{attr::output_type, ElementType::i64}},
    .infer = infer_non_zero,
    .evaluate = evaluate_non_zero,
});

}  // namespace decant::ops
