// libjpeg-turbo's decoder, with its errors and its warnings of damage as exceptions.
#pragma once

#include <algorithm>
#include <csetjmp>
#include <cstdio>  // jpeglib.h needs it, and jerror.h needs jpeglib.h
#include <memory>
#include <string_view>
#include <utility>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/error.h"

namespace augfuse::jpeg {

// Each scan of a progressive file is a pass over all of it, however few bytes it has.
inline constexpr int kMostScans = 256;
// The library looks for bad codes only while it holds no more input than this, which costs 5%.
inline constexpr size_t kCarefulBytes = 511;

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

}  // namespace augfuse::jpeg
