#include "cpu/isa.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/error.h"

namespace augfuse::cpu {
namespace {

constexpr std::string_view kNames[] = {"portable", "avx2", "avx512", "avx512vbmi"};

Isa best_isa() {
#ifdef __x86_64__
  unsigned unused, features = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  if (!__builtin_cpu_supports("avx2") || !(features & bit_F16C)) return Isa::kPortable;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return Isa::kAvx2;
  }
  return __builtin_cpu_supports("avx512vbmi") ? Isa::kAvx512Vbmi : Isa::kAvx512;
#else
  return Isa::kPortable;
#endif
}

Isa isa_named(std::string_view name) {
  const auto names = available_isas();
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "instruction set \"", name,
          "\" (AUGFUSE_ISA) is unknown or missing on this processor, whose best is ", names.back());
  return static_cast<Isa>(found - names.begin());
}

std::atomic<Isa>& choice() {
  static std::atomic<Isa> isa = [] {
    const char* name = std::getenv("AUGFUSE_ISA");
    return name && *name ? isa_named(name) : best_isa();
  }();
  return isa;
}

}  // namespace

Isa active_isa() { return choice().load(std::memory_order_relaxed); }

void set_isa(std::string_view name) { choice() = isa_named(name); }

std::string_view isa_name(Isa isa) { return kNames[static_cast<int>(isa)]; }

std::vector<std::string_view> available_isas() {
  return {kNames, kNames + static_cast<int>(best_isa()) + 1};
}

}  // namespace augfuse::cpu
