# Chooses the source of the JPEG decoder. Only libjpeg-turbo can skip rows and columns.
option(AUGFUSE_JPEG "Decode JPEG files with libjpeg-turbo, if it is found" ON)
if(AUGFUSE_JPEG)
  find_package(JPEG)
endif()
if(AUGFUSE_JPEG AND JPEG_FOUND)
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES JPEG::JPEG)
  check_cxx_symbol_exists(jpeg_skip_scanlines "stdio.h;jpeglib.h" JPEG_IS_TURBO)
  unset(CMAKE_REQUIRED_LIBRARIES)
endif()

if(AUGFUSE_JPEG AND JPEG_IS_TURBO)
  set(AUGFUSE_JPEG_SOURCE ${CSRC}/jpeg/decoder.cpp)
  set(AUGFUSE_JPEG_LIBRARY JPEG::JPEG)
else()
  set(AUGFUSE_JPEG_SOURCE ${CSRC}/jpeg/absent.cpp)
  message(
    WARNING
      "Without libjpeg-turbo's headers, Pillow decodes every JPEG file whole, at about half the speed. "
      "Install libjpeg-dev (Debian, Ubuntu), libjpeg-turbo-devel (Fedora, RHEL) or libjpeg-turbo "
      "(conda-forge), and build again.")
endif()
