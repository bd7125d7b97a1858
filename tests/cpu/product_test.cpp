#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "fixture.h"

namespace decant::cpu {
namespace {

Value* linear(TestModel& model, Value* x, int64_t columns, bool transposed = false) {
  const int64_t depth = x->shape()[-1].value();
  Value* weights = model.weights(transposed ? Ints{columns, depth} : Ints{depth, columns});
  Value* product = model.op(ops::MatMul, {x, weights}, {{attr::transpose_b, transposed}});
  return model.add(product, model.weights({columns}));
}

TEST(MatMul, EveryRaggedTile) {
  for (int64_t rows = 1; rows <= 20; ++rows) {
    TestModel model;
    for (const int64_t columns : {1, 3, 8, 15, 16, 17, 33, 48, 63, 64, 70}) {
      Value* y = linear(model, model.input({rows, rows + columns % 5}), columns, rows % 2 == 0);
      model.output(model.op(ops::Relu, {model.add(y, model.input({rows, columns}))}));
    }
    model.check();
  }
}

TEST(MatMul, LargeProductsKeepTheirTailInOneStep) {
  for (const Ints& size : {Ints{1, 1500, 1100}, {130, 900, 75}, {700, 40, 30}, {290, 400, 310}}) {
    TestModel model;
    Value* y = linear(model, model.input({1, size[0], size[1]}), size[2]);
    y = model.add(model.multiply(y, model.weights({size[2]})), model.input({1, size[0], size[2]}));
    EXPECT_EQ(model.check(model.op(ops::Gelu, {y})), "matmul");
  }
}

TEST(MatMul, RunTimeOperandsBroadcastAndTranspose) {
  const std::vector<std::pair<Ints, Ints>> shapes = {{{2, 1, 13, 450}, {3, 450, 21}},
                                                     {{4, 7, 9}, {9, 70}},
                                                     {{5, 9}, {2, 9, 1}},
                                                     {{9}, {3, 9, 4}},
                                                     {{2, 5, 9}, {9}},
                                                     {{9}, {9}},
                                                     {{3, 1}, {1, 5}},
                                                     {{2, 0}, {0, 3}},
                                                     {{0, 4, 8}, {0, 8, 4}}};
  for (const auto& shape : shapes) {
    for (const int flags : {0, 1, 2, 3}) {
      auto [a, b] = shape;
      if (flags & 1 && a.size() > 1) std::iter_swap(a.end() - 2, a.end() - 1);
      if (flags & 2 && b.size() > 1) std::iter_swap(b.end() - 2, b.end() - 1);
      SCOPED_TRACE(concat("{} by {}, flags {}", a, b, flags));
      TestModel model;
      model.check(
          model.op(ops::MatMul, {model.input(a), model.input(b)},
                   {{attr::transpose_a, (flags & 1) != 0}, {attr::transpose_b, flags > 1}}));
    }
  }
}

TEST(Attention, HeadsAreOnlyStrides) {
  TestModel model;
  Value* x = model.multiply(model.input({2, 53, 30}), model.scalar(0.2, ElementType::f32));
  Values heads;
  for (int projection = 0; projection < 3; ++projection) {
    heads.push_back(
        model.transpose(model.reshape(linear(model, x, 30), {0, 0, 3, 10}), {0, 2, 1, 3}));
  }
  heads.push_back(model.input({2, 1, 1, 53}));
  Value* y = model.transpose(model.op(ops::ScaledDotProductAttention, heads), {0, 2, 1, 3});
  EXPECT_EQ(model.check(linear(model, model.reshape(y, {0, 0, 30}), 30)),
            "elementwise,matmul,attention,matmul");
}

TEST(Attention, MasksOfEveryKind) {
  for (const int64_t queries : {1, 3, 8, 101}) {
    for (const int64_t keys : {1, 19, 410}) {
      TestModel model;
      const Values operands{model.input({1, 2, queries, 13}), model.input({2, 1, keys, 13}),
                            model.input({keys, 21})};
      const auto attend = [&](const Values& more, bool causal = false) {
        Values all = operands;
        all.insert(all.end(), more.begin(), more.end());
        model.output(model.op(ops::ScaledDotProductAttention, all, {{attr::causal, causal}}));
      };
      attend({});
      attend({}, true);
      attend({model.input({queries, 1})});
      attend({model.input({2, queries, keys}), model.scalar(0.7, ElementType::f32)});
      attend({model.op(ops::Less,
                       {model.input({queries, keys}), model.scalar(0.5, ElementType::f32)})});
      model.check();
    }
  }
}

}  // namespace
}  // namespace decant::cpu
