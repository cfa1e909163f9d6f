"""Codes for what a config promises of a model's outputs."""

from tfshape.checks.catalogue import Code

TITLE = "Contracts"
CODES = (
    Code(
        "contract-broken",
        "error",
        "an output is not what the config promises",
        "The output has another dtype or rank than `outputs` says, or a dim differs for some sizes that meet the "
        "signature's requirements. The message gives such sizes.",
        "`tfshape why MODEL OUTPUT` shows where each dim comes from; if the change is meant, edit the config",
        """\
[[overrides]]
inputs = { audio = "batch,time" }
outputs = { frames = "batch,time//2,64" }  # with SAME padding it is (time+1)//2
""",
        "text",
    ),
    Code(
        "contract-unproved",
        "warning",
        "an output may or may not be what the config promises",
        "A promised dim depends on the data or on an op without a rule, or no proof was found that the two formulas "
        "are equal. Shapes recorded in the file prove nothing.",
        "write ? for that dim, or state its size in the model with tf.ensure_shape",
        """\
[[overrides]]
outputs = { boxes = "100,4" }  # non-max suppression may keep fewer
""",
        "text",
    ),
)
