#include "cpu/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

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

void parallel_if_slow(Threads& threads, int64_t tasks, const std::function<void(int64_t)>& task) {
  constexpr int64_t kTimed = 4;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t index = 0; index < std::min(kTimed, tasks); ++index) task(index);
  if (const int64_t rest = tasks - kTimed; rest > 0) {
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    parallel_for(threads, useful_workers(threads, taken.count() / kTimed * rest), rest,
                 [&](int64_t index) { task(kTimed + index); });
  }
}

// A new thread tends to wait its turn on its parent's core for milliseconds, so helpers are kept
// off that core. One that cannot be started leaves its share to the others.
void TransientThreads::run(int workers, const std::function<void()>& worker) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1) {
    CPU_CLR(sched_getcpu(), &cores);
    pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
  }
  const auto start = [](void* work) -> void* {
    (*static_cast<const std::function<void()>*>(work))();
    return nullptr;
  };
  std::vector<pthread_t> helpers(workers - 1);
  size_t started = 0;
  while (started < helpers.size() &&
         pthread_create(&helpers[started], &attributes, start,
                        const_cast<std::function<void()>*>(&worker)) == 0) {
    ++started;
  }
  pthread_attr_destroy(&attributes);
  worker();
  while (started) pthread_join(helpers[--started], nullptr);
}

}  // namespace augfuse::cpu
