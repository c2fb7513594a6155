// Host memory for large outputs. If it were allocated anew for each call, the system would clear
// every page, which can take longer than the kernel that fills it.
#pragma once

#include <memory>
#include <vector>

namespace augfuse::cpu {

// One thread at a time may borrow. A block comes back when the last tensor that shares it is gone,
// on whichever thread. There is no lock, since a forked child might find it held.
//
// It keeps little more than was once in use together, and at most 256 MiB beyond the outputs of
// five calls, which is as many as a loader has on their way.
class OutputMemory {
 public:
  OutputMemory();
  OutputMemory(OutputMemory&&);
  ~OutputMemory();

  void start_call() { lent_in_call_ = 0; }
  std::shared_ptr<void> lend(size_t bytes);

 private:
  struct Block;
  struct Returns;

  std::unique_ptr<Block> take_spare(size_t bytes);
  void make_room(size_t bytes);

  std::shared_ptr<Returns> returns_;
  std::vector<std::unique_ptr<Block>> spares_;  // the oldest first
  size_t lent_in_call_ = 0, most_lent_ = 0;
};

}  // namespace augfuse::cpu
