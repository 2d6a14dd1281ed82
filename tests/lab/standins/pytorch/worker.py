"""One stand-in device that runs a program again and again: once for each line of input, which may ask for a flip."""

import contextlib
import io
import json
import runpy
import sys

import accelerator

device = accelerator.Accelerator()
accelerator.install(device, "AMD Instinct MI210", bus=int(sys.argv.pop(1), 16))
sys.argv.pop(0)
for line in sys.stdin:
    before, device.flipped = device.results, None
    if flip := json.loads(line):
        device.flip_once(**flip)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(sys.argv[0], run_name="__main__")
    print(
        json.dumps({"output": output.getvalue(), "results": device.results - before, "in": device.flipped}), flush=True
    )
