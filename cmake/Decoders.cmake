# Chooses the sources of the native decoders. Only libjpeg-turbo can skip rows and columns.
option(AUGFUSE_DECODERS "Decode files with libjpeg-turbo and libpng, if they are found" ON)
if(AUGFUSE_DECODERS)
  find_package(JPEG)
  find_package(PNG)
endif()
if(AUGFUSE_DECODERS AND JPEG_FOUND)
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES JPEG::JPEG)
  check_cxx_symbol_exists(jpeg_skip_scanlines "stdio.h;jpeglib.h" JPEG_IS_TURBO)
  unset(CMAKE_REQUIRED_LIBRARIES)
endif()

if(AUGFUSE_DECODERS AND JPEG_IS_TURBO)
  set(AUGFUSE_DECODER_SOURCES ${CSRC}/jpeg/decoder.cpp ${CSRC}/jpeg/transcoder.cpp)
  set(AUGFUSE_DECODER_LIBRARIES JPEG::JPEG)
else()
  set(AUGFUSE_DECODER_SOURCES ${CSRC}/jpeg/absent.cpp)
  message(
    WARNING
      "Without libjpeg-turbo's headers, Pillow decodes every JPEG file whole, at about half the speed. "
      "Install libjpeg-dev (Debian, Ubuntu), libjpeg-turbo-devel (Fedora, RHEL) or libjpeg-turbo "
      "(conda-forge), and build again.")
endif()

list(APPEND AUGFUSE_DECODER_SOURCES ${CSRC}/jpeg/intervals.cpp)

if(AUGFUSE_DECODERS AND PNG_FOUND)
  list(APPEND AUGFUSE_DECODER_SOURCES ${CSRC}/png/decoder.cpp)
  list(APPEND AUGFUSE_DECODER_LIBRARIES PNG::PNG)
else()
  list(APPEND AUGFUSE_DECODER_SOURCES ${CSRC}/png/absent.cpp)
  message(STATUS "Without libpng's headers (libpng-dev), small PNG files load more slowly.")
endif()
