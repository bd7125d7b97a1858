#include "decant/frontends/tensorflow/model_file.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "decant/frontends/protobuf/skim.h"
#include "decant/frontends/tensorflow/reader.h"
#include "decant/ir/error.h"

namespace decant::tensorflow {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Arena;
using protobuf::payload;

enum Message { root, meta_graph, graph, library, function, node, entry, value, tensor };

/// A third of a SavedModel, which serves only to rebuild Python objects.
constexpr int object_graph_field = 7;

// A file's own message is a SavedModel or a Graph.
template <bool is_saved_model, int own = is_saved_model ? graph : root>
constexpr protobuf::Step steps[] = {
    {own, proto::Graph::kNodeFieldNumber, node},
    {own, proto::Graph::kLibraryFieldNumber, library},
    {root, proto::SavedModel::kMetaGraphsFieldNumber, meta_graph},
    {meta_graph, proto::MetaGraph::kGraphDefFieldNumber, graph},
    {meta_graph, object_graph_field, protobuf::unread},
    {library, proto::Graph::Library::kFunctionFieldNumber, function},
    {function, proto::Function::kNodeDefFieldNumber, node},
    {node, proto::Node::kAttrFieldNumber, entry},
    {entry, proto::Node::Attribute::kValueFieldNumber, value},
    {value, proto::Value::kTensorFieldNumber, tensor},
    {tensor, proto::Tensor::kTensorContentFieldNumber, payload},
};

std::string refer_to(const protobuf::InPlaceField& field) {
  proto::Tensor owner;
  owner.set_content_offset(field.offset);
  owner.set_content_size(field.size);
  return owner.SerializeAsString();
}

void parse(const File& file, std::string_view format, std::span<const protobuf::Step> way,
           google::protobuf::MessageLite& message) {
  const protobuf::SkimPlan plan{format, "save it as a SavedModel with variables", way, refer_to};
  require(message.ParseFromString(protobuf::skim(file, plan)), "this is not {}, or it is damaged",
          format);
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

bool is_text_graph(std::string_view start) {
  start = without_byte_order_mark(start);
  const auto is_control = [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t';
  };
  const size_t first = start.find_first_not_of(" \t\r\n");
  if (first == start.npos || std::ranges::any_of(start, is_control)) return false;
  return std::ranges::any_of(
      std::initializer_list<const char*>{"#", "node", "library", "versions"},
      [&](const char* word) { return start.substr(first).starts_with(word); });
}

std::string serialize_text_graph(const File& file) {
  void* module = dlopen("libdecant_text_graphs.so", RTLD_NOW | RTLD_LOCAL);
  if (!module) fail("cannot load the reader of text graphs: {}", dlerror());
  const auto serialize = reinterpret_cast<bool (*)(const std::string&, std::string&)>(
      dlsym(module, "decant_serialize_text_graph"));
  std::string result;
  const bool is_graph = serialize(std::string(without_byte_order_mark(file.read_text())), result);
  require(is_graph, "this is not a TensorFlow graph in text form: {}", result);
  return result;
}

const proto::MetaGraph& pick_graph(const proto::SavedModel& model, Strings wanted) {
  if (wanted.empty() && model.meta_graphs_size() == 1) return model.meta_graphs(0);
  if (wanted.empty()) wanted = {"serve"};
  Strings offered;
  for (const proto::MetaGraph& candidate : model.meta_graphs()) {
    const Strings tags(candidate.meta_info_def().tags().begin(),
                       candidate.meta_info_def().tags().end());
    if (std::ranges::is_permutation(tags, wanted)) return candidate;
    offered.push_back(concat("'{}'", join(tags, ",")));
  }
  fail("no graph has the tags '{}'; choose with --saved_model_tags among: {}", join(wanted, ","),
       join(offered));
}

/// A binary graph starts with a node, which starts with its name.
bool starts_with_node(std::string_view start) {
  if (!start.starts_with('\x0A')) return false;
  const auto after_length =
      std::find_if(start.begin() + 1, start.end(), [](unsigned char c) { return c < 0x80; });
  return start.end() - after_length > 1 && after_length[1] == '\x0A';
}

/// A SavedModel starts with the version 1 and a graph. In ONNX a name would follow that version.
bool is_saved_model(std::string_view start) { return start.starts_with("\x08\x01\x12"); }

}  // namespace

bool recognizes(std::string_view start) {
  return starts_with_node(start) || is_saved_model(start) || is_text_graph(start);
}

ModelFile::ModelFile(const std::string& path, const Strings& tags) {
  const fs::path inside = fs::path(path) / "saved_model.pb";
  require(!fs::is_directory(path) || fs::exists(inside),
          "this is a folder without a saved_model.pb; name a model's file, or write the model with "
          "`tf.saved_model.save`");
  file_ = File::open(fs::is_directory(path) ? inside.string() : path);
  const std::string start = file_->read_text(64);
  if (is_saved_model(start) || fs::is_directory(path)) {
    auto* model = Arena::CreateMessage<proto::SavedModel>(&arena_);
    parse(*file_, "a SavedModel", steps<true>, *model);
    contents_ = &pick_graph(*model, tags);
    return;
  }
  require(tags.empty(), "this is a frozen graph, which has no tags to choose from");
  auto* frozen = Arena::CreateMessage<proto::MetaGraph>(&arena_);
  contents_ = frozen;
  if (is_text_graph(start)) {
    frozen->mutable_graph_def()->ParseFromString(serialize_text_graph(*file_));
  } else {
    parse(*file_, "a TensorFlow graph", steps<false>, *frozen->mutable_graph_def());
  }
}

std::string ModelFile::checkpoint_prefix() const {
  return fs::path(file_->path()).parent_path() / "variables" / "variables";
}

}  // namespace decant::tensorflow
