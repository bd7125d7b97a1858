#include "decant/cli/inputs.h"

#include <algorithm>
#include <random>

#include "decant/api/decant.h"
#include "decant/cli/npy.h"

namespace decant::cli {
namespace {

using Given = std::vector<std::optional<Tensor>>;

/// Large enough for an image to pass through five strides of 2.
constexpr int64_t dynamic_size = 32;

/// Names and paths may both hold '=', so a known name decides where the flag splits.
std::pair<size_t, std::string> split_input(const std::string& flag, const Ports& ports,
                                           size_t position) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (flag.starts_with(ports[i].name + "=")) return {i, flag.substr(ports[i].name.size() + 1)};
  }
  const size_t equals = flag.find('=');
  if (equals != std::string::npos) {
    return {find_port(ports, flag.substr(0, equals), "input"), flag.substr(equals + 1)};
  }
  require(position < ports.size(), "'{}' is one file too many; the model's inputs are {}", flag,
          ports);
  return {position, flag};
}

Given read_files(const Ports& ports, const Strings& flags) {
  Given given(ports.size());
  for (size_t i = 0; i < flags.size(); ++i) {
    const auto [position, path] = split_input(flags[i], ports, i);
    require(!given[position], "input '{}' is given twice", ports[position].name);
    given[position] = read_npy(path);
  }
  return given;
}

Tensor made_up(const Port& port, const Shape& shape, size_t seed) {
  require(shape.has_rank(), "input {} has no known rank; give --input NAME[SHAPE]", port);
  Ints dims;
  for (const Dim& dim : shape.dims()) {
    dims.push_back(std::clamp(dims.empty() ? 1 : dynamic_size, dim.bounds().min, dim.bounds().max));
  }
  if (is_object(port.type.element)) return Tensor::zeros(port.type.element, dims);
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> noise(-1, 1);
  const auto element = [&]() -> float {
    if (port.type.element == ElementType::u8) return random() % 256;
    return is_float(port.type.element) ? noise(random) : 1;
  };
  const Tensor numbers(ElementType::f32, dims);
  std::ranges::generate(numbers.elements<float>(), element);
  return convert(numbers, port.type.element);
}

}  // namespace

Tensors read_inputs(const Ports& ports, const Strings& flags) {
  Tensors inputs;
  for (const std::optional<Tensor>& tensor : read_files(ports, flags)) {
    require(tensor.has_value(), "no data was given for the input {}", ports[inputs.size()]);
    inputs.push_back(*tensor);
  }
  return inputs;
}

Tensors read_or_make_inputs(const Ports& ports, const Strings& flags) {
  Strings files;
  Strings shapes;
  for (const std::string& flag : flags) {
    (flag.ends_with(']') ? shapes : files).push_back(flag);
  }
  Given given = read_files(ports, files);
  size_t next = 0;
  for (const InputOverride& input : parse_flags({{"input", join(shapes, ",")}}).convert.inputs) {
    const size_t i = input.name.empty() ? next++ : find_port(ports, input.name, "input");
    require(i < ports.size(), "too many shapes; the model's inputs are {}", ports);
    given[i] = made_up(ports[i], input.shape.value_or(ports[i].type.shape), i);
  }
  Tensors inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    inputs.push_back(given[i] ? *given[i] : made_up(ports[i], ports[i].type.shape, i));
  }
  return inputs;
}

}  // namespace decant::cli
