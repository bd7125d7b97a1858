#include "decant/frontends/onnx/skim.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "decant/ir/error.h"
#include "onnx-ml.pb.h"

namespace decant::onnx {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

// Smaller fields are copied unopened: reading them later would cost a system call each.
constexpr int large_field_size = 2048;
constexpr int read_block_size = 8192;

// What lies on the way from a model to its tensors' bytes.
enum class Content { model, function, graph, node, attribute, tensor, payload };

struct Step {
  Content parent;
  int field_number;
  Content child;
};

constexpr Step steps[] = {
    {Content::model, ::onnx::ModelProto::kGraphFieldNumber, Content::graph},
    {Content::model, ::onnx::ModelProto::kFunctionsFieldNumber, Content::function},
    {Content::function, ::onnx::FunctionProto::kNodeFieldNumber, Content::node},
    {Content::graph, ::onnx::GraphProto::kNodeFieldNumber, Content::node},
    {Content::graph, ::onnx::GraphProto::kInitializerFieldNumber, Content::tensor},
    {Content::node, ::onnx::NodeProto::kAttributeFieldNumber, Content::attribute},
    {Content::attribute, ::onnx::AttributeProto::kTFieldNumber, Content::tensor},
    {Content::attribute, ::onnx::AttributeProto::kGFieldNumber, Content::graph},
    {Content::tensor, ::onnx::TensorProto::kRawDataFieldNumber, Content::payload},
    // Packed floats and doubles are laid out just as raw data is.
    {Content::tensor, ::onnx::TensorProto::kFloatDataFieldNumber, Content::payload},
    {Content::tensor, ::onnx::TensorProto::kDoubleDataFieldNumber, Content::payload},
};

std::optional<Content> content_of(Content parent, int field_number) {
  for (const Step& step : steps) {
    if (step.parent == parent && step.field_number == field_number) return step.child;
  }
  return std::nullopt;
}

class FileStream : public io::CopyingInputStream {
 public:
  explicit FileStream(const File& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const int64_t offset = position_;
    size = Skip(size);
    file_.read(offset, {static_cast<std::byte*>(buffer), static_cast<size_t>(size)});
    return size;
  }

  int Skip(int size) override {
    size = std::min<int64_t>(size, file_.size() - position_);
    position_ += size;
    return size;
  }

 private:
  const File& file_;
  int64_t position_ = 0;
};

class Skimmer {
 public:
  explicit Skimmer(const File& file) : file_(file), blocks_(&file_, read_block_size) {}

  // Reads a message that starts at the current position.
  std::string message(Content content, int size) {
    check(input_.IncrementRecursionDepth());
    const int end = input_.CurrentPosition() + size;
    std::string skimmed;
    {
      io::StringOutputStream sink(&skimmed);
      io::CodedOutputStream output(&sink);
      while (input_.CurrentPosition() < end) {
        field(content, end, output);
      }
    }
    check(input_.CurrentPosition() == end);
    input_.DecrementRecursionDepth();
    return skimmed;
  }

 private:
  static void check(bool well_formed) {
    if (!well_formed) fail("this is not an ONNX model, or it is damaged");
  }

  void field(Content parent, int parent_end, io::CodedOutputStream& output) {
    const uint32_t tag = input_.ReadTag();
    const int number = Wire::GetTagFieldNumber(tag);
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      check(Wire::SkipField(&input_, tag, &output));
      return;
    }

    int size = 0;
    check(input_.ReadVarintSizeAsInt(&size));
    const std::optional<Content> content = content_of(parent, number);
    const int missing = size - (parent_end - input_.CurrentPosition());
    if (missing > 0 && content && parent == Content::model) {
      fail("the file is cut short by at least {} bytes; download or export it again", missing);
    }
    check(missing <= 0);

    if (!content || size < large_field_size) {
      check(input_.ReadString(&copy_, size));
      Wire::WriteBytes(number, copy_, &output);
    } else if (content == Content::payload) {
      write_reference({number, input_.CurrentPosition(), size}, output);
      check(input_.Skip(size));
    } else {
      Wire::WriteBytes(number, message(*content, size), &output);
    }
  }

  static void write_reference(const InPlaceField& field, io::CodedOutputStream& output) {
    ::onnx::StringStringEntryProto entry;
    entry.set_key(std::string(in_place_key));
    entry.mutable_value()->assign(reinterpret_cast<const char*>(&field), sizeof field);
    Wire::WriteBytes(::onnx::TensorProto::kExternalDataFieldNumber, entry.SerializeAsString(),
                     &output);
  }

  FileStream file_;
  io::CopyingInputStreamAdaptor blocks_;
  io::CodedInputStream input_{&blocks_};
  std::string copy_;
};

}  // namespace

std::string skim_model(const File& file) {
  if (file.size() >= INT_MAX) {
    fail("an ONNX file holds less than 2 GiB; save the model with its weights as external data");
  }
  return Skimmer(file).message(Content::model, file.size());
}

}  // namespace decant::onnx
