#pragma once

#include "core/context.h"

namespace augfuse::cpu {

// How many of `threads` it pays to wake for work of about `nanoseconds` on one.
int useful_workers(const Threads& threads, double nanoseconds);

// Runs task(0) to task(tasks - 1), each on whichever worker is free. If any throw, the exception
// of the lowest task is rethrown, so the message does not depend on timing.
void parallel_for(Threads& threads, int workers, int64_t tasks,
                  const std::function<void(int64_t)>& task);

// The same for tasks that may take anything from nanoseconds to milliseconds, as draws do. The
// first few show whether threads pay.
void parallel_if_slow(Threads& threads, int64_t tasks, const std::function<void(int64_t)>& task);

// Starts threads for each call and keeps none, so it is safe across fork and between callers.
class TransientThreads final : public Threads {
 public:
  explicit TransientThreads(int count) : count_(count) {}
  int count() const override { return count_; }
  void run(int workers, const std::function<void()>& worker) override;

 private:
  int count_;
};

}  // namespace augfuse::cpu
