#include <algorithm>

#include "decant/backends/openvino/lowering.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/pooling.h"

namespace decant::openvino {
namespace {

int64_t spatial_rank(const Node& node) { return node.output()->rank() - 2; }

/// An empty list stands for a default here, but not in every version of OpenVINO.
Values spell_out_lists(Builder& builder, Node& node) {
  const Window window(node.attrs(), spatial_rank(node));
  Attributes attrs = node.attrs();
  attrs.set({attr::strides, window.strides});
  attrs.set({attr::pads_begin, window.pads_begin});
  attrs.set({attr::pads_end, window.pads_end});
  if (attrs.has(attr::output_padding)) attrs.set({attr::output_padding, window.output_padding});
  // An AvgPool without dilations can be written in a revision that more runtimes read.
  const bool omits_dilations = node.is(ops::AvgPool) && std::ranges::max(window.dilations) == 1;
  attrs.set({attr::dilations, omits_dilations ? Ints{} : window.dilations});
  if (attrs == node.attrs()) return {};
  return builder.node(node.op(), node.inputs(), attrs)->outputs();
}

}  // namespace

std::vector<Rule> window_lowering_rules() {
  std::vector<Rule> rules;
  for (const OpDef* op : {&ops::Convolution, &ops::GroupConvolution, &ops::ConvolutionBackpropData,
                          &ops::GroupConvolutionBackpropData, &ops::MaxPool, &ops::AvgPool}) {
    rules.emplace_back(op, spell_out_lists);
  }
  return rules;
}

}  // namespace decant::openvino
