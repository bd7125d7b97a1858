#include "decant/ir/ops/control_flow.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/recurrent.h"
#include "fixture.h"

namespace decant::cpu {
namespace {

TEST(Recurrence, EveryCellInEveryDirectionWithRaggedLengths) {
  struct Case {
    const OpDef& op;
    int64_t gates;
    int64_t biases;
    Attributes attrs;
  };
  const Case cases[] = {
      {ops::RNNSequence, 1, 1, {{attr::activations, {"relu"}}, {attr::clip, 0.8}}},
      {ops::GRUSequence, 3, 3},
      {ops::GRUSequence, 3, 4, {{attr::linear_before_reset, true}}},
      {ops::LSTMSequence, 4, 4},
      {ops::LSTMSequence, 4, 4, {{attr::clip, 1.5}}},
  };
  constexpr int64_t kSize = 19;
  for (const auto& [op, gates, biases, attrs] : cases) {
    for (const Direction direction :
         {Direction::forward, Direction::reverse, Direction::bidirectional}) {
      SCOPED_TRACE(op.name);
      const int64_t directions = direction == Direction::bidirectional ? 2 : 1;
      TestModel model;
      Values inputs{model.transpose(model.input({5, 3, 11}), {1, 0, 2}),
                    model.input({3, directions, kSize})};
      if (&op == &ops::LSTMSequence) inputs.push_back(model.input({3, directions, kSize}));
      inputs.insert(inputs.end(), {model.input(Tensor::of<int32_t>({3}, {2, 5, 0})),
                                   model.weights({directions, gates * kSize, 11}),
                                   model.weights({directions, gates * kSize, kSize}),
                                   model.weights({directions, biases * kSize})});
      const Attributes all =
          Attributes(attrs).set({attr::hidden_size, kSize}).set({attr::direction, direction});
      for (Value* output : model.node(op, inputs, all)->outputs()) {
        model.output(output);
      }
      EXPECT_TRUE(model.check().ends_with("matmul,recurrence"));
    }
  }
}

TEST(ControlFlow, BodiesRunWithKernels) {
  TestModel step;
  step.input(Tensor::of<int64_t>({}, {0}));
  Value* next =
      step.op(ops::Tanh, {step.op(ops::MatMul, {step.input({2, 9}), step.weights({9, 9})})});
  for (Value* result : {step.scalar(1, ElementType::boolean), next, next}) {
    step.output(result);
  }

  TestModel model;
  const Node* loop =
      model.node(ops::Loop,
                 {model.input(Tensor::of<int64_t>({}, {3})), model.scalar(1, ElementType::boolean),
                  model.input({2, 9})},
                 {{attr::body, std::make_shared<Graph>(step.graph().clone())}, {attr::carried, 1}});
  model.output(loop->output(1));
  const std::string kernels = model.check(model.op(ops::Exp, {loop->output(0)}));
  EXPECT_EQ(kernels, "matmul,copy,matmul,copy,matmul,copy,elementwise");
}

}  // namespace
}  // namespace decant::cpu
