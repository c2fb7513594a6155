cmake_minimum_required(VERSION 3.26)
project(augfuse LANGUAGES CXX)

option(AUGFUSE_CUDA "Build the CUDA kernels" ON)
option(AUGFUSE_TORCH "Build the torch extension" ON)
option(AUGFUSE_DALI "Build the DALI plugin" ON)
option(AUGFUSE_TESTS "Also build the native tests and the host build of the CUDA kernels" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(cmake/PythonPackages.cmake)
if(AUGFUSE_CUDA)
  include(cmake/Cuda.cmake)
else()
  add_compile_definitions(AUGFUSE_WITHOUT_CUDA)
  add_compile_options(-ffunction-sections -fdata-sections)
  add_link_options(LINKER:--gc-sections)
endif()
include(cmake/Kernels.cmake)
include(cmake/Decoders.cmake)

augfuse_add_cpu_library(augfuse_cpu)
if(AUGFUSE_CUDA)
  add_library(augfuse_cuda OBJECT ${AUGFUSE_CUDA_SOURCES} csrc/cuda/runtime.cu)
else()
  add_library(augfuse_cuda OBJECT csrc/cuda/absent.cpp)
endif()
target_include_directories(augfuse_cuda PRIVATE csrc)

# Each binding carries its own hidden copy of the kernels and of the CUDA runtime.
function(augfuse_install_binding target)
  target_link_libraries(${target} PRIVATE augfuse_cpu augfuse_cuda)
  target_link_options(${target} PRIVATE "LINKER:--exclude-libs,ALL")
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION augfuse)
endfunction()

if(AUGFUSE_TORCH)
  augfuse_find_package_dir(TORCH_DIR torch)
  add_library(augfuse_torch_front OBJECT csrc/bindings/torch/front.cpp)
  target_include_directories(augfuse_torch_front PUBLIC csrc)
  target_include_directories(augfuse_torch_front SYSTEM PUBLIC ${TORCH_DIR}/include)
  target_compile_definitions(augfuse_torch_front PUBLIC TORCH_TARGET_VERSION=0x020b000000000000)
  target_link_libraries(augfuse_torch_front PUBLIC ${TORCH_DIR}/lib/libtorch_cpu.so ${CMAKE_DL_LIBS})
  add_library(augfuse_torch MODULE csrc/bindings/torch/accelerator.cpp
                                   csrc/bindings/torch/library.cpp)
  target_link_libraries(augfuse_torch PRIVATE augfuse_torch_front)
  augfuse_install_binding(augfuse_torch)
endif()

if(AUGFUSE_DALI)
  augfuse_find_package_dir(DALI_DIR nvidia/dali)
  file(STRINGS ${DALI_DIR}/__init__.py DALI_VERSION REGEX "^__version__")
  string(REGEX MATCH "[0-9][^'\"]*" DALI_VERSION "${DALI_VERSION}")
  file(GLOB DALI_SOURCES CONFIGURE_DEPENDS csrc/bindings/dali/*.cpp)
  add_library(augfuse_dali MODULE ${DALI_SOURCES})
  target_include_directories(augfuse_dali SYSTEM PRIVATE ${DALI_DIR}/include
                                                         ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_compile_definitions(augfuse_dali PRIVATE _GLIBCXX_USE_CXX11_ABI=1)
  target_compile_options(augfuse_dali PRIVATE -Wno-free-nonheap-object)  # DALI's SmallVector
  target_link_libraries(augfuse_dali PRIVATE ${DALI_DIR}/libdali.so ${DALI_DIR}/libdali_core.so)
  augfuse_install_binding(augfuse_dali)
endif()

pybind11_add_module(_native NO_EXTRAS csrc/bindings/numpy/module.cpp
                    csrc/bindings/numpy/tensors.cpp ${AUGFUSE_DECODER_SOURCES})
target_link_libraries(_native PRIVATE ${AUGFUSE_DECODER_LIBRARIES})
target_compile_definitions(
  _native PRIVATE AUGFUSE_DALI_VERSION="${DALI_VERSION}"
                  AUGFUSE_CUDA_ARCHITECTURES="$<JOIN:${CMAKE_CUDA_ARCHITECTURES}, >")
augfuse_install_binding(_native)
# So that a libjpeg-turbo outside the system's folders, as conda's is, is found again.
set_target_properties(_native PROPERTIES SKIP_BUILD_RPATH OFF INSTALL_RPATH_USE_LINK_PATH ON)

if(AUGFUSE_TESTS)
  add_subdirectory(tests/native)
endif()
