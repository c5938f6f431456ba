# The toolchain of scripts/wheel, which makes the folder that $GAPSCOPE_TOOLCHAIN names. The compiler,
# glibc 2.28 and the shared libraries are conda-forge's. Header-only and static libraries are the
# system's, as in any other build: the link fails if one needs a later glibc.
set(toolchain $ENV{GAPSCOPE_TOOLCHAIN})
set(CMAKE_C_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_C_FLAGS_INIT "-isystem ${toolchain}/chosen -idirafter /usr/include")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(CMAKE_INCLUDE_PATH ${toolchain}/chosen /usr/include)
set(CMAKE_LIBRARY_PATH ${toolchain}/lib /usr/lib/x86_64-linux-gnu)
set(benchmark_DIR ${toolchain}/lib/cmake/benchmark)
set(Eigen3_DIR /usr/share/eigen3/cmake)
# Before 2.34, these are not in libc itself.
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-Wl,--as-needed -lpthread -ldl -lrt")
# So that the libraries that are bundled are these, and not the system's.
set(CMAKE_BUILD_RPATH ${toolchain}/lib)
