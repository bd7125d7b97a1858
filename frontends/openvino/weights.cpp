#include "decant/frontends/openvino/weights.h"

#include <algorithm>

#include "decant/ir/error.h"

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

}  // namespace decant::openvino
