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
    SharedArray<int, C * kHistogramBins> counts;
  };

  static int64_t blocks(const PackedPass& pass) { return pass.parts; }

  AF_INLINE static void run(const Block& block, Shared& shared) {
    for (int channel = 0; channel < channels_of<C>(block.pass); channel += C) {
      counts_bins(block.pass) ? count(block, channel, shared) : summarize(block, channel, shared);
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
          float sum = values[c][0];
          AF_UNROLL
          for (int i = 1; i < kQuad; ++i) {
            if (i < pixels) sum += values[c][i];
          }
          own[c].sum += sum;
        }
      };
      const auto compare = [&](const float (&values)[C][kQuad], int) {
        AF_UNROLL
        for (int n = 0; n < C * kQuad; ++n) {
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
      write(Tallies{block.pass}.summary(block.index, channel + thread),
            joined(thread, C, kJoiners));
    });
  }

  AF_INLINE static void count(const Block& block, int channel, Shared& shared) {
    block.phase([&](int thread) {
      for (int i = thread; i < C * kHistogramBins; i += kBlockThreads) shared.counts.set(i, 0);
    });
    block.phase([&](int thread) {
      const Bins bins = block.pass.measurement.bins;
      each_quad(block, channel, thread, [&](const float (&values)[C][kQuad], int pixels) {
        AF_UNROLL
        for (int n = 0; n < C * kQuad; ++n) {
          const int c = n / kQuad, i = n % kQuad;
          if (i < pixels) shared.counts.add_atomically(c * kHistogramBins + bins(values[c][i]), 1);
        }
      });
    });
    block.phase([&](int thread) {
      int* const to = Tallies{block.pass}.counts(block.index, channel);
      for (int i = thread; i < C * kHistogramBins; i += kBlockThreads) {
        write(to + i, shared.counts[i]);
      }
    });
  }
};

// A block for each channel.
struct JoinBody {
  static constexpr int kRegisters = 64;
  using Shared = SharedArray<int, kHistogramBins>;

  static int64_t blocks(const PackedPass& pass) {
    return pass.measurement.statistic == Statistic::kMeanGrey ? 1 : pass.in.channels;
  }

  AF_INLINE static void run(const Block& block, Shared& counts) {
    const Tallies tallies{block.pass};
    const int channel = block.index;
    float* const table = block.launch.tables.numbers + block.pass.measured;
    if (!counts_bins(block.pass)) {
      return block.each_thread([&](int thread) {
        if (thread) return;
        if (block.pass.measurement.statistic == Statistic::kMeanGrey) {
          return write(table, tallies.mean_grey());
        }
        const auto [least, slope] = tallies.extremes(channel);
        write(table + 2 * channel, least);
        write(table + 2 * channel + 1, slope);
      });
    }
    block.phase([&](int thread) {
      for (int bin = thread; bin < kHistogramBins; bin += kBlockThreads) {
        counts.set(bin, tallies.total(channel, bin));
      }
    });
    block.each_thread([&](int thread) {
      const int first = 2 * thread;
      static_assert(kHistogramBins == 2 * kBlockThreads);
      int below = 0, at_top = 0;
      for (int bin = 0; bin < kHistogramBins; ++bin) {
        if (bin < first) below += counts[bin];
        if (counts[bin]) at_top = counts[bin];
      }
      float* const to = table + channel * kHistogramBins + first;
      write(to, tallies.equalized(first, below, at_top));
      write(to + 1, tallies.equalized(first + 1, below + counts[first], at_top));
    });
  }
};

}  // namespace cuda

cuda::Kernel tally_cuda_kernel(const PackedPass& pass) {
  return pass.in.channels == 3 ? cuda::kernel_of<cuda::TallyBody<3>>()
                               : cuda::kernel_of<cuda::TallyBody<1>>();
}

cuda::Kernel join_cuda_kernel() { return cuda::kernel_of<cuda::JoinBody>(); }

}  // namespace augfuse
