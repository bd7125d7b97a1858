#pragma once

#include <map>
#include <memory>
#include <string>

#include "decant/ir/constant.h"
#include "decant/ir/file.h"
#include "onnx-ml.pb.h"

namespace decant::onnx {

/// Makes constants of one model's tensors, in whichever form they are stored.
class TensorReader {
 public:
  explicit TensorReader(std::shared_ptr<const File> model) : model_(std::move(model)) {}

  Constant read(const ::onnx::TensorProto& proto);
  /// Gives the dense tensor.
  Constant read(const ::onnx::SparseTensorProto& proto);

  /// The model's file, then the external ones that have been opened.
  std::vector<std::string> paths() const;

 private:
  struct Bytes {
    std::shared_ptr<const ByteSource> source;
    uint64_t size;
  };

  Constant decode(const ::onnx::TensorProto& proto);
  Bytes external_bytes(const ::onnx::TensorProto& proto, uint64_t needed);
  Bytes internal_bytes(const ::onnx::TensorProto& proto, ElementType type) const;
  std::shared_ptr<const File> external_file(const std::string& location);

  std::shared_ptr<const File> model_;
  std::map<std::string, std::shared_ptr<const File>> external_files_;
};

}  // namespace decant::onnx
