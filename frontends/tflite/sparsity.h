#pragma once

#include "decant/frontends/tflite/model_file.h"

namespace decant::tflite {

/// The tensor of these sizes that has the `stored` elements where `sparsity` says, and else zeros.
Tensor densified(const Tensor& stored, const Ints& dims, const schema::Sparsity& sparsity);

}  // namespace decant::tflite
