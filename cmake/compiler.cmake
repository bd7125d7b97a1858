# Language level, warnings and where binaries land.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# -O3 doubles the build time and pays only in kernels, which ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 raises these inside correct uses of std::string, std::vector and std::variant.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds)
endif()
if(DECANT_WERROR)
  add_compile_options(-Werror)
endif()

# The build tree has the installed tree's shape, so that Core finds its plugins in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(APPLE)
  set(DECANT_ORIGIN @loader_path)
else()
  set(DECANT_ORIGIN $ORIGIN)
  add_compile_options(-fno-semantic-interposition)
  add_link_options(LINKER:-Bsymbolic-functions LINKER:--as-needed)
endif()
set(CMAKE_INSTALL_RPATH ${DECANT_ORIGIN} ${DECANT_ORIGIN}/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the path with empty entries, and libraries load from the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
