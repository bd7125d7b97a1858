#pragma once

#include <optional>

#include "decant/frontends/tensorflow/checkpoint.h"
#include "decant/frontends/tensorflow/model_file.h"
#include "decant/frontends/tensorflow/network.h"

namespace decant::tensorflow {

/// What all parts of a model share: its functions and its variables, each read when first needed.
class Model {
 public:
  Model(const std::string& path, const Strings& tags);

  const proto::MetaGraph& contents() const { return file_.contents(); }
  const Library& library() const { return library_; }
  const Network& function(const std::string& name);
  /// The contents of a Const or of a variable.
  Constant contents_of(const Vertex& vertex);
  Strings files() const;

  /// For `Nesting`.
  int nesting = 0;

 private:
  void find_variables();

  ModelFile file_;
  Library library_;
  std::map<std::string, Network> functions_;
  std::optional<Checkpoint> checkpoint_;
  std::map<const proto::Node*, std::string> checkpoint_keys_;
};

}  // namespace decant::tensorflow
