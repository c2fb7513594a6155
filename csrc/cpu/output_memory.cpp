#include "cpu/output_memory.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "cpu/pages.h"

namespace augfuse::cpu {
namespace {

constexpr size_t kCallsKept = 5, kFurtherBytesKept = 256 << 20;

// To one of eight sizes in each octave, so that outputs whose size varies find blocks that fit.
size_t rounded_up(size_t bytes) {
  const size_t unit = std::max<size_t>(std::bit_floor(bytes) / 8, 1);
  return std::max(bytes, (bytes + unit - 1) / unit * unit);
}

}  // namespace

struct OutputMemory::Block {
  static constexpr std::align_val_t kAlignment{256};  // as DLPack asks

  explicit Block(size_t size) : bytes(size), data(operator new(size, kAlignment)) {
    prefer_huge_pages(data, bytes);
  }
  Block(const Block&) = delete;
  ~Block() { operator delete(data, kAlignment); }

  const size_t bytes;
  void* const data;
  Block* earlier = nullptr;  // among the returns
};

struct OutputMemory::Returns {
  std::atomic<Block*> latest = nullptr;
  std::atomic<size_t> lent = 0, kept = 0, most_kept = 0;  // in bytes

  ~Returns() { take_all(); }

  void add(std::unique_ptr<Block> block) {
    lent -= block->bytes;
    if (kept + block->bytes > most_kept) return;
    kept += block->bytes;
    block->earlier = latest;
    while (!latest.compare_exchange_weak(block->earlier, block.get())) continue;
    block.release();
  }

  std::vector<std::unique_ptr<Block>> take_all() {
    std::vector<std::unique_ptr<Block>> blocks;
    for (Block* block = latest.exchange(nullptr); block; block = block->earlier) {
      blocks.emplace_back(block);
    }
    std::ranges::reverse(blocks);
    return blocks;
  }
};

OutputMemory::OutputMemory() : returns_(std::make_shared<Returns>()) {}
OutputMemory::OutputMemory(OutputMemory&&) = default;
OutputMemory::~OutputMemory() = default;

// The smallest that fits and is not wastefully large. Of equals, the latest may still be cached.
std::unique_ptr<OutputMemory::Block> OutputMemory::take_spare(size_t bytes) {
  std::ranges::move(returns_->take_all(), std::back_inserter(spares_));
  auto best = spares_.end();
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    const size_t size = (*spare)->bytes;
    const bool fits = size >= bytes && size / 4 <= bytes;
    if (fits && (best == spares_.end() || size <= (*best)->bytes)) best = spare;
  }
  if (best == spares_.end()) return nullptr;
  std::unique_ptr<Block> block = std::move(*best);
  spares_.erase(best);
  returns_->kept -= block->bytes;
  return block;
}

void OutputMemory::make_room(size_t bytes) {
  const size_t lent = returns_->lent + bytes;
  most_lent_ = std::max(most_lent_, lent);
  auto spare = spares_.begin();
  for (; spare != spares_.end() && lent + returns_->kept > most_lent_ + most_lent_ / 4; ++spare) {
    returns_->kept -= (*spare)->bytes;
  }
  spares_.erase(spares_.begin(), spare);
}

std::shared_ptr<void> OutputMemory::lend(size_t bytes) {
  std::unique_ptr<Block> block = take_spare(bytes);
  if (!block) {
    make_room(rounded_up(bytes));
    block = std::make_unique<Block>(rounded_up(bytes));
  }
  most_lent_ = std::max(most_lent_, returns_->lent += block->bytes);
  lent_in_call_ += block->bytes;
  returns_->most_kept =
      std::max<size_t>(returns_->most_kept, kCallsKept * lent_in_call_ + kFurtherBytesKept);
  Block* const lent = block.release();
  return {lent->data, [lent, owner = std::weak_ptr(returns_)](void*) {
            std::unique_ptr<Block> returned(lent);
            if (const auto returns = owner.lock()) returns->add(std::move(returned));
          }};
}

}  // namespace augfuse::cpu
