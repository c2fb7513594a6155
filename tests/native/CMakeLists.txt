# The native tests. This folder also configures alone, with any compiler and without CUDA:
# scripts/harden.sh uses that for ThreadSanitizer, libFuzzer and Arm.
if(NOT PROJECT_NAME)
  cmake_minimum_required(VERSION 3.26)
  project(augfuse_native_tests LANGUAGES CXX)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  find_package(Threads REQUIRED)
  include(../../cmake/Kernels.cmake)
endif()

set(AUGFUSE_TEST_FLAGS
    -O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
    CACHE STRING "Compiler and linker flags of the native tests")

# The CUDA sources again, for the host compiler.
set(HOST_CUDA_SOURCES ${AUGFUSE_CUDA_SOURCES} host_gpu.cpp)
set_source_files_properties(${AUGFUSE_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)

augfuse_add_cpu_library(augfuse_checked ${AUGFUSE_TEST_FLAGS})
add_library(trials OBJECT any_program.cpp trial.cpp fuzz_operators.cpp ${HOST_CUDA_SOURCES})
target_link_libraries(trials PUBLIC augfuse_checked)
add_executable(native_tests native_tests.cpp)
target_link_libraries(native_tests PRIVATE trials)

if(AUGFUSE_TEST_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE trials -fsanitize=fuzzer)
endif()

if(TARGET augfuse_cpu)
  pybind11_add_module(host_cuda NO_EXTRAS host_cuda_module.cpp ${HOST_CUDA_SOURCES})
  # nvcc fuses multiplications with additions, so this build does too. The native tests' does not.
  target_compile_options(host_cuda PRIVATE -O2 -ffp-contract=fast
                                           $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mfma>)
  target_link_libraries(host_cuda PRIVATE augfuse_cpu)
endif()

if(TARGET augfuse_torch_front)
  add_library(host_torch MODULE host_torch.cpp
                                $<FILTER:$<TARGET_OBJECTS:host_cuda>,EXCLUDE,host_cuda_module>)
  add_dependencies(host_torch host_cuda)
  target_link_libraries(host_torch PRIVATE augfuse_torch_front augfuse_cpu)
endif()
