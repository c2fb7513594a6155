#include "kernels/copy/fill_row.h"

#include <vector>

namespace augfuse {
namespace {

size_t words_for(const Image& image, DType type) {
  return divide_up(size_t(image.size.width) * image.channels * info(type).size, sizeof(uint64_t));
}

Image row_in(void* memory, int width, int channels, DType type, bool is_packed) {
  return {memory, 0, is_packed ? channels : 1, is_packed ? 1 : width, {1, width}, channels, type};
}

}  // namespace

FillRow::FillRow(const PackedPass& pass, const Tables& tables, cpu::Kernel* run)
    : out_(pass.out),
      is_packed_(out_.is_packed()),
      memory_(new uint64_t[words_for(out_, out_.type)]),
      row_(row_in(memory_, out_.size.width, out_.channels, out_.type, is_packed_)) {
  const bool is_copied = keeps_values(pass) && pass.in.channels == out_.channels;
  Image raw = row_;
  std::vector<uint64_t> raw_memory;
  if (!is_copied) {
    raw = row_in(nullptr, out_.size.width, pass.in.channels, DType::kFloat32, is_packed_);
    raw_memory.resize(words_for(raw, raw.type));
    raw.data = raw_memory.data();
  }
  for (int c = 0; c < raw.channels; ++c) {
    const float fill = tables.maps[pass.maps.first].fill * fill_colour_of(pass, tables, c);
    const uint64_t bits =
        pass.sampling == Sampling::kNearestBits ? pass.fill_bits : element_bits(fill, raw.type);
    with_element_size(info(raw.type).size, [&]<class T>(T) {
      for (int x = 0; x < raw.size.width; ++x) *raw.at<T>(0, x, c) = static_cast<T>(bits);
    });
  }
  if (is_copied) return;
  PackedPass finishing = pass;
  finishing.maps = finishing.canvas = {};
  finishing.sampling = Sampling::kSamePixel;
  finishing.in = raw, finishing.out = row_;
  run(finishing, tables, 0, 1);
}

FillRow::~FillRow() { delete[] memory_; }

void FillRow::copy_to(const Rect& rect) const {
  if (rect.is_empty()) return;
  const int size = info(out_.type).size, width = rect.right - rect.left;
  for (int c = 0; c < (is_packed_ ? 1 : out_.channels); ++c) {
    const auto* from = static_cast<const char*>(row_.advanced(c * row_.stride_c).data);
    for (int y = rect.top; y < rect.bottom; ++y) {
      const int64_t first = y * out_.stride_y + rect.left * out_.stride_x + c * out_.stride_c;
      char* to = static_cast<char*>(out_.data) + first * size;
      if (is_packed_ || out_.stride_x == 1) {
        memcpy(to, from, size_t(width) * out_.stride_x * size);
      } else {
        for (int x = 0; x < width; ++x) memcpy(to + x * out_.stride_x * size, from, size);
      }
    }
  }
}

}  // namespace augfuse
