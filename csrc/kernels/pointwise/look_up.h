#pragma once

#include <cstdint>

#include "core/tone_ops.h"

namespace augfuse {

// to[i] = table[from[i]], with the best that the active instruction set offers.
// The table has an entry for every level, and `to` may be `from`.
void look_up(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count);
void look_up(const uint16_t* table, const uint16_t* from, uint16_t* to, int64_t count);

// The same for packed RGB, with a table for each channel. Only some processors do it faster than
// they would the arithmetic.
bool can_look_up_rgb();
void look_up_rgb(const uint8_t* const (&tables)[3], const uint8_t* from, uint8_t* to,
                 int64_t count);

// Where a look-up takes many shuffles, a straight line is quicker to work out. Element i goes along
// line i % 3, and is rounded and saturated.
class ByteLines {
 public:
  explicit ByteLines(const Scale (&lines)[3]) : lines_{lines[0], lines[1], lines[2]} {}

  // Whether they give what the tables do, and are the quicker way on this processor.
  bool stand_for(const uint8_t* const (&tables)[3]) const;
  void apply(const uint8_t* from, uint8_t* to, int64_t count) const;

 private:
  Scale lines_[3];
};

}  // namespace augfuse
