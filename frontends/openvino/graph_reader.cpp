#include "decant/frontends/openvino/graph_reader.h"

#include "decant/frontends/openvino/legacy.h"
#include "decant/ir/extension.h"
#include "decant/ir/strings.h"

namespace decant::openvino {
namespace {

constexpr int max_depth = 64;

/// 0 for anything but "opsetN". The old names for a few ops' sets stand for opset6.
int opset_of(pugi::xml_node layer) {
  const std::string version = lower_case(trim(layer.attribute("version").value()));
  if (version == "experimental" || version == "extension") return 6;
  for (int opset = 1; opset <= latest_opset; ++opset) {
    if (version == "opset" + std::to_string(opset)) return opset;
  }
  return 0;
}

ImportFunction importer_of(pugi::xml_node layer) {
  if (layer.attribute("version").value() == legacy_opset) {
    return find_legacy_importer(layer.attribute("type").value());
  }
  if (const OpDef* op = find_extension(layer.attribute("type").value())) return same_as(*op);
  return find_importer(layer.attribute("type").value(), opset_of(layer));
}

/// What Decant keeps of a layer's `rt_info`.
Metadata read_marks(pugi::xml_node owner) {
  Metadata marks;
  for (const pugi::xml_node entry : owner.child("rt_info").children()) {
    const std::string name = entry.attribute("name").value();
    if (std::string_view(entry.name()) == "user_data") {
      marks.emplace_back(name, entry.attribute("value").value());
    } else if (name == "decompression") {
      marks.emplace_back(name, "");
    }
  }
  return marks;
}

struct UnsupportedFinder final : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& element) override {
    if (std::string_view(element.name()) != "layer" || importer_of(element)) return true;
    const std::string op =
        concat("{} ({})", element.attribute("type").value(), element.attribute("version").value());
    const UnsupportedOps::Gap first{element.attribute("name").value()};
    ++found.try_emplace(op, first).first->second.count;
    return true;
  }

  UnsupportedOps::Gaps found;
};

}  // namespace

std::vector<const Topology::Entry*> GraphReader::layers_of(std::string_view type) const {
  std::vector<const Topology::Entry*> found;
  for (const Topology::Entry& layer : topology_.layers) {
    if (layer.type == type) found.push_back(&layer);
  }
  return found;
}

ValueType GraphReader::declared_type(const Topology::Entry& parameter) {
  const pugi::xml_node data = parameter.element.child("data");
  const auto parse = [&] {
    require(data.attribute("shape"), "the attribute 'shape' is missing");
    return ValueType{parse_element_type(data.attribute("element_type").value()),
                     parse_shape(data.attribute("shape").value())};
  };
  return with_context(parse, "{}", describe(parameter.element));
}

Exprs GraphReader::import(Region& region, const Exprs& parameter_values) const {
  require(region.depth() <= max_depth, "bodies nest more than {} deep", max_depth);
  Exprs tensors(topology_.tensor_count);
  auto next_parameter = parameter_values.begin();
  for (const Topology::Entry* parameter : parameters()) {
    tensors[parameter->first_tensor] = *next_parameter++;
  }
  import_layers(region, tensors, nullptr);
  Exprs result_values;
  for (const Topology::Entry* result : results()) {
    result_values.push_back(value_of(tensors, result->inputs[0]));
  }
  return result_values;
}

Exprs GraphReader::import(Region& region, const Part& part) const {
  Exprs tensors(topology_.tensor_count);
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    if (Value* input = part.input_for(tensor)) tensors[tensor] = {region, input};
  }
  for (const Topology::Entry* parameter : parameters()) {
    Expr& input = tensors[parameter->first_tensor];
    if (input) input = cast(input, declared_type(*parameter).element);
  }
  import_layers(region, tensors, &part);
  Exprs values;
  for (const Part::Output& output : part.outputs()) {
    values.push_back(tensors[output.tensor]);
    require(static_cast<bool>(values.back()), "output {} has no value", values.size() - 1);
  }
  return values;
}

Expr GraphReader::value_of(const Exprs& tensors, Topology::Source source) const {
  const Expr value = tensors[topology_.tensor_of(source)];
  if (value) return value;
  fail("it reads output {} of {}, which has no such output", source.output,
       describe(topology_.layers[source.layer].element));
}

void GraphReader::import_layers(Region& region, Exprs& tensors, const Part* part) const {
  for (const size_t position : topology_.order) {
    const Topology::Entry& entry = topology_.layers[position];
    if (entry.type == "parameter" || entry.type == "result") continue;
    if (part && !part->needs(position)) continue;
    const auto import_entry = [&] {
      Exprs inputs;
      for (const Topology::Source& source : entry.inputs) {
        Value* cut = part ? part->input_at(position, inputs.size()) : nullptr;
        inputs.push_back(cut ? Expr(region, cut) : value_of(tensors, source));
      }
      return import_layer(region, entry, std::move(inputs));
    };
    const Exprs outputs = with_context(import_entry, "{}", describe(entry.element));
    for (size_t i = 0; i < std::min(outputs.size(), entry.output_count); ++i) {
      if (!tensors[entry.first_tensor + i]) tensors[entry.first_tensor + i] = outputs[i];
    }
  }
}

Exprs GraphReader::import_layer(Region& region, const Topology::Entry& entry, Exprs inputs) const {
  const size_t first_new_id = region.graph().id_limit();
  region.builder().name = entry.element.attribute("name").value();
  for (Expr& input : inputs) {
    input = region.adopt(input);
  }
  Layer layer(region, entry.element, std::move(inputs), weights_);
  Exprs outputs = importer_of(entry.element)(layer);
  layer.require_all_read();

  auto output = outputs.begin();
  for (const pugi::xml_node port : entry.element.child("output").children("port")) {
    if (output == outputs.end()) break;
    std::ranges::move(parse_names(port.attribute("names").value()),
                      std::back_inserter((*output++)->names));
  }
  if (!outputs.empty() && outputs[0]->producer()->id() >= first_new_id) {
    outputs[0]->producer()->metadata = read_marks(entry.element);
  }
  return outputs;
}

void GraphReader::check_supported(const Part& part) const {
  UnsupportedFinder finder;
  for (const size_t position : topology_.order) {
    if (!part.needs(position)) continue;
    pugi::xml_node layer = topology_.layers[position].element;
    finder.for_each(layer);
    layer.traverse(finder);
  }
  if (finder.found.empty()) return;
  throw UnsupportedOps(finder.found, "convert the model's source instead");
}

}  // namespace decant::openvino
