#pragma once

#include "decant/api/core.h"
#include "decant/passes/optimize.h"

// Does a converted model, or a device, give what the source model defines? If not, where first?

namespace decant {

struct CheckOptions {
  /// Runs the converted form. The source always runs on REFERENCE.
  std::string device = "CPU";
  Config config;
  /// The largest error that passes, as a share of a tensor's largest magnitude.
  double tolerance = 1e-4;
  /// What makes the converted form.
  std::vector<Pass> passes = standard_passes();
};

/// How far a tensor is from the source model's. Integers, shapes and types must be equal.
struct Difference {
  std::string tensor;
  double absolute = 0;
  /// `absolute` over the source tensor's largest magnitude; infinite where no error is allowed.
  double relative = 0;
  /// Says in words what the numbers cannot, such as that the shapes differ.
  std::string remark;
};

struct CheckReport {
  bool agrees = true;
  std::vector<Difference> outputs;

  // On a mismatch:

  /// The source model's first named tensor that is off, and the node that makes it.
  std::optional<Difference> first;
  std::string node;
  /// The first pass after which the outputs are off, even on REFERENCE.
  std::string pass;
  /// No pass is at fault, and the converted form is right on REFERENCE.
  bool blames_device = false;
};

/// The pass that `--compress_to_fp16` adds.
Pass compression_pass();

/// Compares a model with what the options' passes make of it.
CheckReport check(const Model& source, const Tensors& inputs, const CheckOptions& options = {});
/// Compares a model with another that has the same inputs, and some or all of its outputs. On a
/// mismatch it tries whether the options' passes explain that.
CheckReport check(const Model& source, const Model& converted, const Tensors& inputs,
                  const CheckOptions& options = {});

}  // namespace decant
