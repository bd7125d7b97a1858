/* Hides AVX-512 and AMX from the calling thread and those it starts, on x86-64 Linux.
 *
 * OpenVINO's ONEDNN_MAX_CPU_ISA does not reach all of its kernels: its matrix products by MLAS
 * still use AVX-512. So CPUID is made to fault, and the handler answers in the processor's place.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const uint16_t cpuid_instruction = 0xA20F;

static int allow_cpuid(int allowed) {
  return (int)syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed);
}

static void answer(int number, siginfo_t* fault, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (fault->si_code != SI_KERNEL || *(const uint16_t*)registers[REG_RIP] != cpuid_instruction) {
    signal(number, SIG_DFL);
    return;
  }
  const unsigned leaf = registers[REG_RAX];
  const unsigned subleaf = registers[REG_RCX];
  unsigned a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(0);
  if (leaf == 7 && subleaf == 0) {
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
    d &= ~bit_AMX_TILE;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += sizeof(cpuid_instruction);
}

/* Returns 0, or -1 where the processor or the kernel cannot make CPUID fault. */
int hide_avx512(void) {
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  return allow_cpuid(0);
}
