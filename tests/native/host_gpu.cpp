#include "host_gpu.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "cuda/shell.cuh"

namespace augfuse {
namespace {

constexpr int kPoison = 0xa5;

thread_local std::vector<std::pair<uintptr_t, size_t>> writes;

// Since the last HostGpu was made.
thread_local std::vector<std::pair<uintptr_t, size_t>> earlier_writes;

std::vector<int> shuffled(int count, std::mt19937& random) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  return order;
}

void require_no_overlap() {
  std::ranges::sort(writes);
  for (size_t i = 1; i < writes.size(); ++i) {
    if (writes[i - 1].first + writes[i - 1].second > writes[i].first) {
      throw std::logic_error("a CUDA kernel wrote an output twice");
    }
  }
}

}  // namespace

namespace testing {

HostCounters& host_counters() {
  thread_local HostCounters counters;
  return counters;
}

HostGpu::HostGpu() { earlier_writes.clear(); }

int64_t HostGpu::scratch_bytes_written() const {
  int64_t total = 0;
  for (const auto& [address, bytes] : earlier_writes) {
    for (const auto range : ranges_) {
      if (address - reinterpret_cast<uintptr_t>(range.data()) < range.size()) total += bytes;
    }
  }
  return total;
}

void* HostGpu::scratch(size_t bytes) {
  void* memory;
  if (posix_memalign(&memory, 256, bytes)) throw std::bad_alloc();
  memory_.emplace_back(memory, free);
  ranges_.emplace_back(static_cast<std::byte*>(memory), bytes);
  return memset(memory, kPoison, bytes);
}

const void* HostGpu::upload(std::span<const std::byte> bytes) {
  ++host_counters().uploads;
  return memcpy(scratch(bytes.size()), bytes.data(), bytes.size());
}

void* HostGpu::download(const void* scratch, bool waits) {
  alignas(float) thread_local std::byte page[kDownloadBytes];
  host_counters().waits += waits;
  return memcpy(page, scratch, sizeof page);
}

}  // namespace testing

namespace cuda {

void require_ready(void*) {}

void host::note_write(const void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes) throw std::logic_error("a misaligned store");
  writes.emplace_back(reinterpret_cast<uintptr_t>(address), bytes);
  testing::host_counters().bytes_written += bytes;
  if (bytes >= 4) testing::host_counters().wide_bytes_written += bytes;
}

void host::run(int blocks, size_t shared_bytes, std::span<const Phase> phases) {
  std::mt19937 random(++testing::host_counters().launches);
  writes.clear();
  for (int block : shuffled(blocks, random)) {
    std::vector<uint8_t> shared(shared_bytes, kPoison);
    for (const Phase& phase : phases) {
      for (int thread : shuffled(kBlockThreads, random)) phase(block, thread, shared.data());
    }
  }
  require_no_overlap();
  earlier_writes.insert(earlier_writes.end(), writes.begin(), writes.end());
}

}  // namespace cuda
}  // namespace augfuse
