# How the project's own targets are compiled and linked.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_SANITIZED "-O0 -g1")

include_directories(${PROJECT_SOURCE_DIR})
# -fPIC for executables too, so that one precompiled header fits all.
add_compile_options(-fPIC -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(GAPSCOPE_VERSION="${PROJECT_VERSION}")
add_link_options(-Wl,--gc-sections)

if(GAPSCOPE_WERROR)
  add_compile_options(-Werror)
endif()
if(GAPSCOPE_SANITIZE)
  add_compile_options(-fsanitize=${GAPSCOPE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${GAPSCOPE_SANITIZE})
endif()

function(gapscope_library name)
  add_library(${name} STATIC ${ARGN})
endfunction()

# Only other people's headers, so that no change of ours makes it stale. Not nlohmann's: GCC would
# instantiate its parser anew in every file.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
set(gapscope_common_headers
  <algorithm> <array> <charconv> <chrono> <cmath> <cstring> <deque> <filesystem> <fstream>
  <functional> <map> <memory> <numeric> <optional> <set> <span> <string> <thread>
  <unordered_map> <vector> <fmt/format.h> <fmt/ranges.h> <tsl/robin_map.h>)
add_library(gapscope_precompiled OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(gapscope_precompiled PRIVATE deps::fmt deps::robin_map)
target_precompile_headers(gapscope_precompiled PRIVATE ${gapscope_common_headers})

# Most of a file's time goes to templates that its neighbours instantiate too, so the files of each
# folder are compiled as one unit. CMake's own unity build would name them by absolute paths, which
# keeps a compiler cache from serving another checkout.
function(gapscope_compile_by_folder target)
  if(NOT GAPSCOPE_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  set(units "")
  foreach(source IN LISTS sources)
    get_source_file_property(stays_apart ${source} SKIP_UNITY_BUILD_INCLUSION)
    if(stays_apart)
      continue()
    endif()
    set_source_files_properties(${source} PROPERTIES HEADER_FILE_ONLY ON)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} unit)
    list(APPEND units ${unit})
    string(APPEND text_of_${unit} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit IN LISTS units)
    file(CONFIGURE OUTPUT units/${unit}.cpp CONTENT "${text_of_${unit}}")
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/units/${unit}.cpp)
  endforeach()
  # GCC takes a private type in an included file for one in a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

function(gapscope_compile_quickly target)
  target_precompile_headers(${target} REUSE_FROM gapscope_precompiled)
  gapscope_compile_by_folder(${target})
endfunction()

# gapscope_layer(NAME [FOLDER folder] [USES layer...] [LIBRARIES library...])
# Makes gapscope_NAME of every source below the folder, which is by default the current one.
function(gapscope_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" FOLDER "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${layer_FOLDER}/*.cpp)
  gapscope_library(gapscope_${name} ${sources})
  list(TRANSFORM layer_USES PREPEND gapscope_)
  target_link_libraries(gapscope_${name} PUBLIC ${layer_USES} ${layer_LIBRARIES})
  gapscope_compile_quickly(gapscope_${name})
endfunction()

# What we ship carries its own hidden C++ runtime: loading the system's first can break a later
# import of a framework that needs a newer one.
function(gapscope_link_runtime_statically target)
  if(NOT GAPSCOPE_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
  endif()
endfunction()
