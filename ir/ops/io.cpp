#include "decant/ir/ops/io.h"

namespace decant {

Attributes parameter_attributes(const ValueType& type) {
  Strings item_types;
  Shape item_shape;
  for (const ValueType* item = type.item.get(); item; item = item->item.get()) {
    item_types.push_back(to_string(item->element));
    item_shape = item->shape;
  }
  return {{attr::element_type, type.element},
          {attr::shape, type.shape},
          {attr::item_types, item_types},
          {attr::item_shape, item_shape}};
}

ValueType declared_type(const Attributes& attrs) {
  const Strings& item_types = attrs[attr::item_types];
  std::shared_ptr<const ValueType> item;
  for (auto name = item_types.rbegin(); name != item_types.rend(); ++name) {
    const Shape shape = item ? Shape{Dim::unknown()} : attrs[attr::item_shape];
    item = std::make_shared<ValueType>(ValueType{parse_element_type(*name), shape, {}, {}, item});
  }
  return {attrs[attr::element_type], attrs[attr::shape], {}, {}, item};
}

namespace ops {

const OpDef& Parameter = define({
    .name = "Parameter",
    .opset = 1,
    .inputs = {0},
    .backend_attrs = {attr::shape, attr::element_type,
                      AttrSpec(attr::item_types, {}).since(AttrSpec::never),
                      AttrSpec(attr::item_shape, {}).since(AttrSpec::never)},
    .infer = [](const Inference& in) -> ValueTypes { return {declared_type(in.attrs)}; },
});

const OpDef& Const = define({
    .name = "Const",
    .opset = 1,
    .inputs = {0},
    .backend_attrs = {attr::value},
    .infer = [](const Inference& in) -> ValueTypes {
      return {ValueType::of(in.attrs[attr::value])};
    },
    .evaluate = [](const Evaluation& run) { run.outputs[0] = run.attrs[attr::value].load(); },
});

const OpDef& Result = define({
    .name = "Result",
    .opset = 1,
    .traits = {.has_effect = true},
    .infer = [](const Inference&) { return ValueTypes{}; },
});

}  // namespace ops
}  // namespace decant
