// Writes a JPEG's own coefficients again, so that nothing is lost.
#include "jpeg/decoder.h"
#include "jpeg/decompressor.h"
#include "jpeg/intervals.h"
#include "jpeg/segments.h"

namespace augfuse::jpeg {
namespace {

// Decoders smooth a progressive file that lacks its last scans, but no sequential one.
bool has_every_bit(const jpeg_decompress_struct& info) {
  for (int c = 0; info.progressive_mode && c < info.num_components; ++c) {
    if (std::ranges::count(info.coef_bits[c], 0) != DCTSIZE2) return false;
  }
  return true;
}

// An MPO's index points to further images after the first one's end, which are not kept.
bool is_still_true(std::string_view segment) {
  using namespace std::literals;
  return segment.size() >= 4 && !segment.substr(4).starts_with("MPF\0"sv);
}

// It appends to a string, and shares the errors of the decompressor that feeds it.
class Compressor {
 public:
  jpeg_compress_struct info = {};

  Compressor(Decompressor& source, size_t likely_size) : bytes_(likely_size, 0) {
    info.err = source.info.err, info.client_data = source.info.client_data;
    source.run([&] { jpeg_create_compress(&info); });
    target_ = {{reinterpret_cast<JOCTET*>(bytes_.data()), bytes_.size(), nothing, grow, nothing},
               &bytes_};
    info.dest = &target_;
  }
  Compressor(const Compressor&) = delete;
  ~Compressor() { jpeg_destroy_compress(&info); }

  std::string written() const { return bytes_.substr(0, bytes_.size() - target_.free_in_buffer); }

 private:
  struct Target : jpeg_destination_mgr {
    std::string* bytes;
  };

  static void nothing(j_compress_ptr) {}
  static boolean grow(j_compress_ptr info) {
    Target& target = *static_cast<Target*>(info->dest);
    const size_t full = target.bytes->size();
    target.bytes->resize(2 * full);
    target.next_output_byte = reinterpret_cast<JOCTET*>(target.bytes->data()) + full;
    target.free_in_buffer = full;
    return TRUE;
  }

  std::string bytes_;
  Target target_;
};

}  // namespace

std::string with_restart_markers(std::string_view bytes) {
  const Segments segments(bytes);
  if (!segments.is_ordinary()) return "";
  Decompressor source(bytes, true);
  jvirt_barray_ptr* coefficients = nullptr;
  source.run([&] { coefficients = jpeg_read_coefficients(&source.info); });
  if (!has_every_bit(source.info)) return "";

  Compressor target(source, bytes.size() + bytes.size() / 8 + 4096);
  jpeg_compress_struct& info = target.info;
  source.run([&] {
    jpeg_copy_critical_parameters(&source.info, &info);
    if (info.num_components == 1)
      info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
    info.optimize_coding = TRUE;
    info.restart_interval =
        interval_for(info.image_width, DCTSIZE * info.comp_info[0].h_samp_factor);
    jpeg_write_coefficients(&info, coefficients);
    for (const std::string_view segment : segments.metadata) {
      if (!is_still_true(segment)) continue;
      const auto* data = reinterpret_cast<const JOCTET*>(segment.data());
      jpeg_write_marker(&info, data[1], data + 4, segment.size() - 4);
    }
    jpeg_finish_compress(&info);
  });
  return target.written();
}

}  // namespace augfuse::jpeg
