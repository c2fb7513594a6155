# The CUDA sources again, for the host compiler.
set(HOST_CUDA_SOURCES ${AUGFUSE_CUDA_SOURCES} host_gpu.cpp)
set_source_files_properties(${AUGFUSE_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)

pybind11_add_module(host_cuda NO_EXTRAS host_cuda_module.cpp ${HOST_CUDA_SOURCES})
target_compile_options(host_cuda PRIVATE -O1)
target_link_libraries(host_cuda PRIVATE augfuse_cpu)
