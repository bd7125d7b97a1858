#include "decant/backends/cpu/kernels/dispatch.h"

namespace decant::cpu {

#if defined(__x86_64__)

namespace avx512 {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace sse4 {
extern const Kernels kKernels;
}

std::vector<const Kernels*> supported_kernels() {
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  std::vector<const Kernels*> supported;
  if (has_avx512) supported.push_back(&avx512::kKernels);
  if (has_avx2) supported.push_back(&avx2::kKernels);
  if (__builtin_cpu_supports("sse4.2")) supported.push_back(&sse4::kKernels);
  return supported;
}

bool has_native_bf16(const Kernels& kernels) {
  return &kernels == &avx512::kKernels && __builtin_cpu_supports("avx512bf16");
}

#else

namespace neon {
extern const Kernels kKernels;
}

std::vector<const Kernels*> supported_kernels() { return {&neon::kKernels}; }

bool has_native_bf16(const Kernels&) { return false; }

#endif

}  // namespace decant::cpu
