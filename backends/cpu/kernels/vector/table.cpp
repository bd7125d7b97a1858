#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {

extern constinit const Kernels kKernels = {
    .name = HWY_STR(DECANT_ISA),
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .multiply = multiply,
    .multiply_transposed = multiply_transposed,
    .winograd = winograd,
    .depthwise = depthwise,
    .unary = unary,
    .binary = binary,
    .copy = copy,
    .transpose = transpose,
    .normalize = normalize,
    .hide = hide,
    .softmax = softmax,
    .reduce_rows = reduce_rows,
    .reduce_box = reduce_box,
};

}  // namespace decant::cpu::DECANT_ISA
