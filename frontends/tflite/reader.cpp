#include "decant/frontends/tflite/reader.h"

#include "decant/frontends/tensorflow/interface.h"
#include "decant/frontends/tensorflow/loops.h"
#include "decant/frontends/tflite/importers.h"
#include "decant/ir/unique_names.h"

namespace decant::tflite {
namespace {

/// Null for a model without signatures, whose entry is its first subgraph.
const schema::Signature* find_signature(const schema::Model& model, const std::string& wanted) {
  const std::vector<const schema::Signature*> signatures = listed(model.signatures());
  if (signatures.empty() && wanted.empty()) return nullptr;
  Strings keys;
  for (const schema::Signature* signature : signatures) {
    keys.push_back(text_of(signature->key()));
  }
  return signatures[tensorflow::pick_signature(keys, wanted)];
}

ValueType declared_type(const schema::Tensor& tensor) {
  const Ints loose = ints_of(tensor.shape_signature());
  Dims dims;
  for (const int64_t size : loose.empty() ? ints_of(tensor.shape()) : loose) {
    dims.push_back(size < 0 ? Dim::unknown() : size);
  }
  return {type_of(tensor), dims};
}

/// A port goes by its name in the signature, and also answers to that of its tensor.
Outline outline_of(const ModelFile& file, const schema::Subgraph& subgraph,
                   const schema::Signature* signature) {
  Outline outline;
  outline.tensors.resize(listed(subgraph.tensors()).size());
  const auto position = [&](int64_t index) {
    entry(subgraph.tensors(), index, "tensor");
    return static_cast<size_t>(index);
  };
  UniqueNames names;
  if (signature) {
    for (const auto* side : {signature->inputs(), signature->outputs()}) {
      for (const schema::Port* port : listed(side)) {
        outline.tensors[position(port->tensor())].push_back(names.claim(text_of(port->name())));
      }
    }
  }
  for (size_t index = 0; index < outline.tensors.size(); ++index) {
    const std::string name = text_of(subgraph.tensors()->Get(index)->name());
    Strings& known = outline.tensors[index];
    if (std::ranges::count(known, name) == 0)
      known.push_back(names.claim(name.empty() ? "tensor" : name));
  }
  for (const int64_t input : ints_of(subgraph.inputs())) {
    outline.inputs.push_back(
        {position(input), declared_type(entry(subgraph.tensors(), input, "tensor"))});
  }
  for (const int64_t output : ints_of(subgraph.outputs())) {
    outline.outputs.push_back(position(output));
  }
  for (const schema::Operator* op : listed(subgraph.operators())) {
    Outline::Operation node{name_of(*op, subgraph), file.op_name(*op)};
    for (const int64_t input : ints_of(op->inputs())) {
      node.inputs.push_back(input < 0 ? Outline::none : position(input));
    }
    for (const int64_t output : ints_of(op->outputs())) {
      node.outputs.push_back(position(output));
    }
    outline.nodes.push_back(std::move(node));
  }
  return outline;
}

/// The operators to import, in order: those that the part needs, and those that set variables.
std::vector<size_t> needed_operators(const Outline& outline, const Part& part) {
  std::vector<size_t> needed;
  std::set<size_t> read_for_effects;
  for (size_t node = outline.nodes.size(); node-- > 0;) {
    const auto& [name, type, inputs, outputs] = outline.nodes[node];
    const bool has_effect = outputs.empty() || std::ranges::any_of(outputs, [&](size_t tensor) {
                              return read_for_effects.contains(tensor) && !part.input_for(tensor);
                            });
    if (has_effect) read_for_effects.insert(inputs.begin(), inputs.end());
    if (has_effect || part.needs(node)) needed.push_back(node);
  }
  std::ranges::reverse(needed);
  return needed;
}

std::set<std::string> assigned_variables(const Outline& outline, const schema::Subgraph& subgraph) {
  std::map<size_t, std::string> handles;
  std::set<std::string> assigned;
  for (size_t node = 0; node < outline.nodes.size(); ++node) {
    const auto& [name, type, inputs, outputs] = outline.nodes[node];
    const schema::VarHandle* handle = subgraph.operators()->Get(node)->options_as_VarHandle();
    if (handle && !outputs.empty()) handles[outputs[0]] = variable_name(*handle);
    if (type == "ASSIGN_VARIABLE" && !inputs.empty()) assigned.insert(handles[inputs[0]]);
  }
  return assigned;
}

class Survey {
 public:
  explicit Survey(const ModelFile& file) : file_(file) {}

  /// Notes the gaps in an operator and its subgraphs, and tells whether it has none.
  bool visit(const schema::Operator& op, const schema::Subgraph& owner) {
    const std::string type = file_.op_name(op);
    bool is_supported = find_importer(type) != nullptr;
    if (!is_supported)
      ++gaps.try_emplace(type, UnsupportedOps::Gap{name_of(op, owner)}).first->second.count;
    for (const int64_t index : subgraphs_of(op)) {
      is_supported &= visit(file_.subgraph(index));
    }
    return is_supported;
  }

  UnsupportedOps::Gaps gaps;

 private:
  bool visit(const schema::Subgraph& subgraph) {
    const auto [verdict, is_new] = verdicts_.try_emplace(&subgraph, true);
    if (!is_new) return verdict->second;
    const tensorflow::Nesting level(nesting_);
    for (const schema::Operator* op : listed(subgraph.operators())) {
      verdict->second &= visit(*op, subgraph);
    }
    return verdict->second;
  }

  const ModelFile& file_;
  std::map<const schema::Subgraph*, bool> verdicts_;
  int nesting_ = 0;
};

}  // namespace

Graph read_model(const std::string& path, const ReadOptions& options) {
  require(options.tags.empty(), "this is a TFLite model, which has no tags to choose from");
  const ModelFile file(path);
  const schema::Signature* signature = find_signature(file.model(), options.signature);
  const int64_t index = signature ? signature->subgraph() : 0;
  const schema::Subgraph& subgraph = file.subgraph(index);
  const Outline outline = outline_of(file, subgraph, signature);

  Region region;
  const Part part(outline, options, region.graph());
  const std::vector<size_t> needed = needed_operators(outline, part);
  Survey survey(file);
  std::vector<size_t> blocking;
  std::ranges::copy_if(needed, std::back_inserter(blocking), [&](size_t node) {
    return !survey.visit(*subgraph.operators()->Get(node), subgraph);
  });
  tensorflow::require_no_gaps(survey.gaps, outline, part, blocking);

  Context context{file, {.state = assigned_variables(outline, subgraph)}};
  Scope scope(context, index, region);
  for (size_t tensor = 0; tensor < outline.tensors.size(); ++tensor) {
    if (Value* input = part.input_for(tensor)) scope.bind(tensor, {region, input});
  }
  for (const size_t node : needed) {
    Exprs replacements;
    for (size_t input = 0; input < outline.nodes[node].inputs.size(); ++input) {
      replacements.emplace_back(region, part.input_at(node, input));
    }
    scope.import(*subgraph.operators()->Get(node), replacements);
  }
  store_state(context.variables);

  Exprs outputs;
  Strings names;
  UniqueNames taken;
  for (const Part::Output& output : part.outputs()) {
    require(scope.tensor(output.tensor).type() != schema::TensorType::COMPLEX64,
            "the output '{}' is complex, which is not supported",
            outline.tensors[output.tensor][0]);
    outputs.push_back(scope.stored(output.tensor));
    names.push_back(taken.claim(outline.tensors[output.tensor][0]));
  }
  tensorflow::add_results(region.graph(), outline, part, names, outputs);
  return std::move(region.graph());
}

Strings supported_ops() {
  Strings names;
  for (const auto& [name, import] : all_importers()) {
    names.emplace_back(name);
  }
  return names;
}

}  // namespace decant::tflite
