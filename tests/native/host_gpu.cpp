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

// Finds reads of shared memory that no earlier phase wrote, and accesses that race within a phase.
class SharedMemory {
 public:
  static constexpr int kEveryThread = -1;  // in the code between phases
  int thread = kEveryThread;

  void* start_block(size_t bytes) {
    memory_.assign(bytes / sizeof(Line) + 1, {});
    cells_.resize(std::max(cells_.size(), bytes));
    first_phase_ = ++phase_;
    return memory_.data();
  }
  void pass_barrier() { ++phase_; }

  void note(const void* address, cuda::host::Access access) {
    using enum cuda::host::Access;
    Cell& cell = cells_.at(static_cast<const char*>(address) - memory_[0].bytes);
    if (access != kWrite && cell.written < first_phase_) {
      throw std::logic_error("a CUDA kernel read shared memory that no earlier phase wrote");
    }
    const bool both_add = access == kAtomic && cell.was_added_to;
    const bool others_read =
        cell.read == phase_ && (cell.reader != thread || thread == kEveryThread);
    if ((cell.written == phase_ && !both_add) || (access != kRead && others_read)) {
      throw std::logic_error("a CUDA kernel's threads race for shared memory");
    }
    if (access == kRead) {
      cell.reader = others_read ? kEveryThread : thread;
      cell.read = phase_;
    } else {
      cell.was_added_to = access == kAtomic;
      cell.written = phase_;
    }
  }

 private:
  struct alignas(16) Line {
    char bytes[16];
  };
  struct Cell {
    int64_t written = 0, read = 0;  // the last phase that did
    int reader = kEveryThread;
    bool was_added_to = false;
  };
  std::vector<Line> memory_;
  std::vector<Cell> cells_;
  int64_t phase_ = 0, first_phase_ = 0;
};

thread_local SharedMemory shared_memory;
thread_local std::mt19937 shuffler;

std::vector<int> shuffled(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, shuffler);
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

}  // namespace testing

namespace cuda {

void require_ready(void*) {}

float* alarm_of_this_thread(void*) {
  thread_local float alarm = 0;
  return &alarm;
}

void wait_for(void*) { ++testing::host_counters().waits; }

void host::note_write(const void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes) throw std::logic_error("a misaligned store");
  writes.emplace_back(reinterpret_cast<uintptr_t>(address), bytes);
  testing::host_counters().bytes_written += bytes;
  if (bytes >= 4) testing::host_counters().wide_bytes_written += bytes;
}

void host::note_shared(const void* address, Access access) { shared_memory.note(address, access); }

// The word may reach past an image's last byte, though never past its page.
__attribute__((no_sanitize("address"))) uint32_t host::read_word_around(const void* address) {
  return *static_cast<const uint32_t*>(address);
}

void host::each_thread(const std::function<void(int)>& work) {
  for (int thread : shuffled(kBlockThreads)) work(shared_memory.thread = thread);
  shared_memory.thread = SharedMemory::kEveryThread;
}

void host::barrier() { shared_memory.pass_barrier(); }

void host::run(int blocks, size_t shared_bytes, const std::function<void(int, void*)>& body) {
  shuffler.seed(++testing::host_counters().launches);
  writes.clear();
  shared_memory.thread = SharedMemory::kEveryThread;
  for (int block : shuffled(blocks)) body(block, shared_memory.start_block(shared_bytes));
  require_no_overlap();
  earlier_writes.insert(earlier_writes.end(), writes.begin(), writes.end());
}

}  // namespace cuda
}  // namespace augfuse
