#pragma once

#include <string>

#include "decant/ir/constant.h"

namespace decant::openvino {

/// The `.bin` of a model, opened when the first constant needs it.
class Weights {
 public:
  explicit Weights(std::string path) : path_(std::move(path)) {}

  Constant constant(ElementType type, const Ints& dims, uint64_t offset, uint64_t size);

 private:
  Tensor read_strings(const Ints& dims, uint64_t offset, uint64_t size) const;

  std::string path_;
  std::shared_ptr<const File> file_;
};

}  // namespace decant::openvino
