// Reads what comes before a JPEG's first scan. Every sample of an epoch comes this way.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "core/image.h"

namespace augfuse::jpeg {

struct Segments {
  int coding = 0;  // the frame's marker
  std::string_view frame, xmp;
  std::vector<std::string_view> exif;
  std::vector<std::string_view> metadata;  // whole segments that no decoder needs
  int restart_interval = 0;
  std::string_view scan;  // from its marker to the file's end
  bool is_rgb = false;    // by Adobe's marker
  bool has_stray_bytes = false, has_scan = false, is_complete = false;

  explicit Segments(std::string_view data) {
    using namespace std::literals;
    constexpr int kScan = 0xda, kInterval = 0xdd, kApp1 = 0xe1, kAdobe = 0xee;
    for (size_t at = 2; at + 4 <= data.size();) {
      const int marker = byte(data, at + 1);
      const bool is_restart = marker >= 0xd0 && marker < kScan;
      if (byte(data, at) != 0xff || marker < 0xc0 || marker == 0xff ||
          (is_restart && has_stray_bytes)) {
        has_stray_bytes = true;
        ++at;
        continue;
      }
      if (marker == kScan) {
        const size_t end = data.rfind("\xff\xd9");
        has_scan = true, scan = data.substr(at);
        is_complete = end != data.npos && end >= at;
        return;
      }
      const int length = two_bytes(data, at + 2);
      const std::string_view segment = data.substr(at + 4, std::max(length - 2, 0));
      if (marker >= kApp1 && marker != kAdobe) metadata.push_back(data.substr(at, 2 + length));
      at += 2 + length;
      if (marker < 0xd0 && marker != 0xc4 && marker != 0xc8 && marker != 0xcc) {
        coding = marker, frame = segment;
      } else if (marker == kApp1 && segment.starts_with("Exif\0\0"sv)) {
        exif.push_back(segment);
      } else if (marker == kApp1 && segment.starts_with("http://ns.adobe.com/xap/1.0/\0"sv)) {
        xmp = segment;
      } else if (marker == kInterval && segment.size() == 2) {
        restart_interval = two_bytes(segment, 0);
      } else if (marker == kAdobe) {
        is_rgb = segment.starts_with("Adobe") && segment.size() > 11 && segment[11] == 0;
      }
    }
  }

  Size size() const {
    return frame.size() < 5 ? Size{} : Size{two_bytes(frame, 1), two_bytes(frame, 3)};
  }

  // Of the kinds that our decoder and a GPU's both take. A GPU's decoder might pad a truncated file
  // without a word.
  bool is_ordinary() const {
    constexpr size_t kComponentsStart = 6;
    const bool is_huffman = coding >= 0xc0 && coding <= 0xc2;
    if (!is_huffman || frame.size() < kComponentsStart || !is_complete || has_stray_bytes) {
      return false;
    }
    std::string names, sampling;
    for (size_t at = kComponentsStart; at + 1 < frame.size(); at += 3) {
      names += frame[at], sampling += frame[at + 1];
    }
    // Each component's factors: grey, 4:4:4, 4:2:2, 4:4:0, 4:2:0 and 4:1:1.
    constexpr std::string_view kUsual[] = {"\x11",         "\x22",         "\x11\x11\x11",
                                           "\x21\x11\x11", "\x12\x11\x11", "\x22\x11\x11",
                                           "\x41\x11\x11"};
    const int bits = frame[0], bands = frame[5];
    return bits == 8 && size().height > 0 && std::ranges::count(kUsual, sampling) &&
           (bands == 1 || !(is_rgb || names == "RGB"));
  }

  static int byte(std::string_view data, size_t at) { return static_cast<uint8_t>(data[at]); }
  static int two_bytes(std::string_view data, size_t at) {
    return byte(data, at) << 8 | byte(data, at + 1);
  }
};

}  // namespace augfuse::jpeg
