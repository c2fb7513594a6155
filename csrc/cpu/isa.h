// The instruction set that the CPU kernels use, chosen at run time. All give the same bytes.
#pragma once

#include <string_view>
#include <vector>

namespace augfuse::cpu {

enum class Isa { kPortable, kAvx2, kAvx512, kAvx512Vbmi };

// The best that the processor has, or the one that the variable AUGFUSE_ISA names.
Isa active_isa();
void set_isa(std::string_view name);
std::string_view isa_name(Isa isa);
std::vector<std::string_view> available_isas();

}  // namespace augfuse::cpu

// A file named *_simd.cpp is compiled once per instruction set, with AUGFUSE_SIMD as its namespace.
// Its header declares the entry points with AF_DECLARE_SIMD, and AF_ACTIVE_SIMD picks one.
#define AF_DECLARE_SIMD(...) \
  namespace portable {       \
  __VA_ARGS__;               \
  }                          \
  namespace avx2 {           \
  __VA_ARGS__;               \
  }                          \
  namespace avx512 {         \
  __VA_ARGS__;               \
  }

#ifdef __x86_64__
#define AF_ACTIVE_SIMD(function)                             \
  (cpu::active_isa() >= cpu::Isa::kAvx512 ? avx512::function \
   : cpu::active_isa() == cpu::Isa::kAvx2 ? avx2::function   \
                                          : portable::function)
#else
#define AF_ACTIVE_SIMD(function) portable::function
#endif
