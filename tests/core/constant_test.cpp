#include <cmath>
#include <fstream>

#include "decant/ir/convert.h"
#include "decant/ir/interpreter.h"
#include "decant/ir/text.h"
#include "decant/passes/optimize.h"
#include "refusal.h"

namespace decant {
namespace {

using enum ElementType;

std::vector<uint8_t> stored_bytes(ElementType type, const Ints& numbers) {
  const Constant constant(convert(Tensor::of({std::ssize(numbers)}, numbers), type));
  std::vector<uint8_t> bytes(constant.byte_size());
  constant.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string write_file(const std::string& name, const std::string& bytes) {
  std::string path = testing::TempDir() + name;
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

TEST(Constant, PacksNarrowTypesAsIrDoes) {
  using Bytes = std::vector<uint8_t>;
  EXPECT_EQ(stored_bytes(u4, {1, 2, 3, 4}), (Bytes{0x21, 0x43}));
  EXPECT_EQ(stored_bytes(i4, {-1, 2, -8}), (Bytes{0x2F, 0x08}));
  EXPECT_EQ(stored_bytes(u2, {3, 2, 1, 0}), Bytes{0x1B});
  EXPECT_EQ(stored_bytes(u1, {1, 1, 0, 0, 0, 0, 0, 1}), Bytes{0xC1});
}

TEST(Constant, UnpacksAnyRangeOfAFile) {
  const auto file = File::open(write_file("decant_nibbles", "\x55\x2F\x78"));
  const Constant nibbles(i4, {4}, file_range(file, 1));
  EXPECT_EQ(to_vector<int64_t>(nibbles.load()), (Ints{-1, 2, -8, 7}));
  EXPECT_EQ(to_vector<int64_t>(nibbles.load(1, 2)), (Ints{2, -8}));
}

TEST(Constant, NoticesThatItsFileHasChanged) {
  const Constant bytes(u8, {4}, file_range(File::open(write_file("decant_changing", "abcd")), 0));
  write_file("decant_changing", "ab");
  EXPECT_TRUE(refuses([&] { bytes.load(); }, "has changed"));
}

TEST(Convert, EverySmallFloatSurvivesARoundTrip) {
  for (const ElementType type : {nf4, f4e2m1, f8e4m3, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f8e8m0}) {
    for (int code = 0; code < 1 << bit_width(type); ++code) {
      auto stored = static_cast<uint8_t>(code);
      const Tensor real = convert(Tensor(type, {}, &stored), f64);
      if (std::isnan(to_real(real))) continue;
      EXPECT_EQ(*convert(real, type).data<uint8_t>(), code) << to_string(type);
    }
  }
}

TEST(Convert, RoundsADoubleToHalfOnlyOnce) {
  const double just_over_a_tie = 1 + 0x1p-11 + 0x1p-40;
  EXPECT_EQ(to_real(convert(Tensor::of({}, Reals{just_over_a_tie}), f16)), 1 + 0x1p-10);
}

TEST(Folding, ALargeResultIsComputedWhenItIsRead) {
  const Graph original = parse_graph(R"(graph () {
    codes = u4[150,7,61] {0, 3, 15, 7, 9, 1, 12}
    reals = Convert(codes, destination_type=f32)
    centered = Subtract(reals, f32[61] {8, 7, 6})
    weights = Multiply(centered, f32[150,7,1] {0.5, -2, 3, 0.25})
    return weights
  })");
  Graph graph = original.clone();
  optimize(graph, {.for_execution = true});
  const Constant* folded = graph.results()[0]->input(0)->constant();
  ASSERT_NE(folded, nullptr);
  EXPECT_EQ(folded->source()->resident(), nullptr);
  const Constant expected(interpret(original, {})[0]);
  EXPECT_EQ(*folded, expected);
  EXPECT_EQ(Constant(folded->load(12345, 20000)), Constant(expected.load(12345, 20000)));
}

}  // namespace
}  // namespace decant
