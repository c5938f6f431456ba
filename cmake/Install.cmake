# An installation is bin/gapscope beside lib/gapscope/, whether CMake or a wheel makes it.

if(SKBUILD)
  # Not among the wheel's scripts, so that the layout also holds where it is only unpacked.
  set(bin_dir ${SKBUILD_DATA_DIR}/bin)
  set(lib_dir ${SKBUILD_DATA_DIR}/lib/gapscope)
  set(notice_dir ${SKBUILD_METADATA_DIR}/licenses/third-party)
else()
  set(bin_dir bin)
  set(lib_dir lib/gapscope)
  set(notice_dir share/doc/gapscope/third-party)
endif()

# An RPATH, unlike a RUNPATH, also serves the bundled libraries' own needs and beats a conda
# environment's LD_LIBRARY_PATH.
set_target_properties(gapscope PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/gapscope")
target_link_options(gapscope PRIVATE -Wl,--disable-new-dtags)

install(TARGETS gapscope_collector gapscope_python DESTINATION ${lib_dir})
install(TARGETS gapscope RUNTIME_DEPENDENCY_SET bundled DESTINATION ${bin_dir})
install(RUNTIME_DEPENDENCY_SET bundled DESTINATION ${lib_dir}
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s)\\.so")

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/fixes DESTINATION ${lib_dir} PATTERN index.md EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/tryout/python/ DESTINATION ${lib_dir}/tryout
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/workloads/programs DESTINATION ${lib_dir}/workloads
        PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/workloads/catalog.toml DESTINATION ${lib_dir}/workloads)
if(TARGET gapscope_floor)
  set(native_dir ${lib_dir}/workloads/native)
  set_target_properties(gapscope_floor PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS gapscope_floor gapscope_floors RUNTIME_DEPENDENCY_SET for_floor
          DESTINATION ${native_dir})
  install(RUNTIME_DEPENDENCY_SET for_floor DESTINATION ${native_dir}
          PRE_INCLUDE_REGEXES "^libbenchmark" PRE_EXCLUDE_REGEXES ".")
  foreach(level x86-64-v3 x86-64-v4)
    install(TARGETS gapscope_floors_${level} DESTINATION ${native_dir}/glibc-hwcaps/${level})
  endforeach()
endif()

# OpenGL and X11 must be the host's own.
if(TARGET gapscope-viewer)
  set_target_properties(gapscope-viewer PROPERTIES INSTALL_RPATH "$ORIGIN")
  target_link_options(gapscope-viewer PRIVATE -Wl,--disable-new-dtags)
  install(TARGETS gapscope-viewer RUNTIME_DEPENDENCY_SET for_viewer DESTINATION ${lib_dir})
  install(RUNTIME_DEPENDENCY_SET for_viewer DESTINATION ${lib_dir}
          PRE_INCLUDE_REGEXES "^libglfw" PRE_EXCLUDE_REGEXES ".")
  install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/gapscope/fonts DESTINATION ${lib_dir})
endif()

# The notices of all that is compiled in or bundled, from the packages that it came from.
file(STRINGS ${PROJECT_SOURCE_DIR}/apt-packages.txt packages REGEX "-dev$|^fonts-")
if(NOT TARGET gapscope-viewer)
  list(FILTER packages EXCLUDE REGEX "^fonts-|glfw|imgui|stb")
endif()
if(NOT TARGET gapscope_floor)
  list(FILTER packages EXCLUDE REGEX "benchmark|eigen")
endif()
foreach(package IN LISTS packages ITEMS liblzma5 libbz2-1.0 libzstd1 libstdc++6)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  if(EXISTS ${notice})
    install(FILES ${notice} DESTINATION ${notice_dir} RENAME ${package}.txt)
  elseif(SKBUILD)
    message(WARNING "No notice was found for ${package}; add it before passing this wheel on.")
  endif()
endforeach()
# Those notices refer to these for the full texts.
foreach(licence Apache-2.0 GPL-2 GPL-3 LGPL-3 MPL-2.0)
  install(FILES /usr/share/common-licenses/${licence} DESTINATION ${notice_dir} OPTIONAL)
endforeach()

if(SKBUILD)
  execute_process(
    COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/build_notices.py
            ${PROJECT_BINARY_DIR}/notices
    COMMAND_ERROR_IS_FATAL ANY)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/notices/ DESTINATION ${notice_dir})
endif()
