#include <algorithm>
#include <set>

#include "decant/frontends/openvino/legacy.h"
#include "decant/frontends/openvino/topology.h"
#include "decant/ir/ops/window.h"
#include "decant/ir/strings.h"

namespace decant::openvino {
namespace {

using Element = pugi::xml_node;

void set(Element element, const char* name, std::string_view value) {
  element.remove_attribute(name);
  element.append_attribute(name) = std::string(value).c_str();
}

void sort_by_id(Element ports) {
  std::vector<Element> sorted(ports.children("port").begin(), ports.children("port").end());
  std::ranges::sort(sorted, {}, [](Element port) { return integer_attribute(port, "id"); });
  for (const Element port : sorted) {
    ports.append_move(port);
  }
}

/// `kernel-x` and its like become lists, with y first.
void join_axes(Element data) {
  if (!data.attribute("kernel-x")) return;
  const auto join_into = [&](const char* list, const char* y, const char* x) {
    if (!data.attribute(y) || !data.attribute(x) || data.attribute(list)) return;
    set(data, list, concat("{},{}", data.attribute(y).value(), data.attribute(x).value()));
  };
  // Some files also have lists under these names, with entries for the batch and the channels.
  for (const char* list : {"kernel", "stride", "pad", "dilation"}) {
    data.remove_attribute(list);
  }
  join_into("kernel", "kernel-y", "kernel-x");
  join_into("strides", "stride-y", "stride-x");
  join_into("dilations", "dilation-y", "dilation-x");
  join_into("pads_begin", "pad-y", "pad-x");
  join_into("pads_end", "pad-b", "pad-r");
  join_into("pads_end", "pad-y", "pad-x");
  for (const char* old : {"kernel-x", "kernel-y", "stride-x", "stride-y", "dilation-x",
                          "dilation-y", "pad-x", "pad-y", "pad-r", "pad-b"}) {
    data.remove_attribute(old);
  }
}

void modernize_data(Element layer) {
  for (Element child : layer.children()) {
    if (std::string_view(child.name()).ends_with("_data")) child.set_name("data");
  }
  Element data = layer.child("data");
  join_axes(data);
  data.attribute("rounding-type").set_name("rounding_type");
  if (lower_case(data.attribute("auto_pad").value()) == "notset") data.remove_attribute("auto_pad");
  // A hint that the runtime may compute in 8 bits.
  data.remove_attribute("quantization_level");
  std::vector<pugi::xml_attribute> unset;
  std::ranges::copy_if(data.attributes(), std::back_inserter(unset), [](pugi::xml_attribute entry) {
    return trim(entry.value()).empty() || entry.value() == std::string_view("None");
  });
  for (const pugi::xml_attribute entry : unset) {
    data.remove_attribute(entry);
  }
}

/// The precision of an input was a matter of storage: an image was f32 or bytes, at the program's
/// choice.
void make_parameter(Element layer) {
  const std::string precision = upper_case(layer.attribute("precision").value());
  const Ints dims = port_dims(layer, "output");
  layer.remove_child("data");
  const Element data = layer.append_child("data");
  set(data, "shape", AttrSpec(attr::strides).print(dims));
  set(data, "element_type", precision == "I32" ? "i32" : "f32");
  set(layer, "type", "Parameter");
  set(layer, "version", "opset1");
}

void add_results(Element net) {
  std::set<std::pair<int64_t, int64_t>> read;
  for (const Element edge : net.child("edges").children("edge")) {
    read.emplace(integer_attribute(edge, "from-layer"), integer_attribute(edge, "from-port"));
  }
  std::vector<std::pair<int64_t, int64_t>> ends;
  int64_t last_id = 0;
  for (const Element layer : net.child("layers").children("layer")) {
    const int64_t id = integer_attribute(layer, "id");
    last_id = std::max(last_id, id);
    if (lower_case(layer.attribute("type").value()) == "const") continue;
    for (const Element port : layer.child("output").children("port")) {
      if (!read.contains({id, integer_attribute(port, "id")}))
        ends.emplace_back(id, integer_attribute(port, "id"));
    }
  }
  require(last_id < INT32_MAX, "a layer has the id {}, which is out of range", last_id);
  if (!net.child("edges")) net.append_child("edges");
  for (const auto& [id, port] : ends) {
    Element result = net.child("layers").append_child("layer");
    set(result, "id", std::to_string(++last_id));
    set(result, "type", "Result");
    set(result, "version", "opset1");
    set(result.append_child("input").append_child("port"), "id", "0");
    const Element edge = net.child("edges").append_child("edge");
    set(edge, "from-layer", std::to_string(id));
    set(edge, "from-port", std::to_string(port));
    set(edge, "to-layer", std::to_string(last_id));
    set(edge, "to-port", "0");
  }
}

void modernize_layer(Element layer, pugi::xml_attribute default_precision) {
  set(layer, "version", legacy_opset);
  if (!layer.attribute("precision")) {
    const Element port = layer.child("output").child("port");
    set(layer, "precision",
        port.attribute("precision").as_string(default_precision.as_string("FP32")));
  }
  sort_by_id(layer.child("input"));
  sort_by_id(layer.child("output"));
  modernize_data(layer);
  if (lower_case(layer.attribute("type").value()) == "input") make_parameter(layer);

  const std::string name = layer.attribute("name").value();
  const Element ports = layer.child("output");
  int position = 0;
  for (const Element port : ports.children("port")) {
    const bool is_alone = ports.first_child() == ports.last_child();
    std::string escaped;
    for (const char letter : is_alone ? name : concat("{}.{}", name, position++)) {
      escaped += letter == ',' ? "\\," : std::string(1, letter);
    }
    set(port, "names", escaped);
  }
}

}  // namespace

Ints port_dims(pugi::xml_node layer, const char* side, size_t position) {
  Element port = layer.child(side).child("port");
  for (size_t skipped = 0; skipped < position; ++skipped) {
    port = port.next_sibling("port");
  }
  require(port, "it has no {} {}", side, position);
  Ints dims;
  for (const Element dim : port.children("dim")) {
    dims.push_back(parse_integer(dim.text().get()));
    require(dims.back() > 0, "its {} has the size {}", side, dims.back());
  }
  return dims;
}

void modernize_frame(pugi::xml_node net) {
  for (const Element layer : net.child("layers").children("layer")) {
    with_context([&] { modernize_layer(layer, net.attribute("precision")); }, "{}",
                 describe(layer));
  }
  add_results(net);
}

}  // namespace decant::openvino
