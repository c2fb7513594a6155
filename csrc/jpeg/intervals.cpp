#include "jpeg/intervals.h"

#include <cmath>
#include <cstring>

#include "core/error.h"
#include "jpeg/segments.h"

namespace augfuse::jpeg {
namespace {

constexpr int kFirstRestart = 0xd0, kRestarts = 8;

// The pixels that each interval covers, if it is the same rectangle for all.
std::optional<Size> cell_of(const Segments& file) {
  constexpr int kBaseline = 0xc0, kExtended = 0xc1;
  const bool is_sequential = file.coding == kBaseline || file.coding == kExtended;
  if (!file.restart_interval || !is_sequential || !file.is_ordinary() || file.scan.size() < 5)
    return {};
  const int components = file.frame[5], factors = components == 1 ? 0x11 : file.frame[7];
  if (file.scan[4] != components || file.size().width == 0) return {};  // each has its own scan
  const Size unit{8 * (factors & 15), 8 * (factors >> 4)};
  const int in_a_row = divide_up(file.size().width, unit.width), interval = file.restart_interval;
  if (in_a_row % interval == 0) return Size{unit.height, interval * unit.width};
  if (interval % in_a_row == 0)
    return Size{interval / in_a_row * unit.height, in_a_row * unit.width};
  return {};
}

// Each without the marker after it.
std::vector<std::string_view> intervals_in(std::string_view data, int64_t count) {
  constexpr const char* kDamage = "it is damaged and cannot be decoded: ";
  std::vector<std::string_view> intervals;
  intervals.reserve(std::min<size_t>(count, data.size() / 2));
  for (size_t start = 0, at = 0;; ++at) {
    at = data.find('\xff', at);
    require(at != data.npos && at + 1 < data.size(), kDamage, "it is truncated");
    const int marker = Segments::byte(data, at + 1);
    if (marker == 0 || marker == 0xff) continue;  // a data byte, or padding before a marker
    intervals.push_back(data.substr(start, at - start));
    if (std::ssize(intervals) == count) {
      // Some encoders write one more marker, but no data after it.
      const bool is_restart = marker / kRestarts == kFirstRestart / kRestarts;
      require(!is_restart || data.substr(at + 2).starts_with('\xff'), kDamage,
              "it has too many restart markers");
      return intervals;
    }
    const int number = int(intervals.size() - 1);
    require(marker == kFirstRestart + number % kRestarts, kDamage, "restart marker ", number,
            " is wrong or missing");
    start = ++at + 1;
  }
}

// The file up to its scan's data, without metadata, and with another size.
std::string header_for(std::string_view bytes, const Segments& file, size_t length, Size size) {
  std::string header;
  const char* from = bytes.data();
  size_t frame_at = file.frame.data() - from;
  for (const std::string_view unneeded : file.metadata) {
    header.append(from, unneeded.data());
    from = unneeded.data() + unneeded.size();
    if (from < file.frame.data()) frame_at -= unneeded.size();
  }
  header.append(from, bytes.data() + length);
  const char sides[] = {char(size.height >> 8), char(size.height), char(size.width >> 8),
                        char(size.width)};
  return header.replace(frame_at + 1, sizeof sides, sides, sizeof sides);
}

}  // namespace

Rect with_neighbours(const Window& region, Size image) {
  constexpr int kChromaMargin = 2, kNarrowestStrip = 16;
  const int strip = std::max(region.size.width + 2 * kChromaMargin, kNarrowestStrip);
  const int left = std::max(std::min(region.x.first - kChromaMargin, image.width - strip), 0);
  const int top = region.y.first - kChromaMargin;
  return Rect{left, top, left + strip, top + region.size.height + 2 * kChromaMargin}.within(image);
}

std::optional<Cutout> cut_out(std::string_view bytes, const Window& region) {
  const Segments file(bytes);
  const std::optional<Size> cell = cell_of(file);
  if (!cell) return {};
  const Size image = file.size();
  const Rect needed = with_neighbours(region, image);
  const size_t header_length =
      file.scan.data() - bytes.data() + 2 + Segments::two_bytes(file.scan, 2);
  if (needed.is_empty() || header_length > bytes.size()) return {};

  const int columns = divide_up(image.width, cell->width),
            rows = divide_up(image.height, cell->height);
  const Rect cells{needed.left / cell->width, needed.top / cell->height,
                   divide_up(needed.right, cell->width), divide_up(needed.bottom, cell->height)};
  if (cells.left == 0 && cells.top == 0 && cells.right == columns && cells.bottom == rows)
    return {};
  const auto intervals = intervals_in(bytes.substr(header_length), int64_t{columns} * rows);

  const Rect kept = Rect{cells.left * cell->width, cells.top * cell->height,
                         cells.right * cell->width, cells.bottom * cell->height}
                        .within(image);
  const Size size{kept.bottom - kept.top, kept.right - kept.left};
  std::string small = header_for(bytes, file, header_length, size);
  const auto each_kept = [&](auto use) {
    for (int row = cells.top; row < cells.bottom; ++row) {
      for (int column = cells.left; column < cells.right; ++column)
        use(intervals[size_t(row) * columns + column]);
    }
  };
  size_t length = small.size();
  each_kept([&](std::string_view interval) { length += interval.size() + 2; });
  small.reserve(length);
  int number = 0;
  each_kept([&](std::string_view interval) {
    small.append(interval).append({'\xff', char(kFirstRestart + number++ % kRestarts)});
  });
  small.back() = '\xd9';  // the end of the image
  return Cutout{std::move(small),
                size,
                {{region.x.first - kept.left}, {region.y.first - kept.top}, region.size}};
}

int interval_for(int image_width, int unit_width) {
  const int in_a_row = divide_up(image_width, unit_width);
  const auto distance = [=](int interval) {
    return std::abs(std::log(interval * unit_width / 64.0));
  };
  int best = 1;
  for (int interval = 2; interval <= in_a_row; ++interval) {
    if (in_a_row % interval == 0 && distance(interval) < distance(best)) best = interval;
  }
  return best;
}

}  // namespace augfuse::jpeg
