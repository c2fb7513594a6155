#include "cpu/parallel.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

namespace augfuse::cpu {

int useful_workers(const Threads& threads, double nanoseconds) {
  constexpr double kNanosecondsPerWorker = 50'000;
  if (nanoseconds < 2 * kNanosecondsPerWorker) return 1;
  return static_cast<int>(std::min<double>(nanoseconds / kNanosecondsPerWorker, threads.count()));
}

void parallel_for(Threads& threads, int workers, int64_t tasks,
                  const std::function<void(int64_t)>& task) {
  if (workers <= 1 || tasks <= 1) {
    for (int64_t index = 0; index < tasks; ++index) task(index);
    return;
  }
  std::atomic<int64_t> next = 0;
  std::mutex failure_lock;
  std::exception_ptr failure;
  int64_t failed_task = tasks;
  threads.run(static_cast<int>(std::min<int64_t>(workers, tasks)), [&] {
    for (int64_t index; (index = next++) < tasks;) {
      try {
        task(index);
      } catch (...) {
        next = tasks;
        const std::lock_guard guard(failure_lock);
        if (index < failed_task) failure = std::current_exception();
        failed_task = std::min(failed_task, index);
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void TransientThreads::run(int workers, const std::function<void()>& worker) {
  std::vector<std::jthread> helpers;
  for (int i = 1; i < workers; ++i) helpers.emplace_back(std::cref(worker));
  worker();
}

}  // namespace augfuse::cpu
