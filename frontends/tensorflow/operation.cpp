#include "decant/frontends/tensorflow/operation.h"

#include <algorithm>

#include "decant/ir/strings.h"

namespace decant::tensorflow {
namespace {

/// These only choose among TensorFlow's own kernels and checks.
constexpr std::string_view without_bearing[] = {"N",
                                                "grad_a",
                                                "grad_b",
                                                "grad_x",
                                                "grad_y",
                                                "message",
                                                "use_cudnn_on_gpu",
                                                "incompatible_shape_error",
                                                "validate_indices"};

}  // namespace

Expr Operation::input(size_t index) const {
  require(index < inputs.size() && inputs[index], "input {} is missing", index);
  return inputs[index];
}

Ints Operation::constant_ints(size_t index) const {
  const std::optional<Ints> numbers = input(index)->ints();
  require(numbers.has_value(), "input {} must be a constant of integers", index);
  return *numbers;
}

int64_t Operation::constant_int(size_t index) const {
  const Ints numbers = constant_ints(index);
  require(numbers.size() == 1, "input {} must be one integer, found {}", index, numbers);
  return numbers[0];
}

int64_t Operation::integer(std::string_view name, std::optional<int64_t> fallback) {
  return get(name, fallback);
}

double Operation::real(std::string_view name, std::optional<float> fallback) {
  return get<double>(name, fallback);
}

bool Operation::flag(std::string_view name, bool fallback) { return get<bool>(name, fallback); }

ElementType Operation::type(std::string_view name, std::optional<ElementType> fallback) {
  return get(name, fallback);
}

Ints Operation::list(std::string_view name) { return get<Ints>(name, Ints{}); }

std::string_view Operation::choice(std::string_view name, std::string_view choices) {
  const std::vector<std::string_view> words = split(choices, ' ');
  const std::string given = get<std::string>(name, "");
  const auto found = given.empty() ? words.begin() : std::ranges::find(words, given);
  require(found != words.end(), "'{}' is '{}', and must be one of: {}", name, given, choices);
  return *found;
}

const AttrValue* Operation::find(std::string_view name, size_t kind, bool is_optional) {
  const AttrValue* value = attributes_.find(name);
  require(value || is_optional, "the attribute '{}' is missing, or names an unsupported type",
          name);
  require(!value || value->index() == kind, "the attribute '{}' has the wrong type", name);
  read_.push_back(name);
  return value;
}

void Operation::require_all_read() const {
  for (const auto& [name, value] : attributes_) {
    require(std::holds_alternative<ElementType>(value) || std::ranges::count(read_, name) > 0 ||
                std::ranges::count(without_bearing, name) > 0,
            "the attribute '{}' is not supported", name);
  }
}

}  // namespace decant::tensorflow
