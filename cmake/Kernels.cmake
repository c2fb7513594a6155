set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Without contraction into fused multiply-adds, every instruction set gives the same bytes.
# Pixels are read through several types, hence no strict aliasing.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-psabi;-ffp-contract=off;-fno-math-errno;-fno-strict-aliasing>")

get_filename_component(CSRC ${CMAKE_CURRENT_LIST_DIR}/../csrc ABSOLUTE)
file(GLOB_RECURSE AUGFUSE_CUDA_SOURCES CONFIGURE_DEPENDS ${CSRC}/kernels/*.cu)
file(GLOB_RECURSE AUGFUSE_SIMD_SOURCES CONFIGURE_DEPENDS ${CSRC}/*_simd.cpp)
file(GLOB_RECURSE AUGFUSE_HOST_SOURCES CONFIGURE_DEPENDS ${CSRC}/core/*.cpp ${CSRC}/cpu/*.cpp
     ${CSRC}/cuda/*.cpp ${CSRC}/kernels/*.cpp ${CSRC}/ops/*.cpp ${CSRC}/recipe/*.cpp)
list(REMOVE_ITEM AUGFUSE_HOST_SOURCES ${AUGFUSE_SIMD_SOURCES} ${CSRC}/cuda/absent.cpp)

include(${CMAKE_CURRENT_LIST_DIR}/PythonPackages.cmake)
augfuse_find_on_python_path(JSON_HEADERS nlohmann_json/include)
if(NOT JSON_HEADERS)
  message(FATAL_ERROR "The JSON headers are missing. Run: pip install nlohmann-json")
endif()

set(AUGFUSE_ISAS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND AUGFUSE_ISAS avx2 avx512)
endif()
set(AUGFUSE_FLAGS_avx2 -mavx2 -mf16c -mtune=skylake)
set(AUGFUSE_FLAGS_avx512 -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl -mtune=skylake-avx512
                         -mprefer-vector-width=512)

# Everything but the CUDA kernels. Further arguments are compiler and linker flags.
function(augfuse_add_cpu_library name)
  add_library(${name}_archive STATIC ${AUGFUSE_HOST_SOURCES})
  target_include_directories(${name}_archive PUBLIC ${CSRC})
  target_include_directories(${name}_archive SYSTEM PRIVATE ${JSON_HEADERS})
  target_compile_options(${name}_archive PUBLIC ${ARGN})
  target_link_options(${name}_archive PUBLIC ${ARGN})
  target_link_libraries(${name}_archive PUBLIC Threads::Threads)
  # Parsing these for each file would take much of the time.
  target_precompile_headers(
    ${name}_archive PRIVATE <algorithm> <cmath> <functional> <map> <memory> <numeric> <optional>
    <span> <sstream> <string> <variant> <vector>)
  # Steps register themselves, so nothing refers to their files, which a linker would leave out.
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE $<LINK_LIBRARY:WHOLE_ARCHIVE,${name}_archive>)
  foreach(isa IN LISTS AUGFUSE_ISAS)
    add_library(${name}_${isa} OBJECT ${AUGFUSE_SIMD_SOURCES})
    target_include_directories(${name}_${isa} PRIVATE ${CSRC})
    target_compile_definitions(${name}_${isa} PRIVATE AUGFUSE_SIMD=${isa})
    # GCC 12 warns of its own intrinsics' undefined operands.
    target_compile_options(
      ${name}_${isa} PRIVATE ${AUGFUSE_FLAGS_${isa}} ${ARGN}
                             $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
    if(avx2 IN_LIST AUGFUSE_ISAS)
      target_precompile_headers(${name}_${isa} PRIVATE <algorithm> <immintrin.h> <span> <vector>)
    endif()
    target_sources(${name}_archive PRIVATE $<FILTER:$<TARGET_OBJECTS:${name}_${isa}>,EXCLUDE,cmake_pch>)
  endforeach()
endfunction()
