# Finds a file of a Python package: in the Python environment if the pinned version is there, and
# otherwise in a copy that pip puts into the build folder.
function(decant_find_in_wheel result package version file)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "
from importlib.metadata import distribution
package = distribution('${package}')
if package.version == '${version}':
    print(package.locate_file('${file}'))"
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT path)
    set(folder ${PROJECT_BINARY_DIR}/wheels)
    set(path ${folder}/${package}-${version}/${file})
    if(NOT EXISTS ${path})
      message(STATUS "Fetching ${package} ${version}")
      execute_process(COMMAND ${Python_EXECUTABLE} -m venv ${folder}/venv COMMAND_ERROR_IS_FATAL ANY)
      execute_process(COMMAND ${folder}/venv/bin/pip install --quiet --no-deps --no-compile
                              --target ${folder}/${package}-${version} ${package}==${version}
                      COMMAND_ERROR_IS_FATAL ANY)
    endif()
  endif()
  set(${result} ${path} PARENT_SCOPE)
endfunction()
