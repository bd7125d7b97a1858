#include "decant/backends/cpu/kernels/dispatch.h"

#include "decant/backends/cpu/system/host.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace decant::cpu {
namespace {

Kernels with_dot_products(Kernels kernels, const char* name, void (*multiply)(const ByteProduct&)) {
  kernels.name = name;
  kernels.multiply_bytes = multiply;
  return kernels;
}

}  // namespace

#if defined(__x86_64__)

namespace avx512 {
extern const Kernels kKernels;
void multiply_bytes_by_dot_products(const ByteProduct& product);
}  // namespace avx512
namespace avx2 {
extern const Kernels kKernels;
void multiply_bytes_by_dot_products(const ByteProduct& product);
}  // namespace avx2
namespace sse4 {
extern const Kernels kKernels;
}

namespace {

// Clang's `__builtin_cpu_supports` has only lately learned of it.
bool has_avx_vnni() {
  unsigned features = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && features & bit_AVXVNNI;
}

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  static const Kernels avx512_vnni =
      with_dot_products(avx512::kKernels, "avx512-vnni", avx512::multiply_bytes_by_dot_products);
  static const Kernels avx2_vnni =
      with_dot_products(avx2::kKernels, "avx2-vnni", avx2::multiply_bytes_by_dot_products);
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  std::vector<const Kernels*> supported;
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) supported.push_back(&avx512_vnni);
  if (has_avx512) supported.push_back(&avx512::kKernels);
  if (has_avx2 && has_avx_vnni()) supported.push_back(&avx2_vnni);
  if (has_avx2) supported.push_back(&avx2::kKernels);
  if (__builtin_cpu_supports("sse4.2")) supported.push_back(&sse4::kKernels);
  return supported;
}

bool has_native_bf16(const Kernels& kernels) {
  return kernels.multiply == avx512::kKernels.multiply && __builtin_cpu_supports("avx512bf16");
}

#else

namespace neon {
extern const Kernels kKernels;
void multiply_bytes_by_dot_products(const ByteProduct& product);
}  // namespace neon

std::vector<const Kernels*> supported_kernels() {
  static const Kernels neon_dot =
      with_dot_products(neon::kKernels, "neon-dot", neon::multiply_bytes_by_dot_products);
  if (has_arm_dot_products()) return {&neon_dot, &neon::kKernels};
  return {&neon::kKernels};
}

bool has_native_bf16(const Kernels&) { return false; }

#endif

}  // namespace decant::cpu
