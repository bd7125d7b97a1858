#include "decant/api/formats.h"

#include <filesystem>

#include "decant/api/model.h"
#include "decant/frontends/onnx/reader.h"
#include "decant/frontends/openvino/reader.h"
#include "decant/frontends/tensorflow/reader.h"
#include "decant/frontends/tflite/reader.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t telling_bytes = 64;

/// Weights without a graph, and models that only their framework's own code can build.
void refuse_unexported(std::string_view start, const std::string& extension) {
  const bool is_zip = start.starts_with("PK\x03\x04");
  require(!start.starts_with("\x89HDF") && !(is_zip && extension == ".keras"),
          "this is a Keras file; export it first, with "
          "`keras.models.load_model(path).export('saved_model')`, and convert that folder");
  require(!is_zip || (extension != ".pt" && extension != ".pth" && extension != ".pt2"),
          "this is a PyTorch file; load it in Python, and pass the model to decant.convert_model");
  require(extension != ".index" && extension != ".ckpt" && extension != ".meta" &&
              !extension.starts_with(".data-"),
          "this is part of a checkpoint; restore the model in TensorFlow, write it with "
          "`tf.saved_model.save`, and convert that folder");
}

Graph read_file(const std::string& path, std::string_view start, const ReadOptions& options) {
  require(!start.empty(), "the file is empty; export or download the model again");
  require(!start.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model itself; fetch it with `git lfs pull`");
  const std::string extension = lower_case(fs::path(path).extension().string());
  if (tflite::recognizes(start)) return tflite::read_model(path, options);
  if (tensorflow::recognizes(start)) return tensorflow::read_model(path, options);
  refuse_unexported(start, extension);
  require(extension != ".tflite", "this is not a TFLite model; download or export it again");
  require(options.signature.empty() && options.tags.empty(),
          "only TensorFlow's models have signatures and tags to choose from");
  if (extension == ".xml" || trim(start).starts_with('<'))
    return openvino::read_model(path, options);
  return onnx::read_model(path, options);
}

}  // namespace

Graph read_any_format(const std::string& path, const ReadOptions& options) {
  std::error_code missing;
  if (fs::is_directory(path, missing)) {
    return with_context([&] { return tensorflow::read_model(path, options); }, "{}", path);
  }
  const std::string start = File::open(path)->read_text(telling_bytes);
  return with_context([&] { return read_file(path, start, options); }, "{}", path);
}

std::vector<SupportedOp> supported_ops() {
  std::vector<SupportedOp> ops;
  for (const auto& [name, since] : onnx::supported_ops()) {
    ops.push_back({"ONNX", name, since});
  }
  for (const auto& [type, since] : openvino::supported_layers()) {
    ops.push_back({"OpenVINO IR", type, since});
  }
  for (const std::string& name : tensorflow::supported_ops()) {
    ops.push_back({"TensorFlow", name});
  }
  for (const std::string& name : tflite::supported_ops()) {
    ops.push_back({"TFLite", name});
  }
  return ops;
}

}  // namespace decant
