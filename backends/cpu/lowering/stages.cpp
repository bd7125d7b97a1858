#include "decant/backends/cpu/lowering/stages.h"

#include <algorithm>

#include "decant/backends/cpu/lowering/elementwise.h"

namespace decant::cpu {
namespace {

struct StageMatcher : Stage {
  // `given_zero_point` is that of the bytes which the tail's first node widens.
  static std::optional<Stage> after(const Lowering& lowering, Tail tail, float given_zero_point) {
    tail.take_affine(lowering);
    const int64_t channels = tail.result->shape()[tail.axis].value();
    tail.scale.resize(channels, 1);
    tail.bias.resize(channels, 0);
    for (int64_t channel = 0; given_zero_point != 0 && channel < channels; ++channel) {
      tail.bias[channel] += given_zero_point * tail.scale[channel];
    }
    StageMatcher stage{{std::move(tail)}};
    stage.take_addend(lowering);
    while (stage.take_clamp(lowering) || stage.take_scalar(lowering)) {
    }
    return stage.take_rounding(lowering) ? std::optional<Stage>(stage) : std::nullopt;
  }

 private:
  void take(const Link& link) {
    tail.nodes.push_back(link.node);
    tail.result = link.node->output();
  }

  void transform(float factor, float shift) {
    for (size_t channel = 0; channel < tail.scale.size(); ++channel) {
      tail.scale[channel] *= factor;
      tail.bias[channel] = tail.bias[channel] * factor + shift;
    }
    addend_step *= factor;
    low = low * factor + shift;
    high = high * factor + shift;
  }

  void take_addend(const Lowering& lowering) {
    const std::optional<Link> link = next_link(lowering, tail.result);
    if (!link || link->instruction.binary != Binary::add) return;
    const std::optional<Dequantized> other = Dequantized::of(link->operand);
    if (!other || !other->constant_step() || !other->constant_zero_point()) return;
    const bool is_in_memory =
        lowering.is_kept(other->bytes) || !lowering.is_taken(*other->widening);
    if (!is_in_memory || other->bytes->element() != ElementType::u8) return;
    if (other->bytes->shape() != tail.result->shape()) return;
    addend = other->bytes;
    addend_step = static_cast<float>(*other->constant_step());
    transform(1, static_cast<float>(-*other->constant_zero_point() * addend_step));
    take(*link);
  }

  bool take_clamp(const Lowering& lowering) {
    const std::optional<Link> link = next_link(lowering, tail.result);
    if (!link || link->instruction.unary.kind != UnaryKind::clamp) return false;
    narrow_to(link->instruction.unary.alpha, link->instruction.unary.beta);
    take(*link);
    return true;
  }

  void narrow_to(float least, float most) {
    low = std::min(std::max(low, least), most);
    high = std::min(std::max(high, least), most);
  }

  bool take_scalar(const Lowering& lowering) {
    const std::optional<Link> link = next_link(lowering, tail.result);
    if (!link || !link->operand || link->instruction.unary.kind != UnaryKind::identity)
      return false;
    if (!link->operand->scalar() || link->operand->rank() > tail.result->rank()) return false;
    const auto number = static_cast<float>(*link->operand->scalar());
    const auto& [binary, operand_first, unary] = link->instruction;
    const bool is_moderate = number > 1e-12f && number < 1e12f;
    if (binary == Binary::add || (binary == Binary::subtract && !operand_first)) {
      transform(1, binary == Binary::add ? number : -number);
    } else if (is_moderate &&
               (binary == Binary::multiply || (binary == Binary::divide && !operand_first))) {
      transform(binary == Binary::multiply ? number : 1 / number, 0);
    } else {
      return false;
    }
    take(*link);
    return true;
  }

  bool take_rounding(const Lowering& lowering) {
    Unary function;
    while (is_f32(tail.result)) {
      const std::optional<Link> link = next_link(lowering, tail.result);
      if (!link || !absorb(function, *link)) return false;
      take(*link);
    }
    if (function.kind != UnaryKind::quantize || tail.result->element() != ElementType::u8)
      return false;
    zero_point = function.zero_point;
    narrow_to(function.alpha - zero_point, function.beta - zero_point);
    return true;
  }
};

}  // namespace

std::vector<Stage> stages_after(const Lowering& lowering, const Node& node, int64_t axis) {
  std::vector<Stage> stages;
  for (const Node* start = &node; start;) {
    const float zero_point = stages.empty() ? 0 : stages.back().zero_point;
    std::optional<Stage> stage = StageMatcher::after(lowering, Tail(*start, axis), zero_point);
    if (!stage) break;
    stages.push_back(std::move(*stage));
    const std::optional<Link> widening = next_link(lowering, stages.back().tail.result);
    start = widening && !stages.back().addend ? widening->node : nullptr;
  }
  return stages;
}

std::vector<const Node*> nodes_of(const std::vector<Stage>& stages) {
  std::vector<const Node*> nodes;
  for (const Stage& stage : stages) {
    nodes.insert(nodes.end(), stage.tail.nodes.begin(), stage.tail.nodes.end());
  }
  return nodes;
}

std::shared_ptr<const Quantization> quantization_of(const std::vector<Stage>& stages,
                                                    WeightStore& store) {
  struct Owner {
    std::vector<Requantization> steps;
    Quantization quantization;
  };
  const auto owner = std::make_shared<Owner>();
  for (size_t index = 1; index < stages.size(); ++index) {
    const Tail& next = stages[index].tail;
    owner->steps.push_back({stages[index - 1].low, stages[index - 1].high,
                            store.by_column(next.scale), store.by_column(next.bias)});
  }
  const Stage& last = stages.back();
  owner->quantization = {owner->steps.data(), std::ssize(owner->steps),
                         last.addend_step,    last.low,
                         last.high,           static_cast<int32_t>(last.zero_point)};
  return {owner, &owner->quantization};
}

}  // namespace decant::cpu
