# Finds the system libraries, or stops with the command that installs them.

function(gapscope_missing what)
  file(STRINGS ${PROJECT_SOURCE_DIR}/apt-packages.txt packages REGEX "^[a-z]")
  list(JOIN packages " " packages)
  message(FATAL_ERROR "gapscope cannot be built without ${what}. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${packages}\n")
endfunction()

# Defines deps::<name> from a header and, unless it is header-only, its libraries.
function(gapscope_dependency name header)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    gapscope_missing(${header})
  endif()
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(deps::${name} INTERFACE ${${name}_INCLUDE_DIR})
  foreach(library IN LISTS ARGN)
    find_library(${library}_LIBRARY ${library})
    if(NOT ${library}_LIBRARY)
      gapscope_missing(${library})
    endif()
    target_link_libraries(deps::${name} INTERFACE ${${library}_LIBRARY})
  endforeach()
endfunction()

gapscope_dependency(boost boost/math/distributions/students_t.hpp)
gapscope_dependency(cli11 CLI/CLI.hpp)
gapscope_dependency(dwarf elfutils/libdw.h dw)
gapscope_dependency(elf libelf.h elf)
gapscope_dependency(fmt fmt/format.h)  # compiled in base/fmt.cpp
gapscope_dependency(json nlohmann/json.hpp)
gapscope_dependency(protozero protozero/pbf_reader.hpp)
gapscope_dependency(rapidjson rapidjson/reader.h)
gapscope_dependency(robin_map tsl/robin_map.h)
gapscope_dependency(toml toml++/toml.h)
gapscope_dependency(unwind libunwind.h unwind-x86_64)
gapscope_dependency(utfcpp utf8cpp/utf8.h)
# Static, so that the Python extension never decides which copy the interpreter gets.
gapscope_dependency(curses curses.h libncursesw.a libtinfo.a)
gapscope_dependency(pcre2 pcre2.h libpcre2-8.a)
gapscope_dependency(sqlite sqlite3.h libsqlite3.a)
gapscope_dependency(zlib zlib.h libz.a)

target_link_libraries(deps::sqlite INTERFACE ${CMAKE_DL_LIBS} m pthread)
