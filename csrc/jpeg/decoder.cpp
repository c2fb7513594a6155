#include "jpeg/decoder.h"

#include <algorithm>
#include <csetjmp>
#include <cstdio>  // jpeglib.h needs it, and jerror.h needs jpeglib.h
#include <memory>
#include <utility>
#include <vector>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/error.h"
#include "cpu/pages.h"
#include "kernels/execute.h"

#define AF_TEXT_OF(macro) AF_TEXT(macro)
#define AF_TEXT(tokens) #tokens

namespace augfuse::jpeg {
namespace {

// Chroma is interpolated from its neighbours, and not at all in a strip of very few columns.
constexpr int kChromaMargin = 2, kNarrowestStrip = 16;
// Each scan of a progressive file is a pass over all of it, however few bytes it has.
constexpr int kMostScans = 256;
// The library looks for bad codes only while it holds no more input than this, which costs 5%.
constexpr size_t kCarefulBytes = 511;

// A bad code is a run of ones. Long runs are rare in a sound scan, so they earn it that care.
bool is_suspect(std::string_view bytes) {
  using namespace std::string_view_literals;
  return bytes.find("\xff\0\xff\0\xff\0"sv) != bytes.npos;
}

// The library reports an error by a call that must not return, so `run` is jumped back to.
class Decompressor {
 public:
  jpeg_decompress_struct info = {};

  Decompressor(std::string_view bytes, bool checks_every_code) {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
    run([&] { jpeg_create_decompress(&info); });
    owner_.reset(&info);
    info.progress = &progress_;
    run([&] {
      jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_read_header(&info, TRUE);
    });
    if (checks_every_code) {
      unfed_ = std::exchange(info.src->bytes_in_buffer, 0);
      end_ = info.src->next_input_byte + unfed_;
      at_end_ = std::exchange(info.src->fill_input_buffer, feed);
    }
  }

  // The jump would skip destructors, so `calls` must make nothing that has one.
  template <class Calls>
  void run(Calls calls) {
    if (setjmp(escape_)) refuse();
    calls();
  }

 private:
  static boolean feed(j_decompress_ptr info) {
    Decompressor& self = *static_cast<Decompressor*>(info->client_data);
    if (!self.unfed_) return self.at_end_(info);
    info->src->next_input_byte = self.end_ - self.unfed_;
    info->src->bytes_in_buffer = std::min(kCarefulBytes, self.unfed_);
    self.unfed_ -= info->src->bytes_in_buffer;
    return TRUE;
  }

  [[noreturn]] static void give_up(j_common_ptr common) {
    std::longjmp(static_cast<Decompressor*>(common->client_data)->escape_, 1);
  }

  // The library only warns of these, and paints the rest grey. Its other warnings are harmless.
  static void on_message(j_common_ptr common, int level) {
    const int code = common->err->msg_code;
    const bool is_damage = code == JWRN_HIT_MARKER || code == JWRN_JPEG_EOF ||
                           code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC;
    if (level < 0 && is_damage) give_up(common);
  }

  static void on_progress(j_common_ptr common) {
    if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number > kMostScans) give_up(common);
  }

  [[noreturn]] void refuse() {
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    require(info.input_scan_number <= kMostScans, "it has over ", kMostScans, " scans");
    char cause[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), cause);
    const bool ends_early =
        errors_.msg_code == JWRN_HIT_MARKER || errors_.msg_code == JWRN_JPEG_EOF;
    fail("it is damaged and cannot be decoded: ", ends_early ? "it is truncated" : cause);
  }

  struct Destroy {
    void operator()(jpeg_decompress_struct* info) const { jpeg_destroy_decompress(info); }
  };

  const JOCTET* end_ = nullptr;
  size_t unfed_ = 0;
  boolean (*at_end_)(j_decompress_ptr) = nullptr;
  jpeg_error_mgr errors_;
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf escape_;
  std::unique_ptr<jpeg_decompress_struct, Destroy> owner_;
};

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
Pixels decode_stored(std::string_view bytes, Size size, int channels, const Window& region) {
  Decompressor decompressor(bytes, is_suspect(bytes));
  jpeg_decompress_struct& info = decompressor.info;
  require(Size{int(info.image_height), int(info.image_width)} == size,
          "it is damaged and cannot be decoded: its headers give two sizes");
  info.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;

  const int strip = std::max(region.size.width + 2 * kChromaMargin, kNarrowestStrip);
  JDIMENSION left = std::max(std::min(region.x.first - kChromaMargin, size.width - strip), 0);
  JDIMENSION width = std::min<int>(strip, size.width - left);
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
