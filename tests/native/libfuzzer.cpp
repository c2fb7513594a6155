// The entry point for libFuzzer, which is built once for each target.
#include "fuzz_files.h"
#include "fuzz_objects.h"
#include "fuzz_operators.h"
#include "fuzz_volumes.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  augfuse::testing::AUGFUSE_FUZZ_TARGET({data, size});
  return 0;
}
