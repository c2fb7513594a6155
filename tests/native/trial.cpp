#include "trial.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "core/error.h"
#include "cpu/isa.h"
#include "cpu/parallel.h"
#include "host_gpu.h"

namespace augfuse::testing {
namespace {

constexpr int64_t kMostElements = 1 << 18;

struct GuardedOutputs final : Outputs {
  explicit GuardedOutputs(const Trial& trial, uint8_t poison) : trial(trial), poison(poison) {}

  Batch allocate(const OutputSpec& spec) override {
    const Shape shape = spec.shape(trial.input.tensor.shape, trial.layout),
                strides = contiguous_strides(shape);
    elements += shape[0] * strides[0];
    require(elements <= kMostElements, "too large for a trial");
    const GuardedArray& array = arrays.emplace_back(spec.type, shape, strides, trial.guard_after);
    std::ranges::fill(array.bytes, poison);
    Batch batch;
    batch.append(array.tensor, spec.layout(trial.layout), "the output", bool(spec.tiles));
    return batch;
  }

  const Trial& trial;
  uint8_t poison;
  int64_t elements = 0;
  std::vector<GuardedArray> arrays;
};

using Result = std::optional<std::vector<GuardedArray>>;

Result run_on(const Trial& trial, int threads, Gpu* gpu, uint8_t poison) try {
  cpu::TransientThreads pool(threads);
  GuardedOutputs outputs(trial, poison);
  Batch input;
  input.type = trial.input.tensor.type;
  input.append(trial.input.tensor, trial.layout, "image");
  trial.apply({{pool, gpu}, outputs}, input);
  return outputs.arrays;
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

// A tolerance of 0 still lets two NaNs differ in their payload.
void check_close(const Result& actual, const Result& expected, double tolerance,
                 std::string_view what) {
  for (size_t i = 0; i < expected->size(); ++i) {
    const GuardedArray &a = (*actual)[i], &b = (*expected)[i];
    if (std::ranges::equal(a.bytes, b.bytes)) continue;
    const DType type = a.tensor.type;
    for (size_t at = 0; at < a.bytes.size() / info(type).size; ++at) {
      const double x = read_number(a.bytes.data(), type, at),
                   y = read_number(b.bytes.data(), type, at);
      check(x == y || std::abs(x - y) <= tolerance || (std::isnan(x) && std::isnan(y)), what);
    }
  }
}

}  // namespace

void check(bool condition, std::string_view what) {
  if (condition) return;
  std::cerr << "check failed: " << what << std::endl;
  std::abort();
}

GuardedArray::GuardedArray(DType type, Shape shape, Shape strides, bool guard_after) {
  int64_t lowest = 0, highest = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += strides[axis] * std::max<int64_t>(shape[axis] - 1, 0);
  }
  const size_t size = info(type).size, page = sysconf(_SC_PAGESIZE);
  const size_t length = std::ranges::count(shape, 0) ? 0 : (highest - lowest + 1) * size;
  const size_t usable = divide_up(length, page) * page, total = usable + 2 * page;
  mapping_.reset(mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                 [total](void* memory) { munmap(memory, total); });
  uint8_t* start = static_cast<uint8_t*>(mapping_.get()) + page;
  check(!usable || mprotect(start, usable, PROT_READ | PROT_WRITE) == 0, "memory for an array");
  bytes = {start + (guard_after ? usable - length : 0), length};
  tensor = {bytes.data() - lowest * int64_t(size), type, std::move(shape), std::move(strides)};
}

bool Trial::run() const {
  // Each run starts from other bytes, so an element left unwritten shows as a difference.
  uint8_t poison = 0;
  cpu::set_isa("portable");
  const Result expected = run_on(*this, 1, nullptr, poison);
  for (std::string_view isa : cpu::available_isas()) {
    cpu::set_isa(isa);
    const Result result = run_on(*this, 3, nullptr, poison += 37);
    check(result.has_value() == expected.has_value(), "instruction sets refuse the same input");
    if (result) check_close(result, expected, 0, "instruction sets give the same values");
  }

  HostGpu gpu;
  host_counters() = {};
  const Result result = run_on(*this, 1, &gpu, 0xee);
  check(result.has_value() == expected.has_value(), "CUDA refuses the same input");
  if (!result) return false;
  int64_t bytes = 0;
  for (const GuardedArray& array : *result) bytes += array.bytes.size();
  check(host_counters().bytes_written == bytes + gpu.scratch_bytes_written(),
        "CUDA writes each output once");
  if (cuda_tolerance) check_close(result, expected, *cuda_tolerance, "CUDA agrees with the CPU");
  return true;
}

}  // namespace augfuse::testing
