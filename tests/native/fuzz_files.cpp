#include "fuzz_files.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

// clang-format off
#include <jpeglib.h>
#include <png.h>
// clang-format on

#include "choices.h"
#include "core/error.h"
#include "jpeg/decoder.h"
#include "png/decoder.h"
#include "recipe/lists/sample_list.h"
#include "trial.h"

namespace augfuse::testing {
namespace {

using Bytes = std::vector<uint8_t>;

std::string any_jpeg(Choices& choose, Size size) {
  jpeg_error_mgr errors;
  jpeg_compress_struct info = {};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* memory = nullptr;
  unsigned long length = 0;
  jpeg_mem_dest(&info, &memory, &length);
  info.image_height = size.height, info.image_width = size.width;
  info.input_components = choose.among({3, 3, 1});
  info.in_color_space = info.input_components == 3 ? JCS_RGB : JCS_GRAYSCALE;
  jpeg_set_defaults(&info);
  info.comp_info[0].h_samp_factor = choose.among({2, 1, 4});
  info.comp_info[0].v_samp_factor = choose.among({2, 1});
  info.restart_interval = choose.among({0, 1, 2, 3, 12});
  if (choose.below(4) == 1) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  Bytes row(size.width * 3);
  for (uint32_t state = choose.below(256); info.next_scanline < info.image_height;) {
    for (uint8_t& value : row) value = (state = state * 1664525 + 1013904223) >> 24;
    JSAMPROW rows = row.data();
    jpeg_write_scanlines(&info, &rows, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  const std::string file(reinterpret_cast<char*>(memory), length);
  std::free(memory);
  return file;
}

void damage(Choices& choose, std::string& file) {
  do {
    const size_t at = (choose.below(256) * 256 + choose.below(256)) % file.size();
    choose.below(8) ? void(file[at] = char(choose.below(256))) : file.resize(at + 1);
  } while (choose.below(2));
}

// The stated size and channels may be wrong, and then the file must be refused.
bool try_png(Choices& choose, Size size) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION, image.height = size.height, image.width = size.width;
  image.format =
      choose.among({PNG_FORMAT_RGB, PNG_FORMAT_RGBA, PNG_FORMAT_GA, PNG_FORMAT_LINEAR_Y});
  const Bytes pixels(PNG_IMAGE_SIZE(image), choose.below(256));
  png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string content(length, 0);
  png_image_write_to_memory(&image, content.data(), &length, 0, pixels.data(), 0, nullptr);
  content.resize(length);
  if (choose.below(2)) damage(choose, content);
  size.width += choose.below(8) == 1;
  try {
    png::decode({content, size, choose.among({3, 3, 1})}, whole(size), [&](const Image& decoded) {
      check(*decoded.at<uint8_t>(size.height - 1, size.width - 1) == pixels[0], "a PNG is right");
    });
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

Tensor tensor_of(const jpeg::File& file, void* data) {
  const Shape shape{file.size.height, file.size.width, file.channels};
  return {data, DType::kUInt8, shape, contiguous_strides(shape)};
}

Bytes whole_of(const jpeg::File& file) {
  Bytes pixels;
  jpeg::decode(file, whole(file.size), [&](const Image& image) {
    for (int y = 0; y < file.size.height; ++y) {
      for (int x = 0; x < file.size.width; ++x) {
        for (int c = 0; c < file.channels; ++c) pixels.push_back(*image.at<uint8_t>(y, x, c));
      }
    }
  });
  return pixels;
}

std::string transcoded(Choices& choose, const std::string& content, Size size) {
  std::string damaged = content;
  damage(choose, damaged);
  try {
    jpeg::with_restart_markers(damaged);
  } catch (const std::invalid_argument&) {
  }
  const std::string result = jpeg::with_restart_markers(content);
  if (result.empty()) return content;
  check(whole_of({result, size, 3}) == whole_of({content, size, 3}), "transcoding loses nothing");
  return result;
}

// Each output's bytes, or nothing if the sample has a fault. Without `pixels` the file is decoded.
std::optional<std::vector<Bytes>> run(const std::shared_ptr<const Recipe>& recipe,
                                      const jpeg::File& file, uint8_t* pixels, bool stacks) {
  SampleList list({{tensor_of(file, pixels), pixels != nullptr}}, 1, {recipe}, {},
                  {.layout = Layout::parse("HWC", 3, "image"), .stacks_images = stacks});
  Threads own_thread;
  std::vector<Bytes> outputs;
  list.draw({own_thread}, nullptr);
  list.allocate([&](int64_t, DType type, const Shape& shape) {
    size_t bytes = info(type).size;
    for (int64_t extent : shape) bytes *= extent;
    require(bytes <= 1 << 22, "too large");
    return Tensor{outputs.emplace_back(bytes).data(), type, shape, contiguous_strides(shape)};
  });
  list.run({own_thread}, [&](int64_t, const Window& region, const auto& use) {
    jpeg::decode(file, region, [&](const Image& image) { use({image}); });
  });
  return list.faults()[0].empty() ? std::optional(outputs) : std::nullopt;
}

}  // namespace

bool fuzz_files(std::span<const uint8_t> bytes) {
  Choices choose(bytes);
  const Size stored{1 + choose.below(70), 1 + choose.below(90)};
  if (choose.below(5) == 1) return try_png(choose, stored);
  std::string content = any_jpeg(choose, stored);
  const bool is_damaged = choose.below(3) == 1, stacks = choose.below(2);
  if (choose.below(4) == 1) content = transcoded(choose, content, stored);
  if (is_damaged) damage(choose, content);
  const GuardedArray guarded(DType::kUInt8, {std::ssize(content)}, {1}, true);
  std::memcpy(guarded.bytes.data(), content.data(), content.size());

  const jpeg::Turn turn{!choose.below(2), !choose.below(2), !choose.below(2)};
  const jpeg::File file{{reinterpret_cast<char*>(guarded.bytes.data()), content.size()},
                        turn.transposes ? Size{stored.width, stored.height} : stored,
                        choose.among({3, 1}),
                        turn};
  try {
    const auto recipe = std::make_shared<const Recipe>(any_program(choose));
    Drawer(*recipe, {}, DType::kUInt8).draw(0, file.size).for_each_map([](const Map& map) {
      require(int64_t{map.to.height} * map.to.width <= 1 << 16, "too large");
    });
    const auto from_file = run(recipe, file, nullptr, stacks);
    if (is_damaged) return from_file.has_value();
    jpeg::require_sound(file.bytes);
    // The range check sees only the region, so the whole may be refused where the file is not.
    const auto from_pixels = run(recipe, file, whole_of(file).data(), stacks);
    check(!from_pixels || from_file == from_pixels, "a region gives what the whole does");
    return from_file.has_value();
  } catch (const std::invalid_argument&) {
    return false;
  }
}

}  // namespace augfuse::testing
