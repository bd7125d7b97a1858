#include "decant/python/arrays.h"

#include <algorithm>

#include "decant/ir/error.h"

namespace decant::python {
namespace {

using enum ElementType;

struct NamedType {
  ElementType type;
  std::string_view name;
};

constexpr NamedType ml_dtypes[] = {
    {bf16, "bfloat16"},
    {f8e4m3, "float8_e4m3fn"},
    {f8e4m3fnuz, "float8_e4m3fnuz"},
    {f8e5m2, "float8_e5m2"},
    {f8e5m2fnuz, "float8_e5m2fnuz"},
    {f8e8m0, "float8_e8m0fnu"},
    {f4e2m1, "float4_e2m1fn"},
    {i4, "int4"},
    {u4, "uint4"},
    {i2, "int2"},
    {u2, "uint2"},
};

/// NumPy's letter for the kind of a type that it has.
char kind_of(ElementType type) {
  if (type == boolean) return 'b';
  if (is_float(type)) return 'f';
  return is_signed(type) ? 'i' : 'u';
}

ElementType element_type_of(const py::dtype& dtype) {
  constexpr int first_user_type = 256;
  if (dtype.num() < first_user_type) {
    for (const ElementType type : {f32, i64, i32, boolean, u8, i8, f16, f64, i16, u16, u32, u64}) {
      if (kind_of(type) == dtype.kind() && element_size(type) == dtype.itemsize()) return type;
    }
  }
  if (std::string_view("OSUT").find(dtype.kind()) != std::string_view::npos) return string;
  const auto name = dtype.attr("name").cast<std::string>();
  const auto* found = std::ranges::find(ml_dtypes, name, &NamedType::name);
  require(found != std::end(ml_dtypes), "arrays of {} are not supported", name);
  return found->type;
}

py::array as_array(py::handle data, ElementType expected) {
  if (py::isinstance<py::array>(data)) return py::reinterpret_borrow<py::array>(data);
  const py::module_ numpy = py::module_::import("numpy");
  try {
    py::array array = numpy.attr("asarray")(data);
    const bool is_plain = !py::hasattr(data, "dtype") && !is_object(expected);
    if (!is_plain) return array;
    // Whole numbers may become floats, but nothing may lose its fraction.
    const bool has_fractions = array.size() > 0 && array.dtype().kind() == 'f';
    if (has_fractions && !is_float(expected)) return array;
    return numpy.attr("asarray")(data, dtype_of(expected));
  } catch (const py::error_already_set& error) {
    fail("expected an array of {}: {}", expected, error.what());
  }
}

Tensor to_strings(const py::array& array, const Ints& dims) {
  Tensor strings(string, dims);
  std::string* text = strings.data<std::string>();
  for (const py::handle element : array.attr("flat")) {
    require(py::isinstance<py::str>(element) || py::isinstance<py::bytes>(element),
            "an array of objects must hold str or bytes, found {}",
            Py_TYPE(element.ptr())->tp_name);
    *text++ = element.cast<std::string>();
  }
  return strings;
}

Tensor to_container(py::handle data, const ValueType& expected, std::vector<py::object>& viewed) {
  const ValueType item = expected.item ? *expected.item : ValueType{};
  Tensors items;
  if (expected.element == sequence) {
    require(py::isinstance<py::list>(data) || py::isinstance<py::tuple>(data),
            "expected a list of arrays");
    for (const py::handle element : data) {
      items.push_back(to_tensor(element, item, viewed));
    }
  } else if (!data.is_none()) {
    items.push_back(to_tensor(data, item, viewed));
  }
  Tensor container(expected.element, {std::ssize(items)});
  std::ranges::move(items, container.data<Tensor>());
  return container;
}

/// Bytes that are not UTF-8 stay bytes.
py::object to_text(const std::string& bytes) {
  if (PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), nullptr)) {
    return py::reinterpret_steal<py::object>(text);
  }
  PyErr_Clear();
  return py::bytes(bytes);
}

}  // namespace

py::dtype dtype_of(ElementType type) {
  if (type == f32) return py::dtype::of<float>();
  if (is_object(type)) return py::dtype("O");
  const auto* named = std::ranges::find(ml_dtypes, type, &NamedType::type);
  if (named != std::end(ml_dtypes)) {
    return py::dtype::from_args(py::module_::import("ml_dtypes").attr(py::str(named->name)));
  }
  require(type != nf4, "NumPy has no type for nf4");
  return py::dtype(concat("{}{}", kind_of(type), element_size(type)));
}

Tensor to_tensor(py::handle data, const ValueType& expected, std::vector<py::object>& viewed) {
  if (expected.element > string) return to_container(data, expected, viewed);
  require(!data.is_none(), "expected an array of {}, found None", expected);
  py::array array = as_array(data, expected.element);
  Ints dims(array.shape(), array.shape() + array.ndim());
  const ElementType type = element_type_of(array.dtype());
  if (type == string) return to_strings(array, dims);

  constexpr int usable = int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  if ((array.flags() & usable) != usable || array.dtype().byteorder() == '>') {
    array = array.attr("astype")(dtype_of(type), "C");
  }
  viewed.push_back(array);
  return {type, std::move(dims), const_cast<void*>(array.data())};
}

py::object to_python(const Tensor& tensor) {
  if (tensor.type() == optional) {
    return tensor.size() == 0 ? py::none() : to_python(*tensor.data<Tensor>());
  }
  if (is_object(tensor.type())) {
    py::list items;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      items.append(tensor.type() == string ? to_text(tensor.data<std::string>()[i])
                                           : to_python(tensor.data<Tensor>()[i]));
    }
    if (tensor.type() == sequence) return items;
    const py::object flat = py::module_::import("numpy").attr("array")(items, "O");
    return py::array(flat).reshape(tensor.dims());
  }
  const py::capsule owner(new Tensor(tensor),
                          [](void* held) { delete static_cast<Tensor*>(held); });
  return py::array(dtype_of(tensor.type()), tensor.dims(), tensor.data(), owner);
}

}  // namespace decant::python
