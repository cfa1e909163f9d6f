import pathlib
import re

from tfshape.engine import analysis, loops, plan, walker
from tfshape.model import constants, limits, spec
from tfshape.types import expr, lists, nesting, shapes, tensor


def test_the_page_states_the_limits_that_the_code_has():
    stated = re.findall(r"^\| [^|]+ \| ([\d,]+) \|", pathlib.Path("docs/limits.md").read_text(), re.MULTILINE)
    assert [int(number.replace(",", "")) for number in stated] == [
        spec.MAX_ARITY,
        limits.MAX_TENSORS,
        walker.MAX_CALL_DEPTH,
        walker.MAX_CONTEXTS,
        walker.WORK_BUDGET,
        analysis.MAX_ROUNDS,
        plan.MAX_FRAME_DEPTH,
        loops.EXACT_PASSES,
        loops.UNROLLED_PASSES,
        lists.MAX_SLOTS,
        tensor.MAX_VALUE_SIZE,
        constants._MAX_FLOATS,
        expr.MAX_SIZE,
        shapes.MAX_RANK,
        nesting.MAX_HANDLE_DEPTH,
        nesting.MAX_HANDLE_PARTS,
    ]
