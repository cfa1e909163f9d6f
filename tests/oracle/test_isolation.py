import subprocess
import sys

import pytest

SCRIPT = """
import os
from tfshape.oracle.isolation import isolated
from tfshape.types.findings import TfshapeError

def refuse():
    raise TfshapeError("no such input")

try:
    print(isolated(lambda guard: {work}))
except TfshapeError as error:
    print("error:", error)
"""


@pytest.mark.parametrize(
    ("work", "printed"),
    [
        ("[guard() or (os.abort() if run == 1 else run) for run in range(3)]", "[0, 'TensorFlow crashed (Abort"),
        ("[guard() or os._exit(0)]", "['TensorFlow crashed (exit status 0)']"),
        ("os._exit(3)", "error: TensorFlow crashed (exit status 3) while it loaded the model"),
        ("[guard() or os._exit(3) for _ in range(99)]", "error: TensorFlow crashed (exit status 3) again and again"),
        ("[guard(), os._exit(3)]", "error: TensorFlow crashed (exit status 3) again and again"),
        ("refuse()", "error: no such input"),
    ],
)
def test_what_becomes_of_the_work(work, printed):
    done = subprocess.run([sys.executable, "-c", SCRIPT.format(work=work)], capture_output=True, text=True, check=True)
    assert done.stdout.startswith(printed)
