# Uses the nvcc that CUDACXX names, else the one from PyPI, else the one on PATH.
if(NOT DEFINED ENV{CUDACXX})
  augfuse_find_on_python_path(PYPI_NVCC nvidia/cu13/bin/nvcc)
  if(PYPI_NVCC)
    set(CMAKE_CUDA_COMPILER ${PYPI_NVCC})
    get_filename_component(PYPI_CUDA_LIBRARIES ${PYPI_NVCC}/../../lib ABSOLUTE)
    set(CMAKE_CUDA_FLAGS_INIT "-L\"${PYPI_CUDA_LIBRARIES}\"")
  endif()
endif()

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_ARCHITECTURES 75)  # for CMake's own trial of the compiler
enable_language(CUDA)

# CUDAARCHS=90 builds one architecture, for development. The code for sm_80 also runs on 86 and 89.
if(NOT "$ENV{CUDAARCHS}" STREQUAL "")
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
elseif(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
else()
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120)
endif()

# The kernels read bytes as subnormal floats.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--ftz=false;--threads=0>")
# Drivers for CUDA 12 may not read the tight form, so there it is left to the wheel's own packing.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--no-compress>")
else()
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--compress-mode=size;-Xfatbin=-compress-all>")
endif()
# A kernel that spills registers or uses local memory fails the tests' build.
if(AUGFUSE_TESTS)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>" "$<$<COMPILE_LANGUAGE:CXX>:-Werror>")
endif()
