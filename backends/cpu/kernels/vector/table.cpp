#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {

extern constinit const Kernels kKernels = {
    .name = HWY_STR(DECANT_ISA),
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .has_fast_integers = HWY_ARCH_X86,
    .multiply = multiply,
    .multiply_transposed = multiply_transposed,
    .winograd = winograd,
    .depthwise = depthwise,
    .narrow = narrow,
    .pair_as_bf16 = pair_as_bf16,
    .pair_as_codes = pair_as_codes,
    .expand = expand,
    .from_bytes = from_bytes,
    .to_bytes = to_bytes,
    .unary = unary,
    .binary = binary,
    .copy = copy,
    .transpose = transpose,
    .blend = blend,
    .normalize = normalize,
    .hide = hide,
    .softmax = softmax,
    .reduce_rows = reduce_rows,
    .reduce_box = reduce_box,
};

}  // namespace decant::cpu::DECANT_ISA
