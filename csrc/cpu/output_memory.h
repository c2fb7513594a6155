// Host memory for one output of each batch. If it were allocated anew every time, the
// system would clear every page, which can take longer than the kernel that fills it.
#pragma once

#include <atomic>
#include <memory>

#include "cpu/pages.h"

namespace augfuse::cpu {

// A block comes back when the last tensor that shares it is gone, on whichever thread. There is no
// lock, since a forked child might find it held.
class OutputMemory {
 public:
  std::shared_ptr<void> lend(size_t bytes) {
    std::unique_ptr<Block> block = spares_->take(bytes);
    if (!block) block = std::make_unique<Block>(bytes);
    Block* const lent = block.release();
    return {lent->data, [lent, owner = std::weak_ptr(spares_)](void*) {
              std::unique_ptr<Block> returned(lent);
              if (const auto spares = owner.lock()) spares->keep(std::move(returned));
            }};
  }

 private:
  struct Block {
    static constexpr std::align_val_t kAlignment{256};  // as DLPack asks

    explicit Block(size_t size) : bytes(size), data(operator new(size, kAlignment)) {
      prefer_huge_pages(data, bytes);
    }
    Block(const Block&) = delete;
    ~Block() { operator delete(data, kAlignment); }

    const size_t bytes;
    void* const data;
  };

  class Spares {
   public:
    ~Spares() {
      for (auto& slot : slots_) delete slot.load();
    }

    // Frees those that it finds too small, or wastefully large.
    std::unique_ptr<Block> take(size_t bytes) {
      for (auto& slot : slots_) {
        std::unique_ptr<Block> block(slot.exchange(nullptr));
        if (block && bytes <= block->bytes && block->bytes / 4 <= bytes) return block;
      }
      return nullptr;
    }

    void keep(std::unique_ptr<Block> block) {
      for (auto& slot : slots_) {
        if (block) block.reset(slot.exchange(block.release()));
      }
    }

   private:
    std::atomic<Block*> slots_[3] = {};
  };

  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
};

}  // namespace augfuse::cpu
