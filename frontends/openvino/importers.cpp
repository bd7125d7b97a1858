#include "decant/frontends/openvino/importers.h"

#include <map>
#include <set>

#include "decant/frontends/openvino/reader.h"
#include "decant/ir/strings.h"

namespace decant::openvino {
namespace {

/// By type, in lower case.
using Index = std::multimap<std::string, Importer>;

Index gather_families() {
  Index index;
  for (const auto family : {arithmetic_importers, body_importers, detection_importers,
                            indexing_importers, movement_importers, proposal_importers,
                            revision_importers, sequence_importers, vision_importers}) {
    for (const Importer& row : family()) {
      index.emplace(lower_case(row.type), row);
    }
  }
  return index;
}

const Index& all_importers() {
  static const Index index = gather_families();
  return index;
}

}  // namespace

ImportFunction same_as(const OpDef& op, Attributes defaults) {
  return [&op, defaults = std::move(defaults)](Layer& layer) { return layer.as(op, defaults); };
}

ImportFunction find_importer(std::string_view type, int opset) {
  for (auto [entry, end] = all_importers().equal_range(lower_case(type)); entry != end; ++entry) {
    const Importer& row = entry->second;
    if (opset >= row.first_opset && opset <= row.last_opset) return row.import;
  }
  const OpDef* op = find_op(type);
  return op && op->opset != 0 && opset >= op->opset ? same_as(*op) : nullptr;
}

std::vector<SupportedLayer> supported_layers() {
  std::set<std::string_view> types;
  for (const auto& [key, row] : all_importers()) {
    types.insert(row.type);
  }
  for (const OpDef* op : all_ops()) {
    if (op->opset != 0) types.insert(op->name);
  }
  std::vector<SupportedLayer> layers;
  for (const std::string_view type : types) {
    int since = latest_opset;
    while (since > 1 && find_importer(type, since - 1)) {
      --since;
    }
    layers.push_back({std::string(type), since});
  }
  return layers;
}

}  // namespace decant::openvino
