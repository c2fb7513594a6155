# Finds a folder on Python's path without importing it. Sets `result` to "" if there is none.
function(augfuse_find_on_python_path result relative)
  execute_process(
    COMMAND
      ${Python_EXECUTABLE} -c
      "import os, sys; print(next(filter(os.path.exists, (os.path.join(p, sys.argv[1]) for p in sys.path if p)), ''))"
      ${relative}
    OUTPUT_VARIABLE found
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

function(augfuse_find_package_dir result relative)
  augfuse_find_on_python_path(found ${relative}/include)
  if(NOT found)
    get_filename_component(name ${relative} NAME)
    string(TOUPPER ${name} name)
    message(FATAL_ERROR "The headers of ${relative} are missing. Install that package, or build "
                        "without it: pip install -C cmake.define.AUGFUSE_${name}=OFF ...")
  endif()
  get_filename_component(found ${found} DIRECTORY)
  set(${result} ${found} PARENT_SCOPE)
endfunction()
