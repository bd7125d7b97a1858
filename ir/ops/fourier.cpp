#include "decant/ir/ops/fourier.h"

#include <algorithm>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "decant/ir/error.h"
#include "decant/ir/strided.h"

namespace decant {
namespace {

using Complex = std::complex<double>;

struct Transform {
  bool is_inverse;
  /// Whether the signal is real, and so the spectrum symmetric and stored by its first half.
  bool is_real;

  bool takes_complex() const { return is_inverse || !is_real; }
  bool gives_complex() const { return !is_inverse || !is_real; }
};

/// What happens on one axis: the length of the transform, and how much of the result is kept.
struct Lengths {
  Lengths(const Transform& transform, bool is_last, const Dim& size, const Dim& requested) {
    const bool is_halved = transform.is_real && is_last;
    signal = is_halved && transform.is_inverse ? (size - 1) * 2 : size;
    if (requested != -1) signal = may_equal(requested, -1) ? Dim::unknown() : requested;
    kept = is_halved && !transform.is_inverse ? floor_div(signal, 2) + 1 : signal;
  }

  Dim signal;
  Dim kept;
};

ValueTypes infer_transform(const Inference& in, const Transform& transform) {
  const ElementType type = in.common_float(0, 1);
  if (!in.shape(0).has_rank()) return {{type, Shape::unranked()}};
  Dims dims = in.shape(0).dims();
  if (transform.takes_complex()) {
    require(!dims.empty() && may_equal(dims.back(), 2), "complex data needs a last axis of size 2");
    dims.pop_back();
  }
  const std::optional<Ints> listed = in.ints(1);
  const std::optional<Dims> requested =
      in.count() > 2 ? in.dims(2) : Dims(listed ? listed->size() : 0, -1);
  if (listed && requested) {
    const Ints axes = normalize_axes(*listed, std::ssize(dims));
    require(!axes.empty() && axes.size() == requested->size(),
            "expected one signal size for each of the axes {}", axes);
    for (size_t i = 0; i < axes.size(); ++i) {
      const Lengths lengths(transform, i + 1 == axes.size(), dims[axes[i]], (*requested)[i]);
      require(lengths.signal.bounds().max > 0, "a signal cannot have the size {}", lengths.signal);
      dims[axes[i]] = lengths.kept;
    }
  } else {
    dims = Shape::unknown_of_rank(std::ssize(dims)).dims();
  }
  if (transform.gives_complex()) dims.emplace_back(2);
  return {{type, dims}};
}

struct ComplexTensor {
  Ints dims;
  std::vector<Complex> elements;
};

ComplexTensor transform_axis(const ComplexTensor& data, int64_t axis, const Lengths& lengths,
                             bool is_inverse, bool mirrors) {
  const AroundAxis around(data.dims, axis);
  const int64_t signal = lengths.signal.value();
  const int64_t kept = lengths.kept.value();
  const int64_t taken = std::min(around.length, mirrors ? signal / 2 + 1 : signal);
  ComplexTensor result{data.dims};
  result.dims[axis] = kept;
  result.elements.resize(element_count(result.dims));

  Eigen::FFT<double> fft;
  std::vector<Complex> line(signal);
  std::vector<Complex> transformed(signal);
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    for (int64_t inner = 0; inner < around.inner; ++inner) {
      for (int64_t i = 0; i < taken; ++i) {
        line[i] = data.elements[(outer * around.length + i) * around.inner + inner];
        if (mirrors && i > 0) line[signal - i] = std::conj(line[i]);
      }
      if (signal == 1) {
        transformed = line;  // Eigen cannot transform a single point.
      } else if (is_inverse) {
        fft.inv(transformed.data(), line.data(), signal);
      } else {
        fft.fwd(transformed.data(), line.data(), signal);
      }
      for (int64_t i = 0; i < kept; ++i) {
        result.elements[(outer * kept + i) * around.inner + inner] = transformed[i];
      }
    }
  }
  return result;
}

void evaluate_transform(const Evaluation& run, const Transform& transform) {
  const Tensor input = run.reals(0);
  ComplexTensor data{input.dims()};
  if (transform.takes_complex()) {
    data.dims.pop_back();
    data.elements.assign(input.data<Complex>(), input.data<Complex>() + input.size() / 2);
  } else {
    data.elements.assign(input.data<double>(), input.data<double>() + input.size());
  }

  const Ints axes = normalize_axes(run.ints(1), std::ssize(data.dims));
  const Ints requested = run.inputs.size() > 2 ? run.ints(2) : Ints(axes.size(), -1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool is_last = i + 1 == axes.size();
    const Lengths lengths(transform, is_last, data.dims[axes[i]], requested[i]);
    data = transform_axis(data, axes[i], lengths, transform.is_inverse,
                          is_last && !transform.gives_complex());
  }

  const Tensor output(ElementType::f64, run.outputs[0].dims());
  if (transform.gives_complex()) {
    std::ranges::copy(data.elements, output.data<Complex>());
  } else {
    std::ranges::transform(data.elements, output.data<double>(),
                           [](Complex z) { return z.real(); });
  }
  run.store(output);
}

template <bool IsInverse, bool IsReal>
const OpDef& define_transform(std::string_view name, int opset) {
  return define({
      .name = name,
      .opset = opset,
      .inputs = {2, 3},
      .infer = [](const Inference& in) { return infer_transform(in, {IsInverse, IsReal}); },
      .evaluate = [](const Evaluation& run) { evaluate_transform(run, {IsInverse, IsReal}); },
  });
}

}  // namespace

namespace ops {

const OpDef& DFT = define_transform</*IsInverse=*/false, /*IsReal=*/false>("DFT", 7);
const OpDef& IDFT = define_transform</*IsInverse=*/true, /*IsReal=*/false>("IDFT", 7);
const OpDef& RDFT = define_transform</*IsInverse=*/false, /*IsReal=*/true>("RDFT", 9);
const OpDef& IRDFT = define_transform</*IsInverse=*/true, /*IsReal=*/true>("IRDFT", 9);

}  // namespace ops
}  // namespace decant
