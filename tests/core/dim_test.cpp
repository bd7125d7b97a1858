#include <array>
#include <random>

#include "decant/ir/ops/movement.h"
#include "decant/ir/shape.h"
#include "refusal.h"

namespace decant {
namespace {

TEST(Dim, EqualExpressionsHaveOneForm) {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(a + b - a, b);
  EXPECT_EQ(floor_div(a * b * 12, b * 4), a * 3);
  EXPECT_EQ(floor_div(a + 5, 2), floor_div(a + 1, 2) + 2);
  EXPECT_EQ(*broadcast(*broadcast(a, b), a), *broadcast(b, a));
  EXPECT_NE(a, Dim::symbol("a"));
}

TEST(Dim, OverflowIsUnknownRatherThanWrong) {
  EXPECT_FALSE((Dim(INT64_MAX) + 1).is_static());
  EXPECT_FALSE((Dim(INT64_MAX) * 2).is_static());
}

/// A symbolic expression beside its value at every assignment of two symbols in [0, 6).
struct Sampled {
  Dim dim;
  std::array<int64_t, 36> values;
};

Sampled combine(const Sampled& x, const Sampled& y, unsigned operation) {
  const auto apply = [&](const Dim& a, const Dim& b) {
    const std::array results{a + b, a - b, a * b, min(a, b), max(a, b), floor_div(a, 3)};
    return results[operation % results.size()];
  };
  Sampled result{apply(x.dim, y.dim)};
  for (size_t i = 0; i < result.values.size(); ++i) {
    result.values[i] = apply(x.values[i], y.values[i]).value();
  }
  return result;
}

void expect_true_claims(const Sampled& x, const Sampled& y) {
  const std::optional<bool> less = is_less(x.dim, y.dim);
  for (size_t i = 0; i < x.values.size(); ++i) {
    const int64_t a = x.values[i];
    const int64_t b = y.values[i];
    ASSERT_TRUE(x.dim.bounds().min <= a && a <= x.dim.bounds().max) << to_string(x.dim);
    ASSERT_EQ(less.value_or(a < b), a < b) << to_string(x.dim) << " < " << to_string(y.dim);
    ASSERT_TRUE(a == b ? may_equal(x.dim, y.dim) : x.dim != y.dim);
  }
}

TEST(Dim, ClaimsAboutRandomExpressionsHold) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<Sampled> pool{{Dim::symbol("a", {0, 5})}, {Dim::symbol("b")}, {2}, {-1}};
    for (int64_t i = 0; i < 36; ++i) {
      pool[0].values[i] = i / 6;
      pool[1].values[i] = i % 6;
    }
    pool[2].values.fill(2);
    pool[3].values.fill(-1);
    const auto any = [&] { return pool[random() % pool.size()]; };
    for (int step = 0; step < 8; ++step) {
      const Sampled first = any();
      const Sampled second = any();
      pool.push_back(combine(first, second, random()));
      expect_true_claims(pool.back(), any());
    }
  }
}

TEST(Dim, SlicesOfAnUnknownSizeAgreeWithConcreteOnes) {
  const Ints bounds{INT64_MIN, -9, -2, -1, 0, 1, 3, 9, INT64_MAX};
  for (const int64_t start : bounds) {
    for (const int64_t stop : bounds) {
      for (const int64_t step : {-2, -1, 1, 3}) {
        const Shape count{resolve_slice(Dim::unknown(), start, stop, step).count};
        for (const int64_t size : {0, 1, 4, 20}) {
          ASSERT_TRUE(count.accepts({resolve_slice(size, start, stop, step).count.value()}));
        }
      }
    }
  }
}

TEST(Shape, ParsesEveryFormOfDimension) {
  EXPECT_EQ(to_string(parse_shape("[ 1, ?,-1, 2..5, ..7, 3.. ]")), "[1,?,?,2..5,..7,3..]");
  EXPECT_EQ(parse_shape("").rank(), 0);
  EXPECT_FALSE(parse_shape("...").has_rank());
  for (const char* malformed : {"1,", "5..2", "-3", "1.5", "a"}) {
    EXPECT_TRUE(refuses([&] { parse_shape(malformed); }, malformed));
  }
}

}  // namespace
}  // namespace decant
