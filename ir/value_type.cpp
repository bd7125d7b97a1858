#include "decant/ir/value_type.h"

#include "decant/ir/convert.h"
#include "decant/ir/error.h"

namespace decant {

ValueType ValueType::of(const Constant& constant) {
  ValueType type{constant.type(), constant.dims(), {}, constant};
  if (type.can_have_values()) {
    const Ints numbers = to_vector<int64_t>(constant.load());
    type.values = Dims(numbers.begin(), numbers.end());
  }
  if (type.element == ElementType::sequence || type.element == ElementType::optional) {
    const Tensor items = constant.load();
    for (const Tensor& item : items.elements<Tensor>()) {
      const ValueType next = of(item).with_shape(item.dims());
      type.item = std::make_shared<ValueType>(type.item ? generalize(*type.item, next) : next);
    }
  }
  return type;
}

bool ValueType::can_have_values() const {
  using enum ElementType;
  if (element != i64 && element != i32 && element != boolean) return false;
  if (!shape.is_static()) return false;
  return is_less(max_tracked_elements, product(shape.dims())) == false;
}

std::string to_string(const ValueType& type) {
  if (type.item) return concat("{}<{}>{}", type.element, *type.item, type.shape);
  return concat("{}{}", type.element, type.shape);
}

ValueType generalize(const ValueType& a, const ValueType& b) {
  require(a.element == b.element, "one value would be both {} and {}", a, b);
  ValueType general = (a.item ? a : b).with_shape(generalize(a.shape, b.shape));
  if (a.item && b.item) general.item = std::make_shared<ValueType>(generalize(*a.item, *b.item));
  return general;
}

}  // namespace decant
