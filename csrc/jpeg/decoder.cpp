#include "jpeg/decoder.h"

#include <memory>
#include <vector>

#include "core/error.h"
#include "cpu/pages.h"
#include "jpeg/decompressor.h"
#include "jpeg/intervals.h"
#include "jpeg/segments.h"
#include "kernels/execute.h"

#define AF_TEXT_OF(macro) AF_TEXT(macro)
#define AF_TEXT(tokens) #tokens

namespace augfuse::jpeg {
namespace {

// A bad code is a run of ones. Long runs are rare in a sound scan, so they earn it that care.
bool is_suspect(std::string_view bytes) {
  using namespace std::string_view_literals;
  return bytes.find("\xff\0\xff\0\xff\0"sv) != bytes.npos;
}

struct Pixels {
  std::unique_ptr<uint8_t[]> memory;
  Image image;

  Pixels(Size size, int channels) {
    const int64_t row_bytes = int64_t{size.width} * channels;
    memory = std::make_unique_for_overwrite<uint8_t[]>(row_bytes * size.height);
    cpu::prefer_huge_pages(memory.get(), row_bytes * size.height);
    image = {memory.get(), row_bytes, channels, 1, size, channels, DType::kUInt8};
  }
};

// The rows above the region are only parsed, and those below it are never read.
Pixels decode_rows(std::string_view bytes, Size size, int channels, const Window& region) {
  Decompressor decompressor(bytes, is_suspect(bytes));
  jpeg_decompress_struct& info = decompressor.info;
  require(Size{int(info.image_height), int(info.image_width)} == size,
          "it is damaged and cannot be decoded: its headers give two sizes");
  info.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;

  const Rect strip = with_neighbours(region, size);
  JDIMENSION left = strip.left, width = strip.right - strip.left;
  decompressor.run([&] {
    jpeg_start_decompress(&info);
    jpeg_crop_scanline(&info, &left, &width);  // which widens the strip to whole blocks
    if (region.y.first) jpeg_skip_scanlines(&info, region.y.first);
  });

  Pixels pixels({region.size.height, int(width)}, channels);
  std::vector<JSAMPROW> rows(region.size.height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = pixels.image.at<uint8_t>(y);
  decompressor.run([&] {
    for (size_t y = 0; y < rows.size();) y += jpeg_read_scanlines(&info, &rows[y], rows.size() - y);
  });
  pixels.image = pixels.image.view({{region.x.first - int(left)}, {}, region.size});
  return pixels;
}

Pixels decode_stored(std::string_view bytes, Size size, int channels, const Window& region) {
  const auto part = Segments(bytes).size() == size ? cut_out(bytes, region) : std::nullopt;
  return part ? decode_rows(part->bytes, part->size, channels, part->region)
              : decode_rows(bytes, size, channels, region);
}

Window mirror_of(Size size, bool flips_rows, bool flips_columns) {
  return {flips_columns ? Axis{size.width - 1, -1} : Axis{},
          flips_rows ? Axis{size.height - 1, -1} : Axis{}, size};
}

Size transposed(Size size) { return {size.width, size.height}; }

}  // namespace

std::string_view library_version() { return AF_TEXT_OF(LIBJPEG_TURBO_VERSION); }

void decode(const File& file, const Window& region, const std::function<void(const Image&)>& use) {
  const auto [transposes, flips_rows, flips_columns] = file.turn;
  const Window part = mirror_of(file.size, flips_rows, flips_columns).then(region).unmirrored();
  if (!(transposes || flips_rows || flips_columns)) {
    return use(decode_stored(file.bytes, file.size, file.channels, region).image);
  }
  // The pixels really are moved, since a warp rounds a mirrored view in its own way.
  const Pixels upright(region.size, file.channels);
  {
    const Window read = transposes ? Window{part.y, part.x, transposed(part.size)} : part;
    const Pixels stored = decode_stored(file.bytes, transposes ? transposed(file.size) : file.size,
                                        file.channels, read);
    Pass pass(read.size);
    // A quarter turn against the clock is the transpose of a mirror image.
    if (transposes) pass.add(Map::of_quarter_turn(read.size, false));
    const Window mirror = transposes ? mirror_of(read.size, flips_columns, !flips_rows)
                                     : mirror_of(read.size, flips_rows, flips_columns);
    Plan plan;
    plan.add({stored.image.view(mirror)}, {upright.image}, pass);
    Threads own_thread;
    execute({own_thread}, plan);
  }
  use(upright.image);
}

void require_sound(std::string_view bytes) {
  Decompressor decompressor(bytes, true);
  jpeg_decompress_struct& info = decompressor.info;
  info.scale_denom = 8 * info.scale_num;  // nearly all that is left to do is to read the codes
  decompressor.run([&] { jpeg_start_decompress(&info); });
  std::vector<JSAMPLE> row(size_t{info.output_width} * info.output_components);
  decompressor.run([&] {
    JSAMPROW to = row.data();
    while (info.output_scanline < info.output_height) jpeg_read_scanlines(&info, &to, 1);
  });
}

}  // namespace augfuse::jpeg
