#pragma once

#include <google/protobuf/arena.h>

#include "decant/ir/attributes.h"
#include "schema.pb.h"

namespace decant::tensorflow {

/// A frozen graph, binary or text, or one of a SavedModel's graphs.
class ModelFile {
 public:
  /// `path` is a graph, a SavedModel's folder or the `saved_model.pb` in it. Without `tags`, a
  /// SavedModel gives its only graph or the one for serving.
  ModelFile(const std::string& path, const Strings& tags);

  /// A frozen graph has nothing but the `graph_def`.
  const proto::MetaGraph& contents() const { return *contents_; }
  const std::shared_ptr<const File>& file() const { return file_; }
  std::string checkpoint_prefix() const;

 private:
  google::protobuf::Arena arena_;
  std::shared_ptr<const File> file_;
  const proto::MetaGraph* contents_ = nullptr;
};

}  // namespace decant::tensorflow
