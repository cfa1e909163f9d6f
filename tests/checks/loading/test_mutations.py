"""A mutated graph beside intact files may have findings or be refused. Any other exception is a bug."""

import numpy as np
import pytest

from tests.checks.loading.test_healthy import v1_local_variable_and_table, v1_partitioned, vocabulary
from tests.checks.loading.test_serving import write_warmup
from tests.files.warmups import predict_log
from tests.robustness.mutation import mutate
from tfshape import TfshapeError, check, infer
from tfshape.model.schema import full


@pytest.mark.parametrize(
    "seeds", [range(15), pytest.param(range(15, 400), marks=pytest.mark.slow)], ids=["quick", "long"]
)
@pytest.mark.parametrize(
    "write", [vocabulary, pytest.param(v1_partitioned, marks=pytest.mark.slow), v1_local_variable_and_table]
)
def test_no_mutation_crashes_a_loading_check(write, seeds, tmp_path):
    folder = write_warmup(write(tmp_path / "model"), predict_log({"x": np.ones([2, 4], np.float32)}))
    original, outcomes = (folder / "saved_model.pb").read_bytes(), set()
    for seed in seeds:
        model = full("SavedModel").FromString(original)
        mutate(model, seed)
        (folder / "saved_model.pb").write_bytes(model.SerializeToString())
        try:
            findings = infer(folder).findings + check(folder, targets="serving-batching").findings
            outcomes.add(frozenset(finding.code for finding in findings))
        except TfshapeError:
            continue
        except Exception as error:
            error.add_note(f"with the seed {seed}")
            raise
    assert len(outcomes) > 2  # else the mutations reach little
