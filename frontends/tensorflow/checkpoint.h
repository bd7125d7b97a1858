#pragma once

#include <map>

#include "decant/ir/constant.h"
#include "schema.pb.h"

namespace decant::tensorflow {

/// The variables of a SavedModel: an index, and the files that it points into.
class Checkpoint {
 public:
  /// `prefix` is the index's path without ".index".
  explicit Checkpoint(const std::string& prefix);

  Constant read(const std::string& key) const;
  std::vector<std::string> files() const;

 private:
  std::string index_path_;
  std::map<std::string, proto::CheckpointEntry> entries_;
  std::vector<std::shared_ptr<const File>> shards_;
};

}  // namespace decant::tensorflow
