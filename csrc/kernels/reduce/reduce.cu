// One kernel tallies each part in a block of its own, and a second joins the parts of each image.
#include "cuda/quad_load.cuh"
#include "kernels/reduce/reduce.h"

namespace augfuse {
namespace cuda {

// C channels at a time: RGB in one go, and any other count one by one.
template <int C>
struct TallyBody {
  static constexpr int kRegisters = 64;
  static constexpr int kJoiners = 10 * C;

  struct Shared {
    SharedArray<Summary, C * kBlockThreads> summaries;
    SharedArray<int, C * kByteLevels> counts;
  };

  static int64_t blocks(const PackedPass& pass) { return pass.parts; }

  AF_INLINE static void run(const Block& block, Shared& shared) {
    for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
      if (counts_in_place(block.pass)) {
        count_in_place(block, channel);
      } else if (counts_bins(block.pass)) {
        count(block, channel, shared);
      } else {
        summarize(block, channel, shared);
      }
    }
  }

 private:
  // A warp takes a row at a time. A short quad repeats its last pixel.
  template <class Take>
  AF_INLINE static void each_quad(const Block& block, int channel, int thread, Take take) {
    const Tallies tallies{block.pass};
    const Image in = read_record(&block.pass.in);
    const int bottom = tallies.first_row(block.index + 1);
    AF_KEEP_LOOP
    for (int y = tallies.first_row(block.index) + thread / kWarpThreads; y < bottom;
         y += kBlockThreads / kWarpThreads) {
      AF_KEEP_LOOP
      for (int x = thread % kWarpThreads * kQuad; x < in.size.width; x += kWarpThreads * kQuad) {
        const Quad quad{x, y, lesser(in.size.width - x, +kQuad)};
        float values[C][kQuad];
        read_quad(in, quad, channel, values);
        take(values, quad.pixels);
      }
    }
  }

  AF_INLINE static void summarize(const Block& block, int channel, Shared& shared) {
    block.phase([&](int thread) {
      Summary own[C];
      AF_UNROLL
      for (Summary& each : own) each = Summary::of_nothing();
      const auto add_up = [&](const float (&values)[C][kQuad], int pixels) {
        AF_UNROLL
        for (int c = 0; c < C; ++c) {
          float sum = 0;
          AF_UNROLL
          for (int i = 0; i < kQuad; ++i) {
            if (i < pixels && is_finite(values[c][i])) sum += values[c][i], ++own[c].count;
          }
          own[c].sum += sum;
        }
      };
      const auto compare = [&](const float (&values)[C][kQuad], int) {
        AF_UNROLL
        for (int n = 0; n < C * kQuad; ++n) {
          if (!is_finite(values[n / kQuad][n % kQuad])) continue;
          Summary& so_far = own[n / kQuad];
          so_far.least = least_of(values[n / kQuad][n % kQuad], so_far.least);
          so_far.most = most_of(values[n / kQuad][n % kQuad], so_far.most);
        }
      };
      if (block.pass.measurement.statistic == Statistic::kMeanGrey) {
        each_quad(block, channel, thread, add_up);
      } else {
        each_quad(block, channel, thread, compare);
      }
      AF_UNROLL
      for (int c = 0; c < C; ++c) shared.summaries.set(thread * C + c, own[c]);
    });
    // Each of `threads` joins every so many, and so keeps to one channel.
    const auto joined = [&](int thread, int threads, int count) {
      Summary all = Summary::of_nothing();
      for (int i = thread; i < count; i += threads) all.add(shared.summaries[i]);
      return all;
    };
    block.phase([&](int thread) {
      if (thread < kJoiners)
        shared.summaries.set(thread, joined(thread, kJoiners, C * kBlockThreads));
    });
    block.phase([&](int thread) {
      if (thread >= C) return;
      Summary* const to = Tallies{block.pass}.summary(block.index, channel + thread);
      const Summary all = joined(thread, C, kJoiners);
      write(&to->sum, all.sum), write(&to->count, all.count);
      write(&to->least, all.least), write(&to->most, all.most);
    });
  }

  AF_INLINE static void count_in_place(const Block& block, int channel) {
    block.each_thread([&](int thread) {
      const Bins bins = block.pass.measurement.bins;
      int* const counts = Tallies{block.pass}.counts(block.index, channel);
      each_quad(block, channel, thread, [&](const float (&values)[C][kQuad], int pixels) {
        AF_UNROLL
        for (int n = 0; n < C * kQuad; ++n) {
          const int c = n / kQuad, i = n % kQuad;
          if (i < pixels && is_finite(values[c][i])) {
            count_atomically(counts + (c * bins.count() + bins(values[c][i])));
          }
        }
      });
    });
  }

  AF_INLINE static void count(const Block& block, int channel, Shared& shared) {
    block.phase([&](int thread) {
      for (int i = thread; i < C * kByteLevels; i += kBlockThreads) shared.counts.set(i, 0);
    });
    block.phase([&](int thread) {
      const Bins bins = block.pass.measurement.bins;
      each_quad(block, channel, thread, [&](const float (&values)[C][kQuad], int pixels) {
        AF_UNROLL
        for (int n = 0; n < C * kQuad; ++n) {
          const int c = n / kQuad, i = n % kQuad;
          if (i < pixels) shared.counts.add_atomically(c * kByteLevels + bins(values[c][i]), 1);
        }
      });
    });
    block.phase([&](int thread) {
      int* const to = Tallies{block.pass}.counts(block.index, channel);
      for (int i = thread; i < C * kByteLevels; i += kBlockThreads) {
        write(to + i, shared.counts[i]);
      }
    });
  }
};

// The bodies below have a block for each channel.
struct ClearBody {
  static constexpr int kRegisters = 64;
  using Shared = NoSharedMemory;

  static int64_t blocks(const PackedPass& pass) { return pass.in.channels; }

  AF_INLINE static void run(const Block& block, Shared&) {
    block.each_thread([&](int thread) {
      int* const counts = Tallies{block.pass}.counts(0, block.index);
      const int bins = block.pass.measurement.bins.count();
      for (int bin = thread; bin < bins; bin += kBlockThreads) write(counts + bin, 0);
    });
  }
};

struct JoinBody {
  static constexpr int kRegisters = 128;  // it has few blocks, so occupancy does not matter
  using Run = Equalizer::Counts;
  using Shared = SharedArray<Run, kBlockThreads>;

  static int64_t blocks(const PackedPass& pass) {
    return pass.measurement.statistic == Statistic::kMeanGrey ? 1 : pass.in.channels;
  }

  AF_INLINE static void run(const Block& block, Shared& runs) {
    counts_bins(block.pass) ? join_counts(block, runs) : join_summaries(block);
  }

 private:
  AF_INLINE static void join_summaries(const Block& block) {
    block.each_thread([&](int thread) {
      if (thread) return;
      const Tallies tallies{block.pass};
      float* const table = block.pass.measured;
      if (block.pass.measurement.statistic == Statistic::kMeanGrey) {
        return write(table, tallies.mean_grey());
      }
      const auto [least, slope] = tallies.extremes(block.index);
      write(table + 2 * block.index, least);
      write(table + 2 * block.index + 1, slope);
    });
  }

  // Each thread takes a run of bins, and alone reads and writes them.
  AF_INLINE static void join_counts(const Block& block, Shared& runs) {
    const Tallies tallies{block.pass};
    const Measurement& measurement = block.pass.measurement;
    const int channel = block.index, bins = measurement.bins.count();
    const auto first_bin = [=](int thread) { return bins * thread / kBlockThreads; };
    block.phase([&](int thread) {
      Run own = {};
      for (int bin = first_bin(thread); bin < first_bin(thread + 1); ++bin) {
        own.add(bin, tallies.total(channel, bin), measurement.bins);
      }
      runs.set(thread, own);
    });
    block.each_thread([&](int thread) {
      Run all = {};
      int below = 0;
      for (int other = 0; other < kBlockThreads; ++other) {
        if (other == thread) below = all.total;
        all.add(runs[other]);
      }
      Equalizer equalizer(measurement, all);
      for (int bin = first_bin(thread); bin < first_bin(thread + 1); ++bin) {
        const int count = tallies.total(channel, bin);
        // As a word, like the count that it may replace, so that the two stay in order.
        write(tallies.entries(channel) + bin, bit_cast<int>(equalizer.value_of(bin, below, count)));
        below += count;
      }
    });
  }
};

}  // namespace cuda

cuda::Kernel clear_cuda_kernel() { return cuda::kernel_of<cuda::ClearBody>(); }

cuda::Kernel tally_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::TallyBody<3>>()
                               : cuda::kernel_of<cuda::TallyBody<1>>();
}

cuda::Kernel join_cuda_kernel() { return cuda::kernel_of<cuda::JoinBody>(); }

}  // namespace augfuse
