"""Drives the viewer's real window with X events, and reads what it shows."""

import json
import subprocess
import time

from PIL import ImageGrab

from product import BUILD, EXECUTABLE, TIMEOUT_S

VIEWER = BUILD / "lib/gapscope/gapscope-viewer"


class ViewerWindow:
    """With no window manager it lies at the screen's corner, and has the keys while pointed at."""

    def __init__(self, place, display, *arguments):
        self.place = place
        self.display = display
        self.state_file = place.folder / "state.json"
        self.state_file.unlink(missing_ok=True)
        self.inputs = 0
        self.xdotool("mousemove", 5, 5)
        self.process = place.start(
            EXECUTABLE, "view", *arguments, "--state", self.state_file, env={"DISPLAY": display}
        )

    def close(self):
        self.process.kill()
        self.process.communicate()

    def xdotool(self, *words):
        return self.place.execute("xdotool", *words, env={"DISPLAY": self.display}).stdout

    def wait(self, holds=lambda state: True, at_rest=True):
        """The state, once all input so far has had its effect and `holds` is true."""
        deadline = time.monotonic() + TIMEOUT_S
        state = None
        while time.monotonic() < deadline:
            assert self.process.poll() is None, self.process.communicate()
            if self.state_file.exists():
                state = self.state = json.loads(self.state_file.read_text())
                settled = state["at_rest"] or not at_rest
                if state["inputs"] >= self.inputs and settled and holds(state):
                    return state
            time.sleep(0.01)
        raise AssertionError(f"the window never got there; it shows {state}")

    def act(self, presses, *words):
        self.inputs += presses
        self.xdotool(*words)
        return self.wait()

    def keys(self, *chords):
        return self.act(sum(len(chord.split("+")) for chord in chords), "key", *chords)

    def click(self, target, button=1):
        return self.act(1, "mousemove", *self.point(target), "click", button)

    def drag(self, start, end, button=1):
        down = ("mousemove", *self.point(start), "mousedown", button)
        return self.act(1, *down, "mousemove", *self.point(end), "mouseup", button)

    def drop(self, path, at):
        window = self.xdotool("search", "--onlyvisible", "--name", "gapscope").split()[0]
        dropper = BUILD / "tests/viewer/drop_file"
        self.place.execute(dropper, window, *at, path.as_uri(), env={"DISPLAY": self.display})

    def point(self, target):
        """A point as it is, or the middle of a named box."""
        if not isinstance(target, str):
            return [round(coordinate) for coordinate in target]
        left, top, right, bottom = self.state["boxes"][target]
        return [round((left + right) / 2), round((top + bottom) / 2)]

    def x_of(self, time_ns):
        left, _, right, _ = self.state["boxes"]["tracks 0"]
        start_ns, end_ns = self.state["view_ns"]
        return left + (right - left) * (time_ns - start_ns) / (end_ns - start_ns)

    def screen(self):
        return ImageGrab.grab(xdisplay=self.display).convert("RGB")

    def pixels_of(self, colour, box):
        counts = self.screen().crop(self.state["boxes"][box]).getcolors(1 << 20)
        return sum(count for count, found in counts if found == colour)


def start_display():
    """A virtual screen of our own: the server, and the value for DISPLAY."""
    command = "Xvfb -displayfd 1 -screen 0 1600x960x24 -nolisten tcp -noreset"
    server = subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True)
    return server, ":" + server.stdout.readline().strip()
