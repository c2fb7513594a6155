// Usage: native_tests NAME [NUMBER]. tests/test_native.py runs each test, built with sanitizers.
#include <cmath>
#include <iostream>
#include <map>
#include <random>
#include <thread>

#include "core/packed_map.h"
#include "core/random.h"
#include "cpu/output_memory.h"
#include "cpu/parallel.h"
#include "cuda/shell.cuh"
#include "fuzz_files.h"
#include "fuzz_objects.h"
#include "fuzz_operators.h"
#include "fuzz_volumes.h"
#include "kernels/resample/footprint.h"
#include "kernels/warp/cubic_bound.h"
#include "ops/gamma.h"
#include "recipe/apply.h"
#include "trial.h"

namespace augfuse::testing {
namespace {

template <bool (*target)(std::span<const uint8_t>)>
void fuzz(int runs) {
  std::mt19937 random(runs);
  int accepted = 0;
  for (int run = 0; run < runs; ++run) {
    std::vector<uint8_t> bytes(600);
    for (uint8_t& byte : bytes) byte = random();
    accepted += target(bytes);
  }
  check(accepted > runs / 3 && accepted < runs,
        "the fuzzer reaches both the kernels and the checks");
}

GuardedArray ramp(DType type, Shape shape, bool guard_after) {
  GuardedArray array(type, shape, contiguous_strides(shape), guard_after);
  const size_t size = info(type).size;
  for (size_t i = 0; i < array.bytes.size() / size; ++i) {
    const uint64_t bits = element_bits(i % 7 * (info(type).is_float ? 0.125 : 32), type);
    memcpy(&array.bytes[i * size], &bits, size);
  }
  return array;
}

auto running(const std::string& steps) {
  const std::string program = R"({"step":"Compose","max_value":255,"steps":[)" + steps + "]}";
  return [recipe = prepared(program)](const Context& context, const Batch& images) {
    apply(context, *recipe, draw_batch(*recipe, {}, images, context.device.threads), images.samples,
          Role::kImage, images);
  };
}

// Every kernel at every width, with each end of the input and the output against a guard page.
void guard_pages(int) {
  const std::string steps[] = {
      R"({"step":"RandomGamma","gamma":2,"gain":1})", R"({"step":"RandomHorizontalFlip"})",
      R"({"step":"Resize","size":[2,33]})",
      // Shrinking with a replicated border samples all four corners.
      R"({"step":"RandomAffine","degrees":0,"scale":[0.73,0.73],"resample":"bilinear","padding_mode":"border"})",
      R"({"step":"Resize","size":[2,7]})", R"({"step":"RandomVerticalFlip"})",
      R"({"step":"RandomRoll","shift":0.5})", R"({"step":"Layout","layout":"CHW"})"};
  for (int width = 1; width <= 70; ++width) {
    for (DType type : {DType::kUInt8, DType::kFloat16, DType::kFloat32}) {
      for (int64_t channels : {1, 3, 4}) {
        for (bool guard_after : {false, true}) {
          const GuardedArray input = ramp(type, {3, width, channels}, guard_after);
          for (const std::string& step : steps) {
            const Trial trial{input, Layout::parse("HWC", 3, "image"), running(step), guard_after,
                              info(type).is_float ? 1e-3 : 1};
            check(trial.run(), "the step is accepted");
          }
        }
      }
    }
  }
}

// Other threads give blocks back while this one borrows more.
void blocks_have_one_holder() {
  cpu::OutputMemory memory;
  std::vector<std::jthread> holders;
  for (int turn = 0; turn < 200; ++turn) {
    const size_t bytes = 1000 + turn % 7 * 900;
    holders.emplace_back([block = memory.lend(bytes), bytes, mark = char(turn)]() mutable {
      const std::span own(static_cast<char*>(block.get()), bytes);
      std::ranges::fill(own, mark);
      std::this_thread::yield();
      check(std::ranges::count(own, mark) == std::ssize(own), "a block has one holder at a time");
      block.reset();
    });
  }
}

// Large enough to be shared among threads, from several callers at once. For ThreadSanitizer.
void threads(int) {
  const GuardedArray input = ramp(DType::kFloat32, {2, 200, 200, 3}, true);
  const auto apply = running(R"({"step":"Resize","size":[180,190]},
      {"step":"RandomThinPlateSpline","scale":0.2,"grid":4,"resample":"bilinear","padding_mode":"zeros"},
      {"step":"RandomGamma","gamma":[1,2],"gain":1})");
  {
    std::vector<std::jthread> callers;
    for (int i = 0; i < 3; ++i) {
      callers.emplace_back([&] {
        check(Trial{input, Layout::parse("NHWC", 4, "image"), apply, true, 0.1}.run(), "accepted");
      });
    }
  }
  blocks_have_one_holder();
  cpu::TransientThreads pool(4);
  try {
    cpu::parallel_for(pool, 4, 1000, [](int64_t task) {
      if (task >= 500) throw task;
    });
    check(false, "a task's exception reaches the caller");
  } catch (int64_t task) {
    check(task == 500, "the lowest task's exception wins");
  }
}

// Scans the knot over and around the square, and the square's points on a fine grid.
void cubic_bound(int) {
  constexpr int kSteps = 24;
  double weights[kSteps + 1][4] = {}, lebesgue = 0;
  for (int i = 0; i <= kSteps; ++i) {
    double total = 0;
    for (int node = 0; node < 4; ++node) {
      double only_this[4] = {};
      only_this[node] = 1;
      for (int power = 0; power < 4; ++power) {
        weights[i][node] +=
            coefficient_of(power, only_this) * std::pow(double(i) / kSteps - 0.5, power);
      }
      total += std::abs(weights[i][node]);
    }
    lebesgue = std::max(lebesgue, total);
  }
  check(lebesgue * lebesgue <= kNodeNoiseGain, "the noise gain holds");

  const auto next = [](double at) { return at < 1.5 ? at + 0.02 : at * 1.3; };
  for (double x = 0; x < 40; x = next(x)) {
    for (double y = 0; y <= x; y = next(y)) {
      double at_nodes[16];
      for (int n = 0; n < 16; ++n)
        at_nodes[n] = radial(cubic_node(n % 4) - x, cubic_node(n / 4) - y);
      for (int p = 0; p < (kSteps + 1) * (kSteps + 1); ++p) {
        const int i = p % (kSteps + 1), j = p / (kSteps + 1);
        double error = radial(double(i) / kSteps - 0.5 - x, double(j) / kSteps - 0.5 - y);
        for (int n = 0; n < 16; ++n) error -= weights[i][n % 4] * weights[j][n / 4] * at_nodes[n];
        check(std::abs(error) <= cubic_error<double>({x, y, 1, 0}, 1, 1),
              "the cubic's error bound holds");
      }
    }
  }
}

// The host runner must refuse each fault that a GPU would let pass, or hide most of the time.
void races(int) {
  using Numbers = cuda::SharedArray<int, cuda::kBlockThreads>;
  using Body = void (*)(const cuda::Block&, Numbers&);
  const auto is_refused = [](Body body) {
    try {
      cuda::host::run(2, sizeof(Numbers), [&](int block, void* shared) {
        body({cuda::Launch{}, PackedPass{}, block}, *static_cast<Numbers*>(shared));
      });
    } catch (const std::logic_error&) {
      return true;
    }
    return false;
  };
  static constexpr auto fill = [](const cuda::Block& block, Numbers& numbers) {
    block.phase([&](int thread) { numbers.set(thread, thread); });
  };
  check(!is_refused([](const cuda::Block& block, Numbers& numbers) {
    fill(block, numbers);
    block.phase([&](int) { numbers.add_atomically(0, 1); });
    check(numbers[0] == cuda::kBlockThreads, "every thread adds");
    block.barrier();
    block.phase([&](int thread) { numbers.set(thread, numbers[thread] + 1); });
  }),
        "a sound kernel runs");
  const std::map<const char*, Body> faults = {
      {"a read of what only another block wrote",
       [](const cuda::Block& block, Numbers& numbers) {
         block.phase([&](int thread) { block.index ? numbers.set(thread, 0) : void(numbers[0]); });
       }},
      {"a missing barrier",
       [](const cuda::Block& block, Numbers& numbers) {
         block.each_thread([&](int thread) { numbers.set(thread, 0); });
         block.each_thread([&](int thread) { numbers[thread ^ 1]; });
       }},
      {"a write over what other threads may still be reading",
       [](const cuda::Block& block, Numbers& numbers) {
         fill(block, numbers);
         const int first = numbers[0];
         block.phase([&](int thread) { numbers.set(thread, first); });
       }},
      {"two writers",
       [](const cuda::Block& block, Numbers& numbers) {
         block.phase([&](int thread) { numbers.set(0, thread); });
       }},
      {"an index out of range",
       [](const cuda::Block& block, Numbers& numbers) {
         block.phase([&](int thread) { numbers.set(thread + 1, 0); });
       }},
      {"an output written twice", [](const cuda::Block&, Numbers&) {
         static int output;
         cuda::write(&output, 1);
       }}};
  for (const auto& [fault, body] : faults) check(is_refused(body), fault);
}

void arithmetic(int) {
  // Known answers published with the generator.
  check(philox(0, 0, 0) == std::array<uint64_t, 2>{0xe169c58d6627e8d5, 0x9b00dbd8bc57ac4c},
        "Philox of zeros");
  check(philox(~0ull, ~0ull, ~0ull) ==
            std::array<uint64_t, 2>{0x41c83b0e408f276d, 0x6d5451fda20bc7c6},
        "Philox of ones");
  for (double x = 1e-30; x < 1e30; x *= 1.0137) {
    check(std::abs(log2_precise(x) - std::log2(x)) <= 4e-16 * (1 + std::abs(std::log2(x))),
          "log2 in float64");
  }
  for (int in : {1, 2, 7, 224, 32767, 32768}) {
    for (int out : {1, 3, 224, 32767, 32768, 51200, kMaxUnstoredSide}) {
      for (int index : {0, out / 2, out - 1}) {
        const Footprint taps = footprint(index, in, out);
        const double centre = (index + 0.5) * in / out - 0.5,
                     reach = std::max(double(in) / out, 1.0);
        check(
            std::abs(taps.first + double(taps.offset) / -taps.pitch - centre) < 1e-9 &&
                (taps.first == 0 || centre - (taps.first - 1) >= reach - 1e-9) &&
                (taps.first + taps.count == in || taps.first + taps.count - centre >= reach - 1e-9),
            "a footprint lies about its centre");
        double total = 0;
        for (int tap = 0; tap < taps.count; ++tap) {
          check(taps.weight(tap) > 0, "every tap counts");
          total += taps.weight(tap);
        }
        check(taps.first >= 0 && taps.first + taps.count <= in && float(total) == taps.total(),
              "a footprint is whole");
      }
    }
  }
}

}  // namespace
}  // namespace augfuse::testing

int main(int count, char** arguments) {
  using namespace augfuse::testing;
  const std::map<std::string, void (*)(int)> tests = {
#ifdef AUGFUSE_HAS_DECODERS
      {"fuzz_files", fuzz<fuzz_files>},
#endif
      {"fuzz", fuzz<fuzz_operators>},       {"fuzz_objects", fuzz<fuzz_objects>},
      {"guard_pages", guard_pages},         {"threads", threads},
      {"cubic_bound", cubic_bound},         {"races", races},
      {"fuzz_volumes", fuzz<fuzz_volumes>}, {"arithmetic", arithmetic}};
  check(count >= 2 && tests.contains(arguments[1]), "usage: native_tests NAME [NUMBER]");
  tests.at(arguments[1])(count > 2 ? std::stoi(arguments[2]) : 1000);
  std::cout << "passed" << std::endl;
}
