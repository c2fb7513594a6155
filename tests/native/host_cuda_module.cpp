// The NumPy module with the CUDA kernel bodies behind it, so that pytest can treat them as a
// device.
#include "bindings/numpy/front.h"
#include "bindings/tensor_lists.h"
#include "host_gpu.h"

namespace {

using namespace augfuse;

struct HostCudaFront : numpy::Front {
  static bool share_device(const Array&, const Array&) { return true; }

  class Call {
   public:
    explicit Call(const Array&) {}
    Device device() { return {threads_, &gpu_}; }

   private:
    Threads threads_;
    testing::HostGpu gpu_;
  };
};

}  // namespace

PYBIND11_MODULE(host_cuda, module) {
  numpy::define_operators<HostCudaFront>(module);
  module.def("recipe_tensor_list", dense::recipe_list<HostCudaFront>);  // for counting costs
  module.def("take_counters", [] {
    const auto counters = std::exchange(testing::host_counters(), {});
    return std::map<std::string, int64_t>{{"uploads", counters.uploads},
                                          {"launches", counters.launches},
                                          {"waits", counters.waits},
                                          {"bytes", counters.bytes_written},
                                          {"wide_bytes", counters.wide_bytes_written}};
  });
}
