#include "decant/frontends/openvino/layer.h"

#include <algorithm>

namespace decant::openvino {

Constant Weights::constant(ElementType type, const Ints& dims, uint64_t offset, uint64_t size) {
  if (element_count(dims) == 0) return Tensor(type, dims);
  if (!file_) file_ = with_context([&] { return File::open(path_); }, "the weights are missing");
  require(offset <= file_->size() && size <= file_->size() - offset,
          "it needs {} bytes at offset {} of '{}', which has only {}; that file is cut short or "
          "belongs to another model",
          size, offset, path_, file_->size());
  if (type == ElementType::string) return read_strings(dims, offset, size);
  require(!is_object(type), "a constant cannot be a {}", type);
  Constant constant(type, dims, file_range(file_, offset));
  require(constant.byte_size() <= size, "{}{} takes {} bytes, but its size is given as {}", type,
          dims, constant.byte_size(), size);
  return constant;
}

Tensor Weights::read_strings(const Ints& dims, uint64_t offset, uint64_t size) const {
  const int64_t count = element_count(dims);
  const uint64_t header_size = (count + 2) * sizeof(int32_t);
  require(header_size <= size, "{} bytes cannot hold {} strings", size, count);
  std::vector<int32_t> header(count + 2);
  std::string characters(size - header_size, '\0');
  file_->read(offset, std::as_writable_bytes(std::span(header)));
  file_->read(offset + header_size, std::as_writable_bytes(std::span(characters)));

  const std::span starts = std::span(header).subspan(1);
  require(header[0] == count && starts.front() >= 0 && std::ranges::is_sorted(starts) &&
              starts.back() <= std::ssize(characters),
          "the table of its strings is damaged");
  Tensor strings(ElementType::string, dims);
  for (int64_t i = 0; i < count; ++i) {
    strings.data<std::string>()[i] = characters.substr(starts[i], starts[i + 1] - starts[i]);
  }
  return strings;
}

Layer::Layer(Graph& graph, pugi::xml_node element, Values inputs, Weights& weights, int depth)
    : Builder(graph), element(element), inputs(std::move(inputs)), weights(weights), depth(depth) {
  name = element.attribute("name").value();
}

std::optional<AttrValue> Layer::read(const AttrSpec& spec) {
  const std::string key(spec.ir_name);
  const pugi::xml_attribute found = element.child("data").attribute(key.c_str());
  if (!found) return std::nullopt;
  read_.insert(key);
  return with_context([&] { return spec.parse(found.value()); }, "attribute '{}'", key);
}

Attributes Layer::attributes_for(const OpDef& op, Attributes defaults) {
  for (const AttrSpec& spec : op.backend_attrs) {
    if (spec.first_opset == AttrSpec::never || read_.contains(spec.ir_name)) continue;
    if (std::optional<AttrValue> value = read(spec)) defaults.set({spec.name, std::move(*value)});
  }
  return defaults;
}

Values Layer::as(const OpDef& op, const Attributes& defaults) {
  return node(op, inputs, attributes_for(op, defaults))->outputs();
}

Value* Layer::input(size_t index) const {
  require(index < inputs.size(), "input {} is missing", index);
  return inputs[index];
}

Ints Layer::constant_ints(size_t index) const {
  const std::optional<Ints> numbers = input(index)->ints();
  require(numbers.has_value(), "input {} must be a constant of integers", index);
  return *numbers;
}

void Layer::check_all_read() const {
  for (const pugi::xml_attribute attribute : element.child("data").attributes()) {
    require(read_.contains(attribute.name()), "the attribute {}=\"{}\" is not supported",
            attribute.name(), attribute.value());
  }
}

}  // namespace decant::openvino
