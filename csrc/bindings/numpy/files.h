// Reads many files at once. Python would give up the GIL and wait for it again four times a file.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/numpy/front.h"

namespace augfuse::numpy {

// A path, an offset and a length. A negative length means the whole file.
using FileSpan = std::tuple<std::string, int64_t, int64_t>;

class OpenSpan {
 public:
  OpenSpan() = default;
  OpenSpan(const OpenSpan&) = delete;
  ~OpenSpan() { close(); }

  void open(const FileSpan& span) {
    const auto& [path, offset, length] = span;
    struct stat status;
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    if (path.find('\0') == path.npos)
      file_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file_ < 0 || fstat(file_, &status) || !S_ISREG(status.st_mode)) return close();
    offset_ = offset;
    length_ = length < 0 ? status.st_size : length;
    if (length_ == 0 || offset < 0 || length_ > status.st_size - offset) close();
  }

  // Needs the GIL.
  py::object allocate() {
    if (file_ < 0) return py::none();
    py::bytes bytes(nullptr, length_);
    target_ = PyBytes_AS_STRING(bytes.ptr());
    return bytes;
  }

  bool read() {
    const bool is_whole = file_ >= 0 && pread(file_, target_, length_, offset_) == length_;
    close();
    return is_whole;
  }

 private:
  void close() {
    if (file_ >= 0) ::close(std::exchange(file_, -1));
  }

  int file_ = -1;
  int64_t offset_ = 0, length_ = 0;
  char* target_ = nullptr;
};

// The bytes of each span, or None where anything is amiss; reading it alone will then tell what.
inline py::list read_spans(const std::vector<FileSpan>& spans) {
  constexpr size_t kOpenAtOnce = 64;
  py::list contents(spans.size());
  for (size_t first = 0; first < spans.size(); first += kOpenAtOnce) {
    const size_t count = std::min(kOpenAtOnce, spans.size() - first);
    OpenSpan files[kOpenAtOnce];
    bool is_read[kOpenAtOnce];
    {
      const py::gil_scoped_release released;
      for (size_t i = 0; i < count; ++i) files[i].open(spans[first + i]);
    }
    for (size_t i = 0; i < count; ++i) contents[first + i] = files[i].allocate();
    {
      const py::gil_scoped_release released;
      for (size_t i = 0; i < count; ++i) is_read[i] = files[i].read();
    }
    for (size_t i = 0; i < count; ++i) {
      if (!is_read[i]) contents[first + i] = py::none();
    }
  }
  return contents;
}

}  // namespace augfuse::numpy
