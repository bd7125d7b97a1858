#pragma once

#include <map>
#include <set>

#include "decant/frontends/tflite/model_file.h"
#include "decant/ir/algebra.h"

namespace decant::tflite {

/// What a model's variables hold at this point of the import. A handle is a position in `names`.
struct Variables {
  Strings names;
  std::map<int64_t, Expr> values;
  /// The names of those that an inference changes. The others are constants.
  std::set<std::string> state;
  std::set<int64_t> assigned;
  bool are_being_initialized = false;
};

/// What all subgraphs of a model share.
struct Context {
  const ModelFile& file;
  Variables variables;
  int nesting = 0;
};

/// Imports the operators of one subgraph into a region.
///
/// An operator computes in real numbers: a quantized input is dequantized first, and an output that
/// the file declares quantized is quantized afterwards.
class Scope {
 public:
  Scope(Context& context, int64_t subgraph, Region& region);

  /// The outputs of a subgraph, as they are stored.
  static Exprs call(Context& context, int64_t subgraph, Region& region, const Exprs& inputs);

  Context& context() const { return context_; }
  Region& region() const { return region_; }
  const schema::Tensor& tensor(int64_t index) const {
    return entry(subgraph_.tensors(), index, "tensor");
  }

  /// A tensor keeps the first value that it is given.
  void bind(int64_t index, Expr value) { values_.emplace(index, value); }
  Expr stored(int64_t index);
  /// The real numbers that a value of this tensor stands for.
  Expr decoded(int64_t index, Expr value);
  /// Imports an operator. It reads `replacements` in place of its inputs, where they are present.
  void import(const schema::Operator& op, const Exprs& replacements = {});

 private:
  Expr encoded(int64_t index, Expr value) const;
  Expr decoded_by_blocks(const schema::Blocks& blocks, Expr value);

  Context& context_;
  const schema::Subgraph& subgraph_;
  Region& region_;
  std::map<int64_t, Expr> values_;
  /// For stored values whose quantization lost nothing: the real numbers before it.
  std::map<const Value*, Expr> exact_;
};

/// An operator has no name of its own, and goes by that of its first output.
std::string name_of(const schema::Operator& op, const schema::Subgraph& subgraph);

}  // namespace decant::tflite
