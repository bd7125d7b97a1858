// A library of its own, loaded only for graphs in protobuf's text format.

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "schema.pb.h"

namespace {

namespace protobuf = google::protobuf;

class FirstError : public protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = "line " + std::to_string(line + 1) + ": " + message;
  }

  std::string text;
};

}  // namespace

/// Sets `result` to the graph in the binary format, or to the reason why the text is no graph.
extern "C" [[gnu::visibility("default")]] bool decant_serialize_text_graph(const std::string& text,
                                                                           std::string& result) {
  constexpr int max_nesting = 100;
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(max_nesting);
  parser.RecordErrorsTo(&error);
  decant::tensorflow::proto::Graph graph;
  const bool is_graph = parser.ParseFromString(text, &graph);
  result = is_graph ? graph.SerializeAsString() : error.text;
  return is_graph;
}
