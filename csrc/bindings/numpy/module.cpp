#include "bindings/numpy/files.h"
#include "bindings/numpy/front.h"
#include "bindings/numpy/inspection.h"
#include "bindings/numpy/jpeg.h"
#include "bindings/numpy/lists.h"
#include "bindings/numpy/rings.h"
#include "bindings/numpy/tensors.h"
#include "bindings/numpy/tiles.h"
#include "bindings/numpy/volumes.h"
#include "cpu/isa.h"
#include "cuda/runtime.h"

PYBIND11_MODULE(_native, module) {
  using namespace augfuse;
  numpy::define_operators<numpy::Front>(module);
  numpy::define_inspection(module);
  numpy::define_lists(module);
  numpy::define_volumes(module);
  numpy::define_for_tensors(module.def_submodule("for_tensors"));
  module.def("tile_origins", numpy::tile_origins);
  module.def("tile_weights", numpy::tile_weights);
  module.def("grid_edges", numpy::grid_edges);
  module.def("rings_around", numpy::rings_of_mask);
  module.def("read_spans", numpy::read_spans);
  module.def("jpeg_segments", numpy::jpeg_segments);
  module.def("jpeg_with_restart_markers", numpy::jpeg_with_restart_markers);
  module.def("jpeg_cutout", numpy::jpeg_cutout);
  module.def("bare_jpeg_size", numpy::bare_jpeg_size);

  module.def("get_num_threads", [] { return numpy::thread_count.load(); });
  module.def("set_num_threads", [](int count) {
    require(count >= 1, "the number of threads must be at least 1, but is ", count);
    numpy::thread_count = count;
  });

  module.def("available_isas", cpu::available_isas);
  module.def("active_isa", [] { return cpu::isa_name(cpu::active_isa()); });
  module.def("set_isa", cpu::set_isa);

  module.def("cuda_versions", [] {
    const cuda::Versions versions = cuda::versions();
    return std::pair(versions.runtime, versions.driver);
  });
  module.def("gpu_count", cuda::gpu_count);
  module.def("driver_problem",
             [](int runtime, int driver) { return cuda::driver_problem({runtime, driver}); });

  module.attr("CUDA_ARCHITECTURES") = AUGFUSE_CUDA_ARCHITECTURES;
  module.attr("DALI_VERSION") = AUGFUSE_DALI_VERSION;
}
