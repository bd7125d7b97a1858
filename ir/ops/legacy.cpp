#include "decant/ir/ops/legacy.h"

namespace decant::legacy {

const OpDef& Convolution() {
  static const OpDef layer{
      .name = "Convolution",
      .backend_attrs =
          Window::backend_attrs({attr::kernel, {attr::dilations, {}}, {attr::group, 1}, output}),
  };
  return layer;
}

const OpDef& Pooling() {
  static const OpDef layer{
      .name = "Pooling",
      .backend_attrs =
          Window::backend_attrs({attr::kernel,
                                 {pool_method, PoolMethod::max},
                                 {attr::rounding_type, Rounding::floor},
                                 AttrSpec(attr::exclude_pad, false).spelled("exclude-pad")}),
  };
  return layer;
}

}  // namespace decant::legacy
