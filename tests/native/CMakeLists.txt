# The native tests. This folder also configures alone, with any compiler and without CUDA:
# scripts/harden.sh uses that for ThreadSanitizer, libFuzzer and Arm.
if(NOT PROJECT_NAME)
  cmake_minimum_required(VERSION 3.26)
  project(augfuse_native_tests LANGUAGES CXX)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  find_package(Threads REQUIRED)
  include(../../cmake/Kernels.cmake)
  include(../../cmake/Decoders.cmake)
endif()

set(AUGFUSE_TEST_FLAGS
    -O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
    CACHE STRING "Compiler and linker flags of the native tests")

# The CUDA sources again, for the host compiler.
set(HOST_CUDA_SOURCES ${AUGFUSE_CUDA_SOURCES} host_gpu.cpp)
set_source_files_properties(${AUGFUSE_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)

augfuse_add_cpu_library(augfuse_checked ${AUGFUSE_TEST_FLAGS})
# Code that this processor cannot run only has to link.
file(STRINGS /proc/cpuinfo HAS_AVX512 REGEX avx512bw LIMIT_COUNT 1)
if(TARGET augfuse_checked_avx512 AND NOT HAS_AVX512)
  target_compile_options(augfuse_checked_avx512 PRIVATE -fno-sanitize=all)
endif()
# Under the sanitizers, GCC takes the other members of a variant for uninitialised.
target_compile_options(augfuse_checked_archive
                       PUBLIC $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
add_library(trials OBJECT any_program.cpp trial.cpp fuzz_operators.cpp fuzz_objects.cpp
                          fuzz_volumes.cpp ${HOST_CUDA_SOURCES})
target_link_libraries(trials PUBLIC augfuse_checked)
add_executable(native_tests native_tests.cpp)
target_link_libraries(native_tests PRIVATE trials)

set(FUZZ_TARGETS fuzz_operators fuzz_objects fuzz_volumes)
if(JPEG_IS_TURBO AND PNG_FOUND)
  list(APPEND FUZZ_TARGETS fuzz_files)
  target_sources(trials PRIVATE fuzz_files.cpp ${AUGFUSE_DECODER_SOURCES})
  target_link_libraries(trials PUBLIC ${AUGFUSE_DECODER_LIBRARIES})
  target_compile_definitions(native_tests PRIVATE AUGFUSE_HAS_DECODERS)
endif()

if(AUGFUSE_TEST_FLAGS MATCHES fuzzer-no-link)
  foreach(target ${FUZZ_TARGETS})
    add_executable(${target} libfuzzer.cpp)
    target_compile_definitions(${target} PRIVATE AUGFUSE_FUZZ_TARGET=${target})
    target_link_libraries(${target} PRIVATE trials -fsanitize=fuzzer)
  endforeach()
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
