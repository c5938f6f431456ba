# Set-up that the other scripts share. Each step is skipped when it has been done.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The frameworks weigh gigabytes, so every clone shares them.
cache=${GAPSCOPE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gapscope}

# Lets ccache reuse objects between clones, and between the test build and the wheel's.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
# What it needs to cache files that use a precompiled header, without preprocessing them as well.
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
export CCACHE_DEPEND=1 CCACHE_INODECACHE=1
# By themselves, CMake and pip call the same compiler by different names, which ccache tells apart.
export CC=${CC:-gcc} CXX=${CXX:-g++}

say() { printf '\n== %s\n' "$*" >&2; }

# Installs the Debian packages named in the given files.
install_system_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu: install what $* name by other means."
    return
  fi
  while read -r package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done < <(grep -hv '^#' "$@")
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -q
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends "${missing[@]}"
}

# The name of the file that marks these packages as installed.
stamp_of() { echo ".installed-$(printf '%s\n' "$@" | sha256sum | cut -c1-16)"; }

# ensure_venv FOLDER PYTHON REQUIREMENT...
ensure_venv() {
  local folder=$1 python=$2 stamp
  shift 2
  stamp=$folder/$(stamp_of "$@")
  [[ -e $stamp && -x $folder/bin/python ]] && return
  say "Installing $* into $folder"
  [[ -x $folder/bin/pip ]] || "$python" -m venv "$folder"
  "$folder/bin/python" -m pip install --quiet "$@" && touch "$stamp"
}

# ensure_conda FOLDER PACKAGE...
ensure_conda() {
  local folder=$1 stamp
  shift
  stamp=$folder/$(stamp_of "$@")
  [[ -e $stamp ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "Installing $* needs micromamba on PATH." >&2
    return 1
  fi
  say "Installing $* into $folder"
  micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "$@" >&2 && touch "$stamp"
}

packages_of() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

# compatibility_venv VERSION REQUIREMENT PYTHON: prints the folder of a venv with that framework.
compatibility_venv() {
  local folder=$cache/compat-$1-${2/==/-}
  ensure_venv "$folder" "$3" "$2" numpy >&2 && echo "$folder"
}

# Sets $venv to the shared environment with PyTorch.
set_up_frameworks() {
  install_system_packages apt-packages.txt scripts/apt-setup.txt
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache
  local python=${PYTHON:-python3}
  venv=$cache/venv-$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  ensure_venv "$venv" "$python" torch libcst numpy pandas
}

set_up_development() {
  install_system_packages apt-packages.txt scripts/apt-setup.txt scripts/apt-development.txt
  set_up_frameworks
  local requirements
  mapfile -t requirements < <(grep -v '^#' scripts/requirements-development.txt)
  ensure_venv "$venv" "$venv/bin/python" "${requirements[@]}"
  # Apart from PyTorch, which pins other versions of the same packages.
  mapfile -t requirements < <(grep -o 'nvidia-[^"]*' pyproject.toml)
  ensure_venv "$cache/cuda-headers" "$venv/bin/python" "${requirements[@]}"
  cuda_headers=$(echo "$cache"/cuda-headers/lib/python*/site-packages/nvidia/cu13/include)
}

# TensorFlow and Julia, which tests/support/other_frameworks.py finds. Without one, its tests skip.
set_up_other_frameworks() {
  # Apart from the others, whose NumPy and protobuf it would pin. It is late for each new Python.
  local version=${venv##*-}
  ensure_venv "$cache/tensorflow-$version" "$venv/bin/python" tensorflow-cpu ||
    say "TensorFlow could not be installed for Python $version, so its tests will be skipped."
  command -v julia >/dev/null || [[ -x $cache/julia/bin/julia ]] || ensure_conda "$cache/julia" julia ||
    say "Julia could not be installed, so its tests will be skipped."
}

# configure FOLDER CMAKE-OPTION...
configure() {
  cmake -G Ninja -B "$1" -DGAPSCOPE_TESTS=ON -DPython_EXECUTABLE="$venv/bin/python" \
    -DGAPSCOPE_CUDA_INCLUDE_DIRS="$cuda_headers" --log-level=WARNING "${@:2}" >/dev/null
}

build() { cmake --build "$1" --parallel "$(nproc)" "${@:2}"; }
