// A variant that is plain data, so that it can be uploaded to a GPU and visited there.
#pragma once

#include <algorithm>

#include "core/lanes.h"

namespace augfuse {

template <class... Types>
class PlainVariant {
 public:
  template <class T, class = std::enable_if_t<(std::is_same_v<T, Types> || ...)>>
  PlainVariant(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignof(int32_t));
    (void)((std::is_same_v<T, Types> ? false : (++index_, true)) && ...);
    memcpy(words_, &value, sizeof value);
  }

  template <class T>
  AF_INLINE bool holds() const {
    int index = 0;
    return ((index++ == index_ && std::is_same_v<T, Types>) || ...);
  }

  // Calls `body` with the value, as its own type.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
  template <class Body>
  AF_INLINE void visit(Body&& body) const {
    const int wanted = index_;
    int index = 0;
    (void)((index++ == wanted && (body(*reinterpret_cast<const Types*>(words_)), true)) || ...);
  }

 private:
  int32_t index_ = 0;
  int32_t words_[divide_up(std::max({sizeof(Types)...}), sizeof(int32_t))] = {};
};

}  // namespace augfuse
