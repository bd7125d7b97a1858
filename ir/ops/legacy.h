#pragma once

#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/sampling.h"

// The window layers of IR v7 and earlier. They are never nodes of a graph: the reader and the
// writer of those versions use only their `backend_attrs`.

namespace decant::legacy {

enum class PoolMethod { max, avg };

inline constexpr Attr<int64_t> output{"output"};
inline constexpr Attr<PoolMethod> pool_method{"pool-method", "max avg"};

/// And Deconvolution. `output` counts the channels of all groups. Its `weights` are in the order of
/// the graph's own ops, with the groups first; `biases` has one number per output channel.
const OpDef& Convolution();
const OpDef& Pooling();

}  // namespace decant::legacy
