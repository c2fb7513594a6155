#include "core/dtype.h"

#include <limits>
#include <ostream>

namespace augfuse {
namespace {

template <class T>
constexpr DTypeInfo describe(std::string_view name) {
  using Limits = std::numeric_limits<T>;
  return {name, sizeof(T), !Limits::is_integer, double(Limits::lowest()), double(Limits::max())};
}

constexpr DTypeInfo kTypes[] = {
    describe<uint8_t>("uint8"),
    describe<uint16_t>("uint16"),
    {"float16", 2, true, -65504, 65504},
    {"bfloat16", 2, true, -0x1.fep127, 0x1.fep127},
    describe<float>("float32"),
    describe<double>("float64"),
    describe<bool>("bool"),
    describe<int8_t>("int8"),
    describe<int16_t>("int16"),
    describe<int32_t>("int32"),
    describe<int64_t>("int64"),
    describe<uint32_t>("uint32"),
    describe<uint64_t>("uint64"),
    {"an unsupported type", 1, false, 0, 0},
};

template <class T>
T read(const void* data, int64_t index) {
  return static_cast<const T*>(data)[index];
}

}  // namespace

const DTypeInfo& info(DType type) { return kTypes[static_cast<int>(type)]; }

std::ostream& operator<<(std::ostream& out, DType type) { return out << info(type).name; }

int64_t read_integer(const void* data, DType type, int64_t index) {
  const bool is_signed = info(type).lowest < 0;
  switch (info(type).size) {
    case 1:
      return is_signed ? read<int8_t>(data, index) : read<uint8_t>(data, index);
    case 2:
      return is_signed ? read<int16_t>(data, index) : read<uint16_t>(data, index);
    case 4:
      return is_signed ? int64_t{read<int32_t>(data, index)} : read<uint32_t>(data, index);
    default:
      return read<int64_t>(data, index);
  }
}

double read_number(const void* data, DType type, int64_t index) {
  if (type == DType::kFloat64) return read<double>(data, index);
  if (!info(type).is_float) return static_cast<double>(read_integer(data, type, index));
  double number;
  with_pixel_type(type, [&]<class T>(T) {
    number = decode<T>(load_bits(static_cast<const T*>(data) + index));
  });
  return number;
}

uint64_t element_bits(double value, DType type) {
  if (type == DType::kFloat64) return bit_cast<uint64_t>(value);
  if (type == DType::kUInt64) return static_cast<uint64_t>(value);
  if (!is_image_type(type)) return static_cast<uint64_t>(static_cast<int64_t>(value));
  uint32_t bits;
  with_pixel_type(type, [&]<class T>(T) { bits = encode<T>(static_cast<float>(value)); });
  return bits;
}

}  // namespace augfuse
