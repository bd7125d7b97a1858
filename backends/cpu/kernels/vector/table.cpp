#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {

extern constinit const Kernels kKernels = {
    .name = HWY_STR(DECANT_ISA),
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .multiply = multiply,
    .multiply_bytes = multiply_bytes,
    .multiply_compressed = multiply_compressed,
    .multiply_transposed = multiply_transposed,
    .winograd = winograd,
    .depthwise = depthwise,
    .narrow = narrow,
    .pair_as_bf16 = pair_as_bf16,
    .pair_as_codes = pair_as_codes,
    .join_as_bytes = join_as_bytes,
    .expand = expand,
    .from_bytes = from_bytes,
    .to_bytes = to_bytes,
    .sum_bytes = sum_bytes,
    .sum_byte_columns = sum_byte_columns,
    .interleave = interleave,
    .scale_bytes = scale_bytes,
    .look_up = look_up,
    .unary = unary,
    .binary = binary,
    .copy = copy,
    .copy_bytes = copy_bytes,
    .transpose = transpose,
    .blend = blend,
    .normalize = normalize,
    .hide = hide,
    .softmax = softmax,
    .log_softmax = log_softmax,
    .reduce_rows = reduce_rows,
    .reduce_box = reduce_box,
    .largest_bytes = largest_bytes,
};

}  // namespace decant::cpu::DECANT_ISA
