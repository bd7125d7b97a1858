#include "decant/backends/cpu/kernels/vector/math.h"

namespace decant::cpu::DECANT_ISA {
namespace {

// Where the parts of a bundle lie: `count` numbers each, in the input and in the output.
struct Places {
  const float* in[Bundle::kSize];
  float* out[Bundle::kSize];
  int64_t count;
};

template <typename Function>
HWY_INLINE void map_bundle(const Function& function, const Places& places) {
  Bundle values;
  DECANT_UNROLL
  for (int i = 0; i < Bundle::kSize; ++i) {
    values.parts[i] = load(places.in[i], places.count);
  }
  values = function(values);
  DECANT_UNROLL
  for (int i = 0; i < Bundle::kSize; ++i) {
    store(values.parts[i], places.out[i], places.count);
  }
}

// Maps a column of vectors of `count` numbers each. A last, short bundle repeats its last row.
template <typename Function>
HWY_NOINLINE HWY_FLATTEN void map_column(Function function, ConstRows in, Rows out, int64_t rows,
                                         int64_t count) {
  int64_t row = 0;
  for (; count >= kLanes && row + Bundle::kSize <= rows; row += Bundle::kSize) {
    map_bundle(function, {{in.row(row), in.row(row + 1), in.row(row + 2), in.row(row + 3)},
                          {out.row(row), out.row(row + 1), out.row(row + 2), out.row(row + 3)},
                          kLanes});
  }
  for (; row < rows; row += Bundle::kSize) {
    Places places{.count = count};
    for (int i = 0; i < Bundle::kSize; ++i) {
      places.in[i] = in.row(std::min(row + i, rows - 1));
      places.out[i] = out.row(std::min(row + i, rows - 1));
    }
    map_bundle(function, places);
  }
}

// Bundles run along the rows as far as they fill them, and down the columns that remain.
template <typename Function>
void map(Function function, ConstRows in, Rows out, Extent extent) {
  if (in.stride == extent.columns && out.stride == extent.columns) {
    extent = {1, extent.rows * extent.columns};
  }
  const int64_t vectors = extent.columns / (extent.rows == 1 ? kLanes : Bundle::kFloats) *
                          (extent.rows == 1 ? 1 : Bundle::kSize);
  for (int64_t row = 0; vectors > 0 && row < extent.rows; ++row) {
    map_column(function, {in.row(row), kLanes}, {out.row(row), kLanes}, vectors, kLanes);
  }
  for (int64_t column = vectors * kLanes; column < extent.columns; column += kLanes) {
    map_column(function, in.from(0, column), out.from(0, column), extent.rows,
               extent.columns - column);
  }
}

template <bool kLeftRepeats, bool kRightRepeats, typename Function>
void combine_rows(Function function, ConstRows left, ConstRows right, Rows out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* a = left.row(row);
    const float* b = right.row(row);
    float* result = out.row(row);
    const Vector first_a = splat(*a);
    const Vector first_b = splat(*b);
    const auto step = [&](int64_t at, int64_t count) {
      store(function(kLeftRepeats ? first_a : load(a + at, count),
                     kRightRepeats ? first_b : load(b + at, count)),
            result + at, count);
    };
    int64_t column = 0;
    for (; column + kLanes <= extent.columns; column += kLanes) {
      step(column, kLanes);
    }
    if (column < extent.columns) step(column, extent.columns - column);
  }
}

template <typename Function>
void combine(Function function, const Operand& left, const Operand& right, Rows out,
             Extent extent) {
  if (left.repeats && right.repeats) {
    combine_rows<true, true>(function, left.rows, right.rows, out, extent);
  } else if (left.repeats) {
    combine_rows<true, false>(function, left.rows, right.rows, out, extent);
  } else if (right.repeats) {
    combine_rows<false, true>(function, left.rows, right.rows, out, extent);
  } else {
    combine_rows<false, false>(function, left.rows, right.rows, out, extent);
  }
}

}  // namespace

void unary(const Unary& function, ConstRows in, Rows out, Extent extent) {
  const float alpha = function.alpha;
  const float beta = function.beta;
  const auto apply = [&](auto of_bundle) { map(of_bundle, in, out, extent); };
  const auto apply_each = [&](auto of_vector) {
    apply([=](const Bundle& x) { return each(of_vector, x); });
  };
  switch (function.kind) {
    case UnaryKind::identity:
      return in.data == out.data ? void() : copy(in, out, extent);
    case UnaryKind::clamp:
      return apply([=](const Bundle& x) { return clamp(x, alpha, beta); });
    case UnaryKind::leaky_relu:
      return apply([=](const Bundle& x) { return if_below(x, 0.0f, x * alpha, x); });
    case UnaryKind::elu:
      return apply([=](const Bundle& x) { return elu(x, alpha); });
    case UnaryKind::sigmoid:
      return apply([](const Bundle& x) { return 1.0f / one_plus_exp(x, -1.0f); });
    case UnaryKind::hard_sigmoid:
      return apply([](const Bundle& x) { return hard_sigmoid(x); });
    case UnaryKind::swish:
      return apply([](const Bundle& x) { return x / one_plus_exp(x, -1.0f); });
    case UnaryKind::hard_swish:
      return apply([](const Bundle& x) { return x * hard_sigmoid(x); });
    case UnaryKind::gelu_erf:
      return apply([](const Bundle& x) { return gelu_erf(x); });
    case UnaryKind::gelu_tanh:
      return apply([](const Bundle& x) { return gelu_tanh(x); });
    case UnaryKind::tanh:
      return apply([](const Bundle& x) { return tanh(x); });
    case UnaryKind::erf:
      return apply([](const Bundle& x) { return erf(x); });
    case UnaryKind::exp:
      return apply([](const Bundle& x) { return exp(x); });
    case UnaryKind::sqrt:
      return apply_each([](Vector x) { return hn::Sqrt(x); });
    case UnaryKind::square:
      return apply_each([](Vector x) { return x * x; });
    case UnaryKind::cube:
      return apply_each([](Vector x) { return x * x * x; });
    case UnaryKind::abs:
      return apply_each([](Vector x) { return hn::Abs(x); });
    case UnaryKind::negative:
      return apply_each([](Vector x) { return hn::Neg(x); });
    case UnaryKind::floor:
      return apply_each([](Vector x) { return hn::Floor(x); });
    case UnaryKind::ceiling:
      return apply_each([](Vector x) { return hn::Ceil(x); });
  }
}

void hide(Strided<const uint8_t> keep, Rows scores, Extent extent) {
  const hn::RebindToSigned<Floats> integers;
  const hn::Rebind<uint8_t, Floats> bytes;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* flags = keep.row(row);
    float* values = scores.row(row);
    int64_t at = 0;
    for (; at + kLanes <= extent.columns; at += kLanes) {
      const auto hidden =
          hn::PromoteTo(integers, hn::LoadU(bytes, flags + at)) == hn::Zero(integers);
      store(hn::IfThenElse(hn::RebindMask(Floats(), hidden), splat(-kInfinity), load(values + at)),
            values + at);
    }
    for (; at < extent.columns; ++at) {
      if (flags[at] == 0) values[at] = -kInfinity;
    }
  }
}

void binary(Binary operation, const Operand& left, const Operand& right, Rows out, Extent extent) {
  const auto apply = [&](auto function) { combine(function, left, right, out, extent); };
  switch (operation) {
    case Binary::add:
      return apply([](Vector a, Vector b) { return a + b; });
    case Binary::subtract:
      return apply([](Vector a, Vector b) { return a - b; });
    case Binary::multiply:
      return apply([](Vector a, Vector b) { return a * b; });
    case Binary::divide:
      return apply([](Vector a, Vector b) { return a / b; });
    case Binary::maximum:
      return apply([](Vector a, Vector b) { return maximum(a, b); });
    case Binary::minimum:
      return apply([](Vector a, Vector b) { return minimum(a, b); });
    case Binary::prelu:
      return apply([](Vector a, Vector b) { return hn::IfThenElse(a < splat(0), a * b, a); });
  }
}

}  // namespace decant::cpu::DECANT_ISA
