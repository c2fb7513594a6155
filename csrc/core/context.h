// All that a binding supplies to an operator: threads, a stream and memory.
#pragma once

#include "core/tensor.h"

namespace augfuse {

// The base class runs everything on the calling thread.
class Threads {
 public:
  virtual ~Threads() = default;
  virtual int count() const { return 1; }
  // Calls `worker`, which does not throw, `workers` times at once and waits for all.
  virtual void run(int /*workers*/, const std::function<void()>& worker) { worker(); }
};

// Memory comes from the framework's allocator and must outlive the work queued on `stream`.
class Gpu {
 public:
  virtual ~Gpu() = default;
  virtual void* stream() const = 0;
  virtual void* scratch(size_t bytes) = 0;
  // Queues a copy to the device without waiting for it. `bytes` may be freed on return.
  virtual const void* upload(std::span<const std::byte> bytes) = 0;
};

class Outputs {
 public:
  virtual ~Outputs() = default;
  // Allocates the operator's next output.
  virtual Batch allocate(const OutputSpec& spec) = 0;
};

struct Device {
  Threads& threads;
  Gpu* gpu = nullptr;  // null on the CPU
};

struct Context {
  Device device;
  Outputs& outputs;
};

}  // namespace augfuse
