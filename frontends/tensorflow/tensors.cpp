#include "decant/frontends/tensorflow/tensors.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"

namespace decant::tensorflow {
namespace {

using enum ElementType;

/// The elements of a typed field. The last stands for all that follow it, and none means zeros.
class RepeatingLast : public ByteSource {
 public:
  explicit RepeatingLast(Tensor given) : given_(std::move(given)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const size_t width = element_size(given_.type());
    for (size_t done = 0; done < out.size(); done += width) {
      const size_t source = std::min<size_t>(offset + done, given_.byte_size() - width);
      std::memcpy(&out[done], given_.data() + source, width);
    }
  }

 private:
  Tensor given_;
};

template <class T, class Field>
Tensor listed(const Field& field) {
  return Tensor::of({field.size()}, std::vector<T>(field.begin(), field.end()));
}

Tensor typed_values(const proto::Tensor& tensor, ElementType type) {
  switch (type) {
    case f32:
      return listed<float>(tensor.float_val());
    case f64:
      return listed<double>(tensor.double_val());
    case i64:
      return listed<int64_t>(tensor.int64_val());
    case u32:
      return listed<uint32_t>(tensor.uint32_val());
    case u64:
      return listed<uint64_t>(tensor.uint64_val());
    case boolean:
      return listed<bool>(tensor.bool_val());
    case f16:
    case bf16: {
      const Tensor bits = listed<uint16_t>(tensor.half_val());
      return Tensor(type, bits.dims(), bits.data()).clone();
    }
    default:
      return convert(listed<int32_t>(tensor.int_val()), type);
  }
}

Tensor strings_of(const proto::Tensor& tensor, const Ints& dims) {
  constexpr int64_t most_repeats = 1 << 20;
  const auto& given = tensor.string_val();
  require(tensor.tensor_content().empty() && tensor.content_size() == 0 &&
              element_count(dims) <= given.size() + most_repeats,
          "its strings are stored in a form that is not supported");
  const Tensor strings(string, dims);
  for (int64_t i = 0; i < strings.size() && !given.empty(); ++i) {
    strings.data<std::string>()[i] = given[std::min<int64_t>(i, given.size() - 1)];
  }
  return strings;
}

std::optional<AttrValue> list_of(const proto::Value::List& list) {
  if (!list.i().empty()) return Ints(list.i().begin(), list.i().end());
  if (!list.f().empty()) return Reals(list.f().begin(), list.f().end());
  if (!list.s().empty()) return Strings(list.s().begin(), list.s().end());
  return std::nullopt;
}

std::optional<AttrValue> value_of(const proto::Value& value) {
  switch (value.value_case()) {
    case proto::Value::kList:
      return list_of(value.list());
    case proto::Value::kS:
      return value.s();
    case proto::Value::kI:
      return value.i();
    case proto::Value::kF:
      return static_cast<double>(value.f());
    case proto::Value::kB:
      return value.b();
    case proto::Value::kType:
      return find_type(value.type());
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<ElementType> find_type(proto::DataType type) {
  constexpr int reference_offset = 100;
  static const std::map<int, ElementType> types{
      {proto::DT_BOOL, boolean}, {proto::DT_STRING, string}, {proto::DT_BFLOAT16, bf16},
      {proto::DT_HALF, f16},     {proto::DT_FLOAT, f32},     {proto::DT_DOUBLE, f64},
      {proto::DT_INT8, i8},      {proto::DT_INT16, i16},     {proto::DT_INT32, i32},
      {proto::DT_INT64, i64},    {proto::DT_UINT8, u8},      {proto::DT_UINT16, u16},
      {proto::DT_UINT32, u32},   {proto::DT_UINT64, u64}};
  const auto found = types.find(type % reference_offset);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

ElementType type_of(proto::DataType type) {
  const std::optional<ElementType> found = find_type(type);
  require(found.has_value(), "tensors of the type {} are not supported here",
          proto::DataType_IsValid(type) ? proto::DataType_Name(type) : std::to_string(type));
  return *found;
}

Shape shape_of(const proto::Shape& shape) {
  if (shape.unknown_rank()) return Shape::unranked();
  Dims dims;
  for (const proto::Shape::Dim& dim : shape.dim()) {
    dims.push_back(dim.size() < 0 ? Dim::unknown() : dim.size());
  }
  return dims;
}

Constant constant_of(const proto::Tensor& tensor, const std::shared_ptr<const File>& file) {
  const ElementType type = type_of(tensor.dtype());
  const Ints dims = shape_of(tensor.tensor_shape()).to_ints();
  if (type == string) return strings_of(tensor, dims);

  const std::string& content = tensor.tensor_content();
  const int64_t count = element_count(dims);
  const int64_t stored = std::max<int64_t>(tensor.content_size(), std::ssize(content));
  if (stored > 0) {
    require(stored == count * element_size(type), "a tensor {}{} has {} bytes", type, dims, stored);
    if (content.empty()) return {type, dims, file_range(file, tensor.content_offset())};
    const Tensor elements(type, dims);
    std::memcpy(elements.data(), content.data(), content.size());
    return elements;
  }
  const Tensor given = typed_values(tensor, type);
  require(given.size() <= count, "a tensor {}{} has {} elements", type, dims, given.size());
  if (given.size() == count) return given.reshaped(dims);
  return {type, dims,
          std::make_shared<RepeatingLast>(given.size() > 0 ? given : Tensor::zeros(type, {1}))};
}

const proto::Value* find_attribute(const proto::Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attr(), name, &proto::Node::Attribute::key);
  return found == node.attr().end() ? nullptr : &found->value();
}

const proto::Value& attribute(const proto::Node& node, std::string_view name) {
  const proto::Value* value = find_attribute(node, name);
  require(value != nullptr, "it lacks the attribute '{}'", name);
  return *value;
}

Attributes attributes_of(const proto::Node& node) {
  Attributes attributes;
  for (const proto::Node::Attribute& entry : node.attr()) {
    if (entry.key().starts_with('_')) continue;
    if (std::optional<AttrValue> value = value_of(entry.value())) {
      attributes.set({entry.key(), std::move(*value)});
    }
  }
  return attributes;
}

bool has_complex_operands(const proto::Node& node) {
  return std::ranges::any_of(node.attr(), [](const proto::Node::Attribute& entry) {
    const proto::DataType type = entry.value().type();
    return type == proto::DT_COMPLEX64 || type == proto::DT_COMPLEX128;
  });
}

}  // namespace decant::tensorflow
