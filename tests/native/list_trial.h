// What the fuzzers of lists share.
#pragma once

#include <algorithm>

#include "core/error.h"
#include "cpu/isa.h"
#include "host_gpu.h"
#include "recipe/lists/sample_list.h"
#include "trial.h"

namespace augfuse::testing {

struct ListTrial {
  using Results = std::optional<std::vector<std::vector<uint8_t>>>;

  std::vector<SampleList::Input> inputs;
  int samples;
  std::string program;
  SampleList::Options options;

  Results run(Gpu* gpu) const {
    SampleList list(inputs, samples, {std::make_shared<const Recipe>(program)}, {}, options);
    Threads own_thread;
    Results results(std::in_place);
    list.draw({own_thread, gpu}, nullptr);
    list.allocate([&](int64_t, DType type, const Shape& shape) {
      size_t bytes = info(type).size;
      for (int64_t extent : shape) bytes *= extent;
      require(bytes <= 1 << 22, "too large");
      return Tensor{results->emplace_back(bytes).data(), type, shape, contiguous_strides(shape)};
    });
    list.run({own_thread, gpu}, nullptr);
    return std::ranges::all_of(list.faults(), &std::string::empty) ? results : std::nullopt;
  }

  // Returns false if a sample is refused.
  bool compare_devices() const {
    const Results expected = run(nullptr);
    if (!expected) return false;
    const std::string_view best = cpu::isa_name(cpu::active_isa());
    cpu::set_isa("portable");
    const Results portable = run(nullptr);
    cpu::set_isa(best);
    check(portable == expected, "instruction sets agree on " + program);
    HostGpu gpu;
    const Results on_gpu = run(&gpu);
    check(
        on_gpu && std::ranges::equal(*on_gpu, *expected, {}, std::ranges::size, std::ranges::size),
        "CUDA gives as much as the CPU for " + program);
    return true;
  }
};

}  // namespace augfuse::testing
