#include "decant/cli/npy.h"

#include <algorithm>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/file.h"
#include "decant/ir/output_file.h"
#include "decant/ir/strided.h"
#include "decant/ir/strings.h"

namespace decant::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// The text after `key` in the header's dictionary, between `opening` and `closing`.
std::string_view field(std::string_view header, std::string_view key, char opening, char closing) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find(opening, colon);
  const size_t end = start == std::string_view::npos ? start : header.find(closing, start + 1);
  require(end != std::string_view::npos, "its header has no '{}'", key);
  return header.substr(start + 1, end - start - 1);
}

ElementType parse_descriptor(std::string_view descriptor) {
  if (descriptor == "|b1") return ElementType::boolean;
  std::optional<ElementType> type;
  if (descriptor.size() == 3 && descriptor[2] >= '1' && descriptor[2] <= '8') {
    type = find_element_type(concat("{}{}", descriptor[1], (descriptor[2] - '0') * 8));
  }
  require(type.has_value(), "the dtype '{}' is not supported; save numbers or booleans",
          descriptor);
  return *type;
}

Tensor read_array(const File& file) {
  const std::string start = file.read_text(12);
  require(start.size() == 12 && start.starts_with(magic),
          "this is not a .npy file; save the array with numpy.save");
  const size_t length_size = start[6] == 1 ? 2 : 4;
  uint32_t header_size = 0;
  file.read(8, std::as_writable_bytes(std::span(&header_size, 1)).first(length_size));
  const uint64_t data_start = 8 + length_size + uint64_t{header_size};
  const std::string header = file.read_text(data_start).substr(8 + length_size);

  const std::string_view descriptor = field(header, "descr", '\'', '\'');
  const ElementType type = parse_descriptor(descriptor);
  const bool is_fortran = trim(field(header, "fortran_order", ':', ',')) == "True";
  Ints dims;
  for (const std::string_view size : split(field(header, "shape", '(', ')'), ',')) {
    if (!size.empty()) dims.push_back(parse_integer(size));
  }
  const size_t width = element_size(type);
  require(data_start + element_count(dims) * width <= file.size(),
          "the file is too short for an array of {}{}; save it again", type, dims);

  if (is_fortran) std::ranges::reverse(dims);
  const Tensor tensor(type, dims);
  file.read(data_start, tensor.bytes());
  for (int64_t i = 0; descriptor[0] == '>' && i < tensor.size(); ++i) {
    std::ranges::reverse(tensor.bytes().subspan(i * width, width));
  }
  Ints order = iota(0, tensor.rank());
  if (is_fortran) std::ranges::reverse(order);
  return transposed(tensor, order);
}

ElementType numpy_type(ElementType type) {
  require(!is_object(type), "a tensor of type {} cannot be saved as .npy; use Python", type);
  if (is_float(type)) return type < ElementType::f16 ? ElementType::f32 : type;
  return bit_width(type) < 8 ? ElementType::i8 : type;
}

}  // namespace

Tensor read_npy(const std::string& path) {
  const auto file = File::open(path);
  return with_context([&] { return read_array(*file); }, "{}", path);
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const Tensor array = convert(tensor, numpy_type(tensor.type()));
  std::string sizes;
  for (const int64_t size : array.dims()) {
    sizes += concat("{},", size);
  }
  std::string dictionary = concat("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({})}}",
                                  to_string(array.type())[0], element_size(array.type()), sizes);
  // The data starts on a multiple of 64 bytes, after ten of preamble and a newline.
  dictionary.resize((dictionary.size() + 11 + 63) / 64 * 64 - 11, ' ');
  dictionary += '\n';
  const std::string header = std::string(magic) + '\1' + '\0' +
                             static_cast<char>(dictionary.size() % 256) +
                             static_cast<char>(dictionary.size() / 256) + dictionary;
  OutputFile file(path, header.size() + array.byte_size());
  file.write(0, std::as_bytes(std::span(header)));
  file.write(header.size(), array.bytes());
  file.commit();
}

}  // namespace decant::cli
