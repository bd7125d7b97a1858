#include "decant/frontends/tensorflow/model.h"

#include "decant/frontends/tensorflow/tensors.h"
#include "decant/ir/error.h"

namespace decant::tensorflow {

Model::Model(const std::string& path, const Strings& tags)
    : file_(path, tags), library_(library_of(contents().graph_def())) {}

const Network& Model::function(const std::string& name) {
  return functions_.try_emplace(name, find_function(library_, name), library_).first->second;
}

Constant Model::contents_of(const Vertex& vertex) {
  if (vertex.op == "Const") {
    return constant_of(attribute(*vertex.source, "value").tensor(), file_.file());
  }
  require(contents().has_saver_def(),
          "the graph has variables but not their values; freeze it, or save it as a SavedModel");
  if (!checkpoint_) find_variables();
  const auto key = checkpoint_keys_.find(vertex.source);
  require(key != checkpoint_keys_.end(), "the model's checkpoint does not restore this variable");
  return checkpoint_->read(key->second);
}

// The model's own restoring graph says which entry of the checkpoint goes into which variable.
void Model::find_variables() {
  checkpoint_.emplace(file_.checkpoint_prefix());
  const Network restoring(contents().graph_def(), {contents().saver_def().restore_op_name()},
                          library_);
  for (const Vertex& vertex : restoring.vertices()) {
    if (!vertex.op.starts_with("Assign") || vertex.inputs.size() != 2) continue;
    const auto [reader, port] = origin_of(vertex.inputs[1]);
    if (reader->op != "RestoreV2" || reader->inputs.size() < 2) continue;
    const Vertex& list = *origin_of(reader->inputs[1]).vertex;
    if (list.op != "Const") continue;
    const auto& keys = attribute(*list.source, "value").tensor().string_val();
    if (port >= keys.size()) continue;
    checkpoint_keys_[origin_of(vertex.inputs[0]).vertex->source] = keys[port];
  }
}

Strings Model::files() const {
  Strings paths = checkpoint_ ? checkpoint_->files() : Strings{};
  paths.insert(paths.begin(), file_.file()->path());
  return paths;
}

}  // namespace decant::tensorflow
