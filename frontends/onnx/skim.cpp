#include "decant/frontends/onnx/skim.h"

#include "onnx-ml.pb.h"

namespace decant::onnx {
namespace {

using protobuf::payload;

enum Message { model, function, graph, node, attribute, tensor };

constexpr protobuf::Step steps[] = {
    {model, ::onnx::ModelProto::kGraphFieldNumber, graph},
    {model, ::onnx::ModelProto::kFunctionsFieldNumber, function},
    {function, ::onnx::FunctionProto::kNodeFieldNumber, node},
    {graph, ::onnx::GraphProto::kNodeFieldNumber, node},
    {graph, ::onnx::GraphProto::kInitializerFieldNumber, tensor},
    {node, ::onnx::NodeProto::kAttributeFieldNumber, attribute},
    {attribute, ::onnx::AttributeProto::kTFieldNumber, tensor},
    {attribute, ::onnx::AttributeProto::kGFieldNumber, graph},
    {tensor, ::onnx::TensorProto::kRawDataFieldNumber, payload},
    // Packed floats and doubles are laid out just as raw data is.
    {tensor, ::onnx::TensorProto::kFloatDataFieldNumber, payload},
    {tensor, ::onnx::TensorProto::kDoubleDataFieldNumber, payload},
};

std::string refer_to(const InPlaceField& field) {
  ::onnx::TensorProto owner;
  ::onnx::StringStringEntryProto& entry = *owner.add_external_data();
  entry.set_key(std::string(in_place_key));
  entry.mutable_value()->assign(reinterpret_cast<const char*>(&field), sizeof field);
  return owner.SerializeAsString();
}

}  // namespace

std::string skim_model(const File& file) {
  return protobuf::skim(
      file, {"an ONNX model", "save the model with its weights as external data", steps, refer_to});
}

}  // namespace decant::onnx
