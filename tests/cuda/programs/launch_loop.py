"""A Python loop for the stand-in: launch_loop.py DRIVER CUPTI KERNEL STAGE SECONDS [EXTRA].

It makes steps until the stand-in has reached that stage, and then for so many seconds more.
"""

import ctypes
import os
import sys
import threading
import time

import gapscope


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


driver, cupti, kernel, stage, seconds, *extra = sys.argv[1:]
cuda, stand_in = ctypes.CDLL(driver), ctypes.CDLL(cupti)
name, one = kernel.encode(), Dim3(1, 1, 1)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(name))  # the last records are read after Python's end


def step():
    for _ in range(2 if kernel == "spin" else 100):
        cuda.cudaLaunchKernel(name, one, one, None, 0, None)  # line: launch
    if "heavier" in extra and stand_in.stand_in_stage() == 3:
        for _ in range(5):
            cuda.cudaLaunchKernel(b"spin", one, one, None, 0, None)
    if "graphs" in extra:
        cuda.cudaGraphLaunch(None, None)
    if kernel != "spin":
        cuda.cudaDeviceSynchronize()


def launch_forever():
    while True:
        cuda.cudaLaunchKernel(name, one, one, None, 0, None)
        time.sleep(0.001)


step()
for _ in range(3 * ("threads" in extra)):
    threading.Thread(target=launch_forever, daemon=True).start()
steps, start, end = 0, time.monotonic(), None
while end is None or time.monotonic() < end:
    step()
    steps += 1
    if kernel == "spin":
        time.sleep(max(0, start + 0.004 * (steps - 200) - time.monotonic()))  # 0.8 s ahead
    if "unmarked" not in extra:
        gapscope.step()
    if "saves" in extra and stand_in.stand_in_stage() == 3 and steps % 50 == 0:
        time.sleep(0.2)  # line: save
    if "forks" in extra and steps % 100 == 0:
        os.waitpid(os.fork() or os._exit(0), 0)
    if end is None and stand_in.stand_in_stage() >= int(stage):
        end = time.monotonic() + float(seconds)
print(steps, stand_in.stand_in_stage())
if "profiler" in extra:
    profiler = ctypes.CDLL(extra[-1])
    profiler.start_profiler(True)
    step()
    print(profiler.stop_profiler())
