// Generated protobuf code would hold all weights in memory. So the large tensors are framed here,
// and their bytes stream from their sources into the file.

#include "decant/backends/onnx/writer.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

#include "decant/backends/onnx/lowering.h"
#include "decant/backends/onnx/messages.h"
#include "decant/ir/output_file.h"
#include "decant/ir/parallel.h"
#include "decant/ir/unique_names.h"
#include "decant/passes/compress.h"

namespace decant::onnx {
namespace {

constexpr int ir_version = 10;
constexpr int opset = 21;
/// Lets a runtime map each tensor of the data file.
constexpr uint64_t page_size = 4096;
constexpr uint64_t block_size = 256 << 10;

/// The tag and the length that precede a field of bytes or a message.
std::string field_header(int number, uint64_t length) {
  using google::protobuf::io::CodedOutputStream;
  constexpr int length_delimited = 2;
  std::array<uint8_t, 16> bytes{};
  uint8_t* end = CodedOutputStream::WriteTagToArray(number << 3 | length_delimited, bytes.data());
  return {bytes.data(), CodedOutputStream::WriteVarint64ToArray(length, end)};
}

/// What a file is to hold, as ranges of constants.
class Contents {
 public:
  uint64_t size() const { return size_; }

  void append(const Constant& constant) {
    for (uint64_t start = 0; start < constant.byte_size(); start += block_size) {
      blocks_.push_back({parts_.size(), start, size_ + start});
    }
    parts_.push_back(constant);
    size_ += constant.byte_size();
  }

  void append(const std::string& text) {
    const Tensor bytes(ElementType::u8, {std::ssize(text)});
    std::ranges::copy(text, bytes.data<char>());
    append(bytes);
  }

  void align() { size_ = (size_ + page_size - 1) / page_size * page_size; }

  void write_to(OutputFile& file, const std::function<void(double)>& progress) const {
    parallel_for(blocks_.size(), [&](size_t index) {
      thread_local std::vector<std::byte> buffer(block_size);
      const auto& [part, start, position] = blocks_[index];
      const std::span block(buffer.data(), std::min(block_size, parts_[part].byte_size() - start));
      parts_[part].read(start, block);
      file.write(position, block);
      if (progress) progress(1.0 * (position + block.size()) / size_);
    });
    file.close();
  }

 private:
  struct Block {
    size_t part;
    uint64_t start;
    uint64_t position;
  };

  std::vector<Constant> parts_;
  std::vector<Block> blocks_;
  uint64_t size_ = 0;
};

/// The model without its graph.
std::string model_header(const Graph& graph) {
  ::onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.set_producer_name("decant");
  model.add_opset_import()->set_version(opset);
  UniqueNames keys;
  for (const auto& [key, value] : graph.metadata) {
    if (!keys.reserve(key)) continue;
    ::onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model.SerializeAsString();
}

Contents with_weights_inside(const std::string& header, const ExportedGraph& exported) {
  const std::string graph = exported.proto.SerializeAsString();
  uint64_t graph_size = graph.size();
  Strings frames;
  for (const auto& [name, weights] : exported.large_constants) {
    const std::string tensor =
        tensor_header(name, weights).SerializeAsString() +
        field_header(::onnx::TensorProto::kRawDataFieldNumber, weights.byte_size());
    const uint64_t size = tensor.size() + weights.byte_size();
    frames.push_back(field_header(::onnx::GraphProto::kInitializerFieldNumber, size) + tensor);
    graph_size += frames.back().size() + weights.byte_size();
  }
  Contents contents;
  contents.append(header + field_header(::onnx::ModelProto::kGraphFieldNumber, graph_size) + graph);
  for (size_t i = 0; i < frames.size(); ++i) {
    contents.append(frames[i]);
    contents.append(exported.large_constants[i].second);
  }
  return contents;
}

/// Moves the large constants out of the graph, which then refers to the file `location`.
Contents take_external_data(ExportedGraph& exported, const std::string& location) {
  Contents data;
  for (const auto& [name, weights] : std::exchange(exported.large_constants, {})) {
    data.align();
    ::onnx::TensorProto& tensor = *exported.proto.add_initializer() = tensor_header(name, weights);
    tensor.set_data_location(::onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", location),
                                     {"offset", std::to_string(data.size())},
                                     {"length", std::to_string(weights.byte_size())}}) {
      ::onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    data.append(weights);
  }
  return data;
}

}  // namespace

Strings write_model(Graph graph, const std::string& path, const WriteOptions& options) {
  require_not_among(graph.source_files, path);
  lower(graph);
  if (options.compress_to_fp16) compress_to_f16(graph);
  ExportedGraph exported = export_graph(graph);
  const std::string header = model_header(graph);

  if (const Contents whole = with_weights_inside(header, exported); whole.size() <= INT32_MAX) {
    OutputFile file(path, whole.size());
    whole.write_to(file, options.progress);
    file.commit();
    return {path};
  }
  const std::string data_path = path + ".data";
  require_not_among(graph.source_files, data_path);
  const Contents data = take_external_data(exported, data_path.substr(path.rfind('/') + 1));
  const Contents model = with_weights_inside(header, exported);
  OutputFile data_file(data_path, data.size());
  OutputFile model_file(path, model.size());
  data.write_to(data_file, options.progress);
  model.write_to(model_file, {});
  data_file.commit();
  model_file.commit();
  return {path, data_path};
}

}  // namespace decant::onnx
