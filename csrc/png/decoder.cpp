#include "png/decoder.h"

#include <png.h>

#include <cstdio>
#include <new>
#include <vector>

#include "core/error.h"

namespace augfuse::png {
namespace {

class Decompressor {
 public:
  explicit Decompressor(std::string_view bytes) : unread_(bytes) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, [](auto, auto) {});
    info_ = png_create_info_struct(png_);
  }
  Decompressor(const Decompressor&) = delete;
  ~Decompressor() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // The library reports an error by jumping back to here, so nothing below may have a destructor.
  void read(const File& file, png_bytepp rows) {
    if (!info_) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_))) fail("it is damaged and cannot be decoded: ", cause_);
    png_set_read_fn(png_, this, feed);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // all metadata
    png_read_info(png_, info_);
    const bool is_plain = png_get_bit_depth(png_, info_) == 8 &&
                          png_get_color_type(png_, info_) != PNG_COLOR_TYPE_PALETTE;
    png_set_strip_alpha(png_);
    if (file.channels == 3) png_set_gray_to_rgb(png_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const Size size{int(png_get_image_height(png_, info_)), int(png_get_image_width(png_, info_))};
    if (!is_plain || size != file.size || png_get_channels(png_, info_) != file.channels) {
      png_error(png_, "it is not of the size or kind that its header states");
    }
    png_read_image(png_, rows);
  }

 private:
  static void feed(png_structp png, png_bytep to, size_t count) {
    std::string_view& unread = static_cast<Decompressor*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "it is truncated");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
  }

  static void give_up(png_structp png, const char* message) {
    Decompressor& self = *static_cast<Decompressor*>(png_get_error_ptr(png));
    std::snprintf(self.cause_, sizeof self.cause_, "%s", message);
    png_longjmp(png, 1);
  }

  std::string_view unread_;
  png_structp png_;
  png_infop info_;
  char cause_[128] = {};
};

}  // namespace

std::string_view library_version() { return PNG_LIBPNG_VER_STRING; }

void decode(const File& file, const Window& region, const std::function<void(const Image&)>& use) {
  const int64_t row_bytes = int64_t{file.size.width} * file.channels;
  std::vector<uint8_t> memory(row_bytes * file.size.height);
  const Image image{memory.data(), row_bytes,     file.channels, 1,
                    file.size,     file.channels, DType::kUInt8};
  std::vector<png_bytep> rows(file.size.height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = image.at<uint8_t>(y);
  Decompressor(file.bytes).read(file, rows.data());
  use(image.view(region));
}

}  // namespace augfuse::png
