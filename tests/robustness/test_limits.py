import pathlib
import re

from tfshape.engine import analysis, loops
from tfshape.engine import interpreter as interpreter
from tfshape.engine import schedule as plan
from tfshape.model import constants, limits
from tfshape.model import resolved_op as spec
from tfshape.types import expr, lists, nesting, shapes, tensor


def test_the_page_states_the_limits_that_the_code_has():
    stated = re.findall(r"^\| [^|]+ \| ([\d,]+) \|", pathlib.Path("docs/limits.md").read_text(), re.MULTILINE)
    assert [int(number.replace(",", "")) for number in stated] == [
        spec.MAX_ARITY,
        limits.MAX_TENSORS,
        interpreter.MAX_CALL_DEPTH,
        interpreter.MAX_SUMMARIES,
        interpreter.WORK_BUDGET,
        analysis.MAX_ROUNDS,
        plan.MAX_FRAME_DEPTH,
        loops.EXACT_ITERATIONS,
        loops.UNROLLED_ITERATIONS,
        lists.MAX_SLOTS,
        tensor.MAX_VALUE_SIZE,
        constants._MAX_FLOATS,
        expr.MAX_SIZE,
        shapes.MAX_RANK,
        nesting.MAX_HANDLE_DEPTH,
        nesting.MAX_HANDLE_PARTS,
    ]
