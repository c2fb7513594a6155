// Reads many files at once. Python would give up the GIL and wait for it again four times a file.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <span>

#include "bindings/numpy/front.h"
#include "cpu/pages.h"

namespace augfuse::numpy {

// A path, an offset and a length. A negative length means the whole file.
using FileSpan = std::tuple<std::string, int64_t, int64_t>;

class OpenFile {
 public:
  explicit OpenFile(const std::string& path) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    if (path.find('\0') == path.npos) file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file_ >= 0 && !fstat(file_, &status) && S_ISREG(status.st_mode)) size_ = status.st_size;
  }
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() {
    if (file_ >= 0) close(file_);
  }

  // 0 unless the file holds all of the span.
  int64_t length_of(int64_t offset, int64_t length) const {
    if (length < 0) length = size_;
    return offset >= 0 && length <= size_ - offset ? length : 0;
  }

  bool read(char* to, int64_t offset, int64_t length) const {
    return pread(file_, to, length, offset) == length;
  }

 private:
  int file_ = -1;
  int64_t size_ = 0;
};

// Each file is opened once, however many of the spans lie in it.
inline void append_spans(std::span<const FileSpan> spans, py::list& contents) {
  struct Read {
    const OpenFile& file;
    int64_t offset, length;
    py::object bytes = {};
    bool is_whole = false;
  };
  std::map<std::string_view, OpenFile> files;
  std::vector<Read> reads;
  {
    const py::gil_scoped_release released;
    for (const auto& [path, offset, length] : spans) {
      const OpenFile& file = files.try_emplace(path, path).first->second;
      reads.push_back({file, offset, file.length_of(offset, length)});
    }
  }
  for (Read& read : reads) read.bytes = py::bytes(nullptr, read.length);
  {
    const py::gil_scoped_release released;
    for (Read& read : reads) {
      char* const target = PyBytes_AS_STRING(read.bytes.ptr());
      cpu::prefer_huge_pages(target, read.length);
      read.is_whole = read.length && read.file.read(target, read.offset, read.length);
    }
    files.clear();
  }
  for (const Read& read : reads) contents.append(read.is_whole ? read.bytes : py::none());
}

// The bytes of each span, or None where anything is amiss; reading it alone will then tell what.
inline py::list read_spans(const std::vector<FileSpan>& spans) {
  constexpr size_t kOpenAtOnce = 64;
  py::list contents;
  for (size_t first = 0; first < spans.size(); first += kOpenAtOnce) {
    append_spans({&spans[first], std::min(kOpenAtOnce, spans.size() - first)}, contents);
  }
  return contents;
}

}  // namespace augfuse::numpy
